"""Fits of hierarchies whose `elpd_loo` is known, and where importance sampling alone gets it wrong."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import rjmcmc
from calibration.exact import Estimates
from calibration.hierarchy import PRIORS, exact_elpd, own_model, simulated

_META_ANALYSIS, _PAIRS = simulated(studies=10), simulated(studies=6, rows_each=2)


@cache
def _exact(is_paired: bool) -> float:
    return exact_elpd(_PAIRS if is_paired else _META_ANALYSIS).sum()


def _estimates(label: str, run: rjmcmc.Run, exact: float, **options: Any) -> Estimates:
    (row,) = rjmcmc.score(run, jobs=1, **options).rows
    return Estimates(label, [row["elpd_loo"]], [row["elpd_loo_mcse"]], [exact])


def meta_analysis(**settings: Any) -> Iterator[Estimates]:
    formula = rjmcmc.Regression("y ~ 1 + (1 | study)", sigma="0 + offset(log(se))", priors=PRIORS)
    yield _estimates("elpd_loo", rjmcmc.sample(formula, _META_ANALYSIS, **settings), _exact(False))


def own_hierarchy(**settings: Any) -> Iterator[Estimates]:
    """A user's model, whose effects cannot be integrated out. Some rows need refits, and some do not."""
    yield _estimates("elpd_loo", rjmcmc.sample(own_model(_PAIRS), _PAIRS, **settings), _exact(True))
