"""Whether the highest degree or count that was fitted holds the answer back."""

import math
from typing import Any, NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.models.index import Limit, OrderedIndex, Unit
from rjmcmc.models.space import ModelSpace, blocks
from rjmcmc.numerics.orthogonal import OrthogonalBasis
from rjmcmc.records import Draws, Run

_AT_LIMIT = 0.05  # the probability of the largest model, from which a larger one would have some too
_BEYOND_LIMIT = 0.1  # the probability that larger models would take, where it can be worked out
_RESIDUAL_DRAWS = 50  # of a chain
_FURTHEST_QUANTILE = 1e-9


class BindingLimit(NamedTuple):
    unit: Unit
    size: int
    option: str | None  # that raises it; None if it is as high as it can be
    probability: float  # of the largest model

    def to_dict(self) -> dict[str, Any]:
        return {
            "what": self.unit.name,
            "size": self.size,
            "option": self.option,
            "probability": self.probability,
        }


def binding_limit(run: Run, space: ModelSpace, probability: FloatArray) -> BindingLimit | None:
    index, top = space.index, len(run.names) - 1
    if not isinstance(index, OrderedIndex) or index.limit is None:
        return None
    if index.left_out or run.log_prior[top] == -np.inf:
        return None
    limit, size = index.limit, int(space.sizes[top])
    if limit.x is None or size == limit.highest or top not in run.within:
        if top == 0 or probability[top] < _AT_LIMIT:
            return None
    else:
        # The largest degree may add nothing though a later one does, so its own probability cannot tell.
        gains = _gains_of_higher_degrees(run, space, limit, limit.x)
        odds = gains + math.log(max(probability[top], np.finfo(float).tiny))
        if not len(odds) or np.logaddexp.reduce(odds) < math.log(_BEYOND_LIMIT / (1 - _BEYOND_LIMIT)):
            return None
    option = limit.option if size < limit.highest else None
    return BindingLimit(index.unit, size, option, float(probability[top]))


def _gains_of_higher_degrees(run: Run, space: ModelSpace, limit: Limit, x: str) -> FloatArray:
    """Return the log Bayes factors of the degrees past the last: exact, or by a score test and BIC."""
    top, values = len(run.names) - 1, run.data.columns[x]
    highest = min(int(limit.highest), len(np.unique(values)) - 1, len(values) - 2)
    if highest <= top:
        return np.zeros(0)
    if limit.log_evidence:
        logs = limit.log_evidence(highest)
        return logs[top + 1 :] - logs[top]
    columns = OrthogonalBasis.fit(values, highest)[1][top + 1 :]
    scores = np.cumsum((columns @ _quantile_residuals(space, run.within[top])) ** 2)
    return (scores - np.arange(1, len(columns) + 1) * math.log(len(values))) / 2


def _quantile_residuals(space: ModelSpace, draws: Draws) -> FloatArray:
    """Return residuals that are near standard normal under any family (Dunn and Smyth 1996)."""
    from scipy.special import ndtri  # which a normal polynomial need not wait for

    few = draws.take(slice(None, None, max(1, draws.model.shape[1] // _RESIDUAL_DRAWS)))
    steps = [np.mean(space.cdf_steps(few, rows), axis=(0, 2)) for rows in blocks(space.data, few.model.size)]
    return ndtri(np.clip(np.concatenate(steps), _FURTHEST_QUANTILE, 1 - _FURTHEST_QUANTILE))
