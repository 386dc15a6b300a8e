"""Cholesky factors of many small matrices at once, laid out so that the loops over the batch vectorise.

Entry (a, b) of matrix j is at `(a * size + b) * count + j`, and entry a of vector j at `a * count + j`.
A factor holds the reciprocals of its diagonal.
"""

import math

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import kernel
from rjmcmc.numerics.vector import log


@kernel
def subtract_products(first: FloatArray, second: FloatArray, to: FloatArray) -> None:
    for j in range(len(to)):
        to[j] -= first[j] * second[j]


@kernel
def multiply(factors: FloatArray, to: FloatArray) -> None:
    for j in range(len(to)):
        to[j] *= factors[j]


@kernel
def _invert_roots(pivots: FloatArray) -> float:
    total = 0.0
    for j in range(len(pivots)):
        total += log(pivots[j])
        pivots[j] = 1 / math.sqrt(pivots[j])
    return total


@kernel
def factorise_batch(matrices: FloatArray, size: int, count: int) -> float:
    """Overwrite the lower triangles with their factors, and return the sum of the log determinants."""
    log_determinant = 0.0
    for a in range(size):
        for b in range(a + 1):
            entry = matrices[(a * size + b) * count :][:count]
            for c in range(b):
                subtract_products(
                    matrices[(a * size + c) * count :], matrices[(b * size + c) * count :], entry
                )
            if b < a:
                multiply(matrices[(b * size + b) * count :], entry)
            else:
                log_determinant += _invert_roots(entry)
    return log_determinant


@kernel
def forward_batch(factors: FloatArray, size: int, count: int, vectors: FloatArray) -> None:
    """Overwrite each vector x with inverse(L) x."""
    for a in range(size):
        entry = vectors[a * count :][:count]
        for b in range(a):
            subtract_products(factors[(a * size + b) * count :], vectors[b * count :], entry)
        multiply(factors[(a * size + a) * count :], entry)


@kernel
def backward_batch(factors: FloatArray, size: int, count: int, vectors: FloatArray) -> None:
    """Overwrite each vector x with inverse(L') x."""
    for a in range(size - 1, -1, -1):
        entry = vectors[a * count :][:count]
        for b in range(a + 1, size):
            subtract_products(factors[(b * size + a) * count :], vectors[b * count :], entry)
        multiply(factors[(a * size + a) * count :], entry)
