"""The data's moments between every two sites, which is all that a spline's normal equations need."""

import math

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import inline_kernel, kernel

OF_WEIGHTS, OF_RESPONSE = 7, 4  # moments, for the products of two cubics and for one
_CHOOSE = np.array([[math.comb(n, k) for k in range(OF_WEIGHTS)] for n in range(OF_WEIGHTS)], dtype=float)


def moments_between(
    sites: FloatArray, x: FloatArray, weights: FloatArray, weighted: FloatArray
) -> FloatArray:
    """Return a row for each `pair` of sites. `weighted` is the response times the weights.

    With u running from 0 to 1 between the two, it holds the sums of the weights times u**j (1 - u)**(6 - j),
    then of `weighted` times u**j (1 - u)**(3 - j). Differences of cumulative sums would lose every digit of
    a narrow interval's, so each pair's are summed from its own start.
    """
    bins = np.minimum(np.searchsorted(sites, x, side="right"), len(sites) - 1) - 1
    offset, local = x - sites[bins], []
    for terms, count in ((weights, OF_WEIGHTS), (weighted, OF_RESPONSE)):
        for _ in range(count):
            local.append(np.bincount(bins, terms, len(sites) - 1))
            terms = terms * offset
    table = np.empty((math.comb(len(sites), 2), OF_WEIGHTS + OF_RESPONSE))
    _fill(sites, np.ascontiguousarray(np.transpose(local)), np.empty((2, table.shape[1])), table)
    return table


@inline_kernel
def pair(start: int, end: int) -> int:
    return end * (end - 1) // 2 + start


@kernel
def _fill(sites: FloatArray, local: FloatArray, spare: FloatArray, table: FloatArray) -> None:
    totals, powers = spare[0], spare[1]
    for start in range(len(sites) - 1):
        for j in range(len(totals)):
            totals[j] = 0.0
        for end in range(start + 1, len(sites)):
            shift, per_width = sites[end - 1] - sites[start], 1 / (sites[end] - sites[start])
            row = table[pair(start, end)]
            powers[0] = 1.0
            for j in range(1, OF_WEIGHTS):
                powers[j] = powers[j - 1] * shift
            for first, count in ((0, OF_WEIGHTS), (OF_WEIGHTS, OF_RESPONSE)):
                scale = 1.0
                for j in range(count):
                    for m in range(j + 1):
                        totals[first + j] += _CHOOSE[j, m] * powers[j - m] * local[end - 1, first + m]
                    row[first + j] = totals[first + j] * scale
                    scale *= per_width
                for top in range(count - 1, 0, -1):  # each pass multiplies the lower ones by 1 - u
                    for j in range(first, first + top):
                        row[j] -= row[j + 1]
