"""The way in to the check, which loads it only if a user has set some priors."""

from rjmcmc.models.set_priors import SetPriors
from rjmcmc.records import Conflict


def conflicts_in(given: SetPriors, rows: int) -> list[Conflict]:
    if not given.priors:
        return []
    from rjmcmc.models.conflict.box_check import find_conflicts  # which brings SciPy with it

    return find_conflicts(given, rows)
