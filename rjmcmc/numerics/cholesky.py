"""The Cholesky factor of a small matrix, with a linear system solved along with it."""

import math

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import inner_kernel


@inner_kernel
def factorise(lower: FloatArray, size: int) -> None:
    """Replace the first rows, the lower half of a matrix, by L; and the row b after them by inverse(L) b."""
    for j in range(size):
        pivot = lower[j, j]
        for m in range(j):
            pivot -= lower[j, m] ** 2
        lower[j, j] = math.sqrt(pivot)
        inverse = 1 / lower[j, j]
        for i in range(j + 1, size + 1):
            entry = lower[i, j]
            for m in range(j):
                entry -= lower[i, m] * lower[j, m]
            lower[i, j] = entry * inverse


@inner_kernel
def solve_back(lower: FloatArray, size: int, values: FloatArray) -> None:
    """Solve L' x = values, in place."""
    for i in range(size - 1, -1, -1):
        values[i] /= lower[i, i]
        for j in range(i):
            values[j] -= lower[i, j] * values[i]
