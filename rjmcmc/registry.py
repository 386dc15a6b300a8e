"""Which space and which sampler go with each kind of candidates. Each is imported only when used."""

import runpy
import sys
from collections.abc import Iterable
from functools import partial
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

from rjmcmc.errors import ArchiveError, InputError, refused_as, require
from rjmcmc.inference.progress import compile_notice
from rjmcmc.models.abilities import code_of
from rjmcmc.models.space import Candidates, ModelSpace
from rjmcmc.records import Run
from rjmcmc.samplers.sampler import Sampler
from rjmcmc.storage import validation
from rjmcmc.storage.reading import load

RunOrPath = Run | str | PathLike[str]


class _Kind(NamedTuple):
    space: str
    sampler: str


_KINDS = {
    "polynomial": _Kind("polynomial.space:PolynomialSpace", "nested:PolynomialSampler"),
    "mixture": _Kind("mixture.space:MixtureSpace", "mixture.sampler:MixtureSampler"),
    "regression": _Kind("regression.space:RegressionSpace", "model_list.sampler:ModelListSampler"),
    "degrees": _Kind("polynomial.other_families:DegreesSpace", "model_list.sampler:ModelListSampler"),
    "subsets": _Kind("subsets.space:SubsetsSpace", "subsets.sampler:SubsetsSampler"),
    "models": _Kind("custom.space:ModelsSpace", "model_list.sampler:ModelListSampler"),
    "components": _Kind("components.space:ComponentsSpace", "components.sampler:ComponentsSampler"),
}


def flattened(items: Iterable[Any]) -> list[Any]:
    """Spread out any lists among things that may be given singly or in lists."""
    return [each for item in items for each in (item if isinstance(item, list | tuple) else [item])]


def as_candidates(given: Any) -> Candidates:
    if hasattr(given, "bind") and not isinstance(given, type):
        return given
    from rjmcmc.models.components import space as components
    from rjmcmc.models.custom import definition
    from rjmcmc.models.custom import space as listing

    listed = flattened([given])
    if all(isinstance(model, definition.Model) for model in listed):
        return listing.Models(listed)
    from rjmcmc.models.regression.space import Regression

    if all(isinstance(each, Regression) for each in listed):
        return Regression.joined(listed)
    if len(listed) == 1 and isinstance(listed[0], definition.Components):
        return components.ComponentCandidates(listed[0])
    found = " and ".join(dict.fromkeys(type(item).__name__ for item in listed))
    raise InputError(
        f"The candidates must be a list of Model, or one such as Polynomial or Components; not {found}. "
        "The data come second."
    )


def sampler_for(space: ModelSpace) -> Sampler:
    return resolve_name(f"rjmcmc.samplers.{_KINDS[space.kind].sampler}")(space)


def reopen(source: RunOrPath, models: Any = None) -> tuple[Run, ModelSpace]:
    """Return a run, loading it if need be, with its candidates bound to its data.

    `models` supplies the code of users' models: the candidates, or the path of a file that defines them.
    """
    if not isinstance(source, Run | str | PathLike):
        raise InputError(f"Pass a run or the path of an archive, not a {type(source).__name__}.")
    run = source if isinstance(source, Run) else load(source)
    unsuited = f"The parts of {'this run' if source is run else source} do not suit one another. Fit again."
    with refused_as(unsuited):
        kind = run.candidates.get("kind")
        if kind not in _KINDS:
            raise ArchiveError(
                f"This version of rjmcmc knows no candidates of the kind {kind!r}. Upgrade it."
            )
        if not (space := run.space):
            require(validation.data_is_sound(run))
            space = resolve_name(f"rjmcmc.models.{_KINDS[kind].space}").restore(run.data, run.candidates)
            index = space.index
            widths = validation.Widths(len(index.names), index.prior_width, index.tally_width)
            require(validation.is_consistent(run, widths))
            for model, draws in run.all_draws().items():
                space.parameters(model, draws.take(slice(1)))  # which fails if a variable is missing
    if models is not None:
        with compile_notice():
            space = code_of(space).with_code(partial(_candidates_of, models), run.within)
    return run, space


def _candidates_of(models: Any) -> Candidates:
    return as_candidates(candidates_in(models) if isinstance(models, str | PathLike) else models)


def candidates_in(path: str | PathLike[str]) -> Any:
    """Run a Python file that the user named, and return its `candidates`."""
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}. Name the Python file that defines `candidates`.")
    # As for a script, so that it can import its neighbours.
    sys.path.insert(0, str(Path(path).resolve().parent))
    defined = runpy.run_path(str(path))
    if "candidates" not in defined:
        raise InputError(
            f"{path} does not define `candidates`. End it with `candidates = [Model(...), ...]`."
        )
    return defined["candidates"]
