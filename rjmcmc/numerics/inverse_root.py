"""A square root of the inverse of A_SS, for a positive definite A, a vector b and a changing set S.

With k columns in S, it costs k**2 to add one, to remove one, or to find what either would do. Rounding errors
grow as the root of the condition number, as in a Cholesky factor, and not as that number itself.
"""

import math
from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import inner_kernel, kernel
from rjmcmc.numerics.linear import add_scaled, clear, copy, dot


class InverseRoot(NamedTuple):
    root: FloatArray  # R, with a row for each column in S; R R' is the inverse
    white: FloatArray  # R' b
    diagonal: FloatArray  # of A_SS
    # The caller fills these in for each column that may enter: A with S, with those before it, with itself.
    entries: FloatArray
    b: FloatArray
    vectors: FloatArray  # room for R' A of each changed column
    block: FloatArray  # and for their LDL' factorisation

    @classmethod
    def empty(cls, most: int, most_changed: int) -> "InverseRoot":
        return cls(
            np.empty((most, most)),
            np.zeros(most),
            np.zeros(most),
            np.empty((most_changed, most + most_changed)),
            np.zeros(most_changed),
            np.empty((most_changed, most)),
            np.empty((most_changed + 1, most_changed)),
        )


@inner_kernel
def _whiten(root: FloatArray, entries: FloatArray, out: FloatArray) -> None:
    clear(out)
    for i in range(len(out)):
        add_scaled(entries[i], root[i], out)


@kernel
def append(factor: InverseRoot, size: int) -> None:
    """Add the first column that may enter. After nothing but this, R is upper triangular."""
    root, own = factor.root, factor.vectors[0, :size]
    _whiten(root, factor.entries[0], own)
    factor.diagonal[size] = factor.entries[0, size]
    inverse = 1 / math.sqrt(factor.diagonal[size] - dot(own, own))
    for i in range(size):
        root[i, size], root[size, i] = -inverse * dot(own, root[i]), 0.0
    root[size, size], factor.white[size] = inverse, inverse * (factor.b[0] - dot(own, factor.white))


@kernel
def remove(factor: InverseRoot, size: int, place: int) -> None:
    """Drop a column, whose place the last one takes. A Householder reflection leaves it on the last axis."""
    root, mirror = factor.root, factor.vectors[0, :size]
    copy(root[place, :size], mirror)
    mirror[-1] += math.copysign(math.sqrt(dot(mirror, mirror)), mirror[-1])
    scale = -2 / dot(mirror, mirror)
    copy(root[size - 1, :size], root[place])
    factor.diagonal[place] = factor.diagonal[size - 1]
    for i in range(size):
        row = root[i, :size] if i < size - 1 else factor.white[:size]
        add_scaled(scale * dot(mirror, row), mirror, row)


@kernel
def inflation(factor: InverseRoot, size: int) -> float:
    """Return the largest variance inflation factor in S."""
    largest = 1.0
    for i in range(size):
        own = factor.diagonal[i] * dot(factor.root[i, :size], factor.root[i])
        largest = max(largest, own if own > 0 else math.inf)
    return largest


@kernel
def inflation_with_first(factor: InverseRoot, size: int) -> float:
    """Return what that would be with the first column that may enter."""
    own = factor.vectors[0, :size]
    _whiten(factor.root, factor.entries[0], own)
    pivot = factor.entries[0, size] - dot(own, own)
    largest = factor.entries[0, size] / pivot if pivot > 0 else math.inf
    for i in range(size):
        row = factor.root[i, :size]
        largest = max(largest, factor.diagonal[i] * (dot(row, row) + dot(row, own) ** 2 / pivot))
    return largest


@kernel
def increment(factor: InverseRoot, size: int, leaving: IntArray, entering: int) -> tuple[float, float, float]:
    """Return what a change of S would add to b' inverse(A) b and to log det(A), and a bound.

    No variance inflation factor would grow by more than that bound. If it is infinite, the rest mean nothing.
    """
    block, last = factor.block, len(leaving) + entering
    squares, log_determinant, growth = 0.0, 0.0, 1.0
    for i in range(last):  # an LDL' factorisation of the Schur complement, whose last row solves for b
        own, new = factor.vectors[i, :size], i - len(leaving)
        if new < 0:
            for j in range(size):
                own[j] = -factor.root[leaving[i], j]
            variance = right_side = 0.0
        else:
            _whiten(factor.root, factor.entries[new], own)
            variance, right_side = factor.entries[new, size + new], factor.b[new]
        pivot, right_side = variance - dot(own, own), right_side - dot(own, factor.white)
        for j in range(i):
            entry = factor.entries[new, size + j - len(leaving)] if j >= len(leaving) else 0.0
            entry -= dot(own, factor.vectors[j])
            for m in range(j):
                entry -= block[i, m] * block[j, m] * block[m, m]
            block[i, j] = entry / block[j, j]
            pivot -= entry * block[i, j]
            right_side -= block[i, j] * block[last, j]
        block[i, i], block[last, i] = pivot, right_side
        squares += right_side * right_side / pivot
        log_determinant += math.log(abs(pivot))
        if new >= 0:
            growth *= variance / pivot if pivot > 0 else math.inf
    return squares, log_determinant, growth


@inner_kernel
def coloured(factor: InverseRoot, white: FloatArray, out: FloatArray) -> None:
    """Set `out` to R times a vector."""
    for i in range(len(white)):
        out[i] = dot(white, factor.root[i])


@inner_kernel
def uncoloured(factor: InverseRoot, values: FloatArray, out: FloatArray) -> None:
    """Undo `coloured`, while R is upper triangular."""
    size = len(values)
    for i in range(size - 1, -1, -1):
        out[i] = (values[i] - dot(factor.root[i, i + 1 : size], out[i + 1 :])) / factor.root[i, i]
