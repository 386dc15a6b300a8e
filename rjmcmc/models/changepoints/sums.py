"""Cumulative sums of a series, from which any segment's statistics follow in constant time.

The table has a row for each site: the two ends of the series, and every place between two values of x.
"""

from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import inline_kernel

ROWS, X_BEFORE, Y_BEFORE, X_AFTER, Y_AFTER = range(5)
# Each sum takes two columns. D stands for the step from one row to the next.
X, Y, XX, XY, YY, DXDX, DXDY, DYDY = range(5, 21, 2)
_GRID = 2.0**-20  # the unit of a sum's first column, which is then exact


class Series(NamedTuple):
    """What the evidence of a segment depends on, beside the noise."""

    table: FloatArray
    is_counts: bool
    typical: float  # of counts, their mean; of measurements, the variance that rounding gave them
    power: float  # to which the likelihood is raised


def table_of(x: FloatArray, y: FloatArray, firsts: IntArray) -> FloatArray:
    """`firsts` holds the first row after each site but the last."""
    rows = np.append(firsts, len(x))
    before, after = np.maximum(rows - 1, 0), np.minimum(rows, len(x) - 1)
    columns = [rows, x[before], y[before], x[after], y[after]]
    dx, dy = np.diff(x, prepend=x[0]), np.diff(y, prepend=y[0])
    for terms in (x, y, x * x, x * y, y * y, dx * dx, dx * dy, dy * dy):
        # In one part, a short segment's sum would be lost in the rounding of the long sums around it.
        coarse = np.round(terms / _GRID)
        columns += [np.append(0.0, np.cumsum(part))[rows] for part in (coarse, terms - coarse * _GRID)]
    return np.ascontiguousarray(np.array(columns).T)


@inline_kernel
def between(table: FloatArray, start: int, end: int, column: int) -> float:
    """Return a sum over the rows between two sites. Steps include the one into the first row."""
    coarse = np.rint(table[end, column] - table[start, column])  # so that the compiler subtracts it first
    return coarse * _GRID + (table[end, column + 1] - table[start, column + 1])
