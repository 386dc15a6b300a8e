"""Whether the highest degree or count that was fitted holds the answer back."""

import math
from typing import Any, NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.models.index import CountsIndex, OrderedIndex, Unit
from rjmcmc.models.polynomial.degree_range import supported_degrees
from rjmcmc.models.space import ModelSpace
from rjmcmc.records import Run

_AT_LIMIT = 0.05  # the probability of the largest model, from which a larger one would have some too
_BEYOND_LIMIT = 0.1  # the probability that supported higher degrees would take, at equal prior odds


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
    if isinstance(index, CountsIndex):
        return _fullest_kind(index, probability)
    if not isinstance(index, OrderedIndex) or index.limit is None:
        return None
    if index.left_out or run.log_prior[top] == -np.inf:
        return None
    limit, size = index.limit, int(space.sizes[top])
    if limit.log_evidence is None:
        binds = top > 0 and probability[top] >= _AT_LIMIT
    else:
        # The largest degree may add nothing though a later one does, so its own probability cannot tell.
        binds = _probability_beyond(size, limit.log_evidence(), len(run.data)) >= _BEYOND_LIMIT
    if not binds:
        return None
    option = limit.option if size < limit.highest else None
    return BindingLimit(index.unit, size, option, float(probability[top]))


def _fullest_kind(index: CountsIndex, probability: FloatArray) -> BindingLimit | None:
    most = index.counts.max(axis=0)
    at_most = np.where(most > index.counts.min(axis=0), probability @ (index.counts == most), 0.0)
    a = int(np.argmax(at_most))
    unit = Unit(index.kinds[a], f"{index.kinds[a]} component")
    return (
        BindingLimit(unit, int(most[a]), index.limit.option, float(at_most[a]))
        if at_most[a] >= _AT_LIMIT
        else None
    )


def _probability_beyond(degree: int, log_evidence: FloatArray, rows: int) -> float:
    """Return the probability of the higher degrees that the rule for the default range supports."""
    supported = supported_degrees(log_evidence, rows, degree + 1)
    if not supported:
        return 0.0
    within, beyond = (np.logaddexp.reduce(log_evidence[each]) for each in (slice(degree + 1), supported))
    return math.exp(beyond - np.logaddexp(within, beyond))
