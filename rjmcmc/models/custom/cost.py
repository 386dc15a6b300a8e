"""What a call of a user's function costs, in classes so coarse that the clock seldom changes a draw."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

from rjmcmc.jit.cache import cache_folder, read_entry, write_entry

CHEAP, MODERATE, EXPENSIVE = "cheap", "moderate", "expensive"


class CostClass(NamedTuple):
    least: float  # measured nanoseconds
    most: float
    declared: float  # what the samplers are told


COSTS = {
    CHEAP: CostClass(0, 2e4, 0),
    MODERATE: CostClass(2e4, 3e5, 5e4),
    EXPENSIVE: CostClass(3e5, math.inf, 1e6),
}
_TIMINGS = 5
_STALE = 5  # the factor by which a timing must miss the class that is remembered, to replace it
_AMPLE_CALLS = 100_000  # for a model's adaptation: with more, a limit calls for no thrift


class CallPlan(NamedTuple):
    """All that the samplers know of the price of calls. An archive keeps it, for resuming and refits."""

    cost: str
    most_calls: int | None = None  # for adaptation

    @property
    def is_frugal(self) -> bool:
        return self.cost == EXPENSIVE or (self.most_calls is not None and self.most_calls < _AMPLE_CALLS)


def measured_cost(evaluate: Callable[[], object], key: str) -> str:
    """Time some calls, and return their class: that which this machine found before, unless it is far off.

    The calls are made even then, so that their count does not depend on the cache.
    """
    least = min(_nanoseconds(evaluate) for _ in range(_TIMINGS))
    path = cache_folder() / "costs" / key
    remembered = read_entry(path)
    for name, own in COSTS.items():
        if remembered == name.encode() and own.least / _STALE <= least <= own.most * _STALE:
            return name
    found = next(name for name, own in COSTS.items() if least < own.most)
    write_entry(path, found.encode())
    return found


def _nanoseconds(evaluate: Callable[[], object]) -> int:
    began = time.perf_counter_ns()
    evaluate()
    return time.perf_counter_ns() - began
