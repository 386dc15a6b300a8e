"""Finding the few smallest of many values, in order, without sorting them all."""

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import inline_kernel, kernel


@kernel
def order_smallest(
    values: FloatArray,
    low: float,
    high: float,
    wanted: int,
    order: IntArray,
    found: IntArray,
    work: FloatArray,
) -> None:
    """Put the indices of the `wanted` smallest values, smallest first, at the start of `order`.

    `low` and `high` are the least and greatest value. `order`, `found` and `work` are as long as `values`.
    """
    cutoff = _cutoff(values, low, high, wanted)
    count = 0
    for s in range(len(values)):
        # Overwritten unless it counts, as a branch would be mispredicted. Unsigned skips the wraparound test.
        found[np.uint64(count)] = s
        count += values[s] < cutoff
    for j in range(count):
        work[j] = values[found[j]]
        order[j] = -1
    # A value's place is the number below it. That is quadratic, but it vectorises, and a Pareto tail is
    # only about the square root of the draws long.
    candidates = work[: (count + 15) // 16 * 16]  # padded to whole vectors
    for j in range(count, len(candidates)):
        candidates[j] = cutoff
    for j in range(count):
        place = _count_below(candidates, candidates[j])
        while order[place] >= 0:  # taken by an equal value
            place += 1
        order[place] = found[j]
    s = 0
    while count < wanted:  # the rest tie at the cutoff
        order[count] = s
        count += values[s] == cutoff
        s += 1


@kernel
def _cutoff(values: FloatArray, low: float, high: float, wanted: int) -> float:
    """Bisect for a level with `wanted` values or a few more below it, or else for the tie that spans them."""
    if _count_below(values, high) <= wanted:
        return high
    while True:
        middle = _halfway(low, high)
        if not low < middle < high:
            return low
        count = _count_below(values, middle)
        if count < wanted:
            low = middle
        elif count > wanted + wanted // 8:
            high = middle
        else:
            return middle


@kernel
def _count_below(values: FloatArray, level: float) -> int:
    count = 0
    for s in range(len(values)):
        count += values[s] < level
    return count


@inline_kernel
def _halfway(low: float, high: float) -> float:
    return low / 2 + high / 2  # halved first, so that no finite values overflow
