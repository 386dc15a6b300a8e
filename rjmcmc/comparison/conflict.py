"""Priors that conflict with the data: where they are found, and where they are kept."""

from dataclasses import replace
from typing import NamedTuple

from rjmcmc.models.space import ModelSpace
from rjmcmc.records import Draws


class Conflict(NamedTuple):
    parameter: str
    prior: str
    value: float  # where the data put the parameter
    side: str  # "near" that value; or "above" or "below" it, where no more is known
    chi_squared: float  # on one degree of freedom; about twice what the conflict costs the log evidence


def conflicts_of(space: ModelSpace, model: int | None, draws: Draws) -> list[Conflict]:
    """Return one model's conflicts; under None, those of a prior that all the models share."""
    if space.is_users_code:
        return [Conflict(**each) for each in draws.conflicts]
    return _find(space, model, draws)


def with_conflicts(space: ModelSpace, model: int, draws: Draws) -> Draws:
    """Keep a model's conflicts with its draws, if finding them takes code that an archive will not hold."""
    if not space.is_users_code:
        return draws
    found = _find(space, model, draws)
    return replace(draws, conflicts=[conflict._asdict() for conflict in found])


def _find(space: ModelSpace, model: int | None, draws: Draws) -> list[Conflict]:
    given = space.set_priors(model, draws)
    if given is None or not given.priors:
        return []
    from rjmcmc.comparison.box_check import find_conflicts  # which brings SciPy and the families with it

    return find_conflicts(given, len(space.data))
