"""The Cholesky factor of a changing submatrix, with a linear system solved along with it.

`lower` holds L, where L L' is the submatrix at `columns`. Its last row holds the solution of L t = b.
"""

import math
from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.numerics.compiler import inline_kernel, kernel


class Factor(NamedTuple):
    lower: FloatArray
    columns: IntArray  # its last element is their number

    @classmethod
    def empty(cls, most: int) -> "Factor":
        return cls(np.zeros((most + 1, most)), np.zeros(most + 1, dtype=np.int64))


@inline_kernel
def append(
    factor: Factor, column: int, first: FloatArray, weight: float, second: FloatArray, b: float
) -> float:
    """Add a column of the matrix `weight * first + second`; return its variance given the others."""
    lower, k = factor.lower, factor.columns[-1]
    pivot = weight * first[column, column] + second[column, column]
    for i in range(k):
        other = factor.columns[i]
        entry = weight * first[column, other] + second[column, other]
        for j in range(i):
            entry -= lower[i, j] * lower[k, j]
        lower[k, i] = entry = entry / lower[i, i]
        pivot -= entry * entry
        b -= entry * lower[-1, i]
    lower[k, k] = math.sqrt(pivot)
    lower[-1, k] = b / lower[k, k]
    factor.columns[k], factor.columns[-1] = column, k + 1
    return pivot


@inline_kernel
def remove(factor: Factor, column: int) -> tuple[float, float]:
    """Drop a column by Givens rotations; return its variance given the others, and its square in t."""
    lower, k, place = factor.lower, factor.columns[-1] - 1, 0
    while factor.columns[place] != column:
        place += 1
    pivot = lower[place, place] ** 2
    for i in range(place, k):
        factor.columns[i], before = factor.columns[i + 1], lower[i + 1, i + 1]
        length = math.sqrt(lower[i + 1, i] ** 2 + before**2)
        cos, sin = lower[i + 1, i] / length, before / length
        pivot *= sin * sin
        for row in range(i + 1, k + 2):
            r = row if row <= k else len(lower) - 1
            lower[r, i], lower[r, i + 1] = (
                cos * lower[r, i] + sin * lower[r, i + 1],
                cos * lower[r, i + 1] - sin * lower[r, i],
            )
        for j in range(i + 1):
            lower[i, j] = lower[i + 1, j]
    factor.columns[-1] = k
    return pivot, lower[-1, k] ** 2


@inline_kernel
def duplicate(source: Factor, to: Factor) -> None:
    to.columns[-1] = source.columns[-1]
    for i in range(source.columns[-1]):
        to.columns[i], to.lower[-1, i] = source.columns[i], source.lower[-1, i]
        for j in range(i + 1):
            to.lower[i, j] = source.lower[i, j]


@kernel
def solve_back(factor: Factor, values: FloatArray) -> None:
    """Solve L' x = values, in place."""
    for i in range(factor.columns[-1] - 1, -1, -1):
        values[i] /= factor.lower[i, i]
        for j in range(i):
            values[j] -= factor.lower[i, j] * values[i]
