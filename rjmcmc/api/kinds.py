"""Which space and which sampler go with each kind of candidates. Each is imported only when used."""

from os import PathLike
from pkgutil import resolve_name
from typing import Any, NamedTuple

from rjmcmc.errors import ArchiveError, InputError
from rjmcmc.models.space import Candidates, Space
from rjmcmc.records import Run
from rjmcmc.samplers.sampler import Sampler
from rjmcmc.storage.reading import load

RunOrPath = Run | str | PathLike[str]


class _Kind(NamedTuple):
    candidates: str
    sampler: str


_KINDS = {
    "polynomial": _Kind("polynomial:Polynomial", "polynomial:PolynomialSampler"),
    "mixture": _Kind("mixture:Mixture", "mixture:MixtureSampler"),
}


def as_candidates(candidates: Any) -> Candidates:
    if isinstance(candidates, type) or not hasattr(candidates, "bind"):
        raise InputError(
            f"The first argument must be the candidates, such as rjmcmc.Polynomial(x=..., y=...), "
            f"not a {type(candidates).__name__}. The data come second."
        )
    return candidates


def sampler_for(space: Space) -> Sampler:
    return resolve_name(f"rjmcmc.samplers.{_KINDS[space.describe()['kind']].sampler}")(space)


def reopen(source: RunOrPath) -> tuple[Run, Space]:
    """Return a run, loading it if need be, with its candidates bound to its data again."""
    if not isinstance(source, Run | str | PathLike):
        raise InputError(f"Pass a run or the path of an archive, not a {type(source).__name__}.")
    run = source if isinstance(source, Run) else load(source)
    options = dict(run.candidates)
    kind = options.pop("kind", None)
    if kind not in _KINDS:
        raise ArchiveError(f"This version of rjmcmc knows no candidates of the kind {kind!r}. Upgrade it.")
    return run, resolve_name(f"rjmcmc.models.{_KINDS[kind].candidates}")(**options).bind(run.data)
