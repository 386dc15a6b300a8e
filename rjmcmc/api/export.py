"""Handing one candidate to other tools."""

from os import PathLike
from pathlib import Path
from typing import Any

from rjmcmc.api.draws import draw_columns
from rjmcmc.api.open_run import RunOrPath, only_model, open_run, sampled_model
from rjmcmc.errors import ArchiveError, InputError
from rjmcmc.inference.progress import compile_notice
from rjmcmc.models.space import NotApplicable
from rjmcmc.results.result import write_columns
from rjmcmc.storage.arviz_export import save_candidate
from rjmcmc.storage.atomic import check_destination, replacing
from rjmcmc.storage.foreign import is_archive


def export(
    run: RunOrPath, model: str | int | None, output: str | PathLike[str], overwrite: bool = False
) -> None:
    """Write one candidate's draws for other tools.

    A name that ends in .csv gets the table of `draws`. Any other gets an ArviZ netCDF file, which also has
    the pointwise log-likelihood and the response.

    Parameters
    ----------
    run
        The result of `sample` or `load`, or the path of an archive.
    model
        The candidate's name, label or size; or None if it is the only one.
    overwrite
        Replace `output` if it exists, unless it is an archive.
    """
    # A loaded run no longer knows its file, so any archive might be the input.
    if is_archive(output):
        raise ArchiveError(f"{output} is the archive of a run. Give the output another name.")
    check_destination(output, overwrite, inputs=[run])
    run, space = open_run(run)
    if Path(output).suffix.lower() == ".csv":
        with replacing(output, overwrite) as partial, partial.open("w", encoding="utf-8", newline="") as file:
            write_columns(file, draw_columns(run, space, model))
        return
    index = only_model(run) if model is None else sampled_model(run, space, model)
    draws = run.within[index]
    pointwise = (block.T.reshape(*draws.model.shape, -1) for block in space.pointwise(draws))
    # ArviZ counts the draws in `posterior`, so a model without parameters must put something there.
    parameters: dict[str, Any] = space.parameters(index, draws) or {"model": draws.model}
    try:
        with compile_notice():
            save_candidate(run, index, parameters, space.observed, pointwise, output, overwrite)
    except NotApplicable as reason:
        raise InputError(f"{run.names[index]!r} cannot be exported. {reason}") from None
