"""What must be said of a run beside its probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass

from rjmcmc.comparison.limits import BindingLimit
from rjmcmc.comparison.misfit import Misfit
from rjmcmc.models.abilities import conflicts_of
from rjmcmc.models.space import ModelSpace
from rjmcmc.records import Conflict, Run

_OUT_OF_THE_RUNNING = -5.0  # a log Bayes factor


@dataclass(frozen=True)
class Caveats:
    """Models go by their full names. A conflict without one is of a prior that they all share."""

    limits: Sequence[BindingLimit] = ()
    conflicts: Sequence[tuple[str | None, Conflict]] = ()
    identical: Sequence[Sequence[str]] = ()
    misfit: Misfit | None = None  # of the winner


def telling_conflicts(
    run: Run, space: ModelSpace, log_bayes_factors: dict[str, float | None]
) -> list[tuple[str | None, Conflict]]:
    """Return the best model's conflicts first.

    Leave out a model that would lose whatever its priors, since its misfit can explain its conflicts.
    """
    found: list[tuple[str | None, Conflict]] = []
    for model, draws in run.all_draws().items():
        name = None if model is None else run.names[model]
        conflicts, factor = conflicts_of(space, model, draws), log_bayes_factors.get(name or "")
        if factor is None or factor + sum(each.chi_squared for each in conflicts) / 2 > _OUT_OF_THE_RUNNING:
            found += [(name, each) for each in conflicts]
    return sorted(
        found, key=lambda pair: (-(log_bayes_factors.get(pair[0] or "") or 0), -pair[1].chi_squared)
    )
