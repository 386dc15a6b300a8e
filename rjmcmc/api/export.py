"""Handing one candidate to other tools."""

from os import PathLike
from typing import Any

from rjmcmc.api.open_run import RunOrPath, open_run, sampled_model
from rjmcmc.errors import ArchiveError, InputError
from rjmcmc.inference.progress import compile_notice
from rjmcmc.models.space import NotApplicable
from rjmcmc.storage.arviz_export import save_candidate
from rjmcmc.storage.atomic import check_destination
from rjmcmc.storage.foreign import is_archive


def export(run: RunOrPath, model: str | int, output: str | PathLike[str], overwrite: bool = False) -> None:
    """Write one candidate's draws, pointwise log-likelihood and response as an ArviZ netCDF file.

    Parameters
    ----------
    run
        The result of `sample` or `load`, or the path of an archive.
    model
        The candidate's name, or its size.
    overwrite
        Replace `output` if it exists, unless it is an archive.
    """
    # A loaded run no longer knows its file, so any archive might be the input.
    if is_archive(output):
        raise ArchiveError(f"{output} is the archive of a run. Give the output another name.")
    check_destination(output, overwrite, inputs=[run])
    run, space = open_run(run)
    index = sampled_model(run, space, model)
    draws = run.within[index]
    pointwise = (block.T.reshape(*draws.model.shape, -1) for block in space.pointwise(draws))
    # ArviZ counts the draws in `posterior`, so a model without parameters must put something there.
    parameters: dict[str, Any] = space.parameters(index, draws) or {"model": draws.model}
    try:
        with compile_notice():
            save_candidate(run, index, parameters, space.observed, pointwise, output, overwrite)
    except NotApplicable as reason:
        raise InputError(f"{run.names[index]!r} cannot be exported. {reason}") from None
