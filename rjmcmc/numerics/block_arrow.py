"""The sparse Cholesky factor of a block-arrow matrix, such as the precision of a mixed model's effects.

    [ D  B ]    D is block diagonal, with a small block for each level of the largest grouping.
    [ B' C ]    Eliminating it leaves the Schur complement of C, which is held by its envelope (George and
                Liu 1981): narrow for nested factors, and dense, so passed to LAPACK, for crossed ones.

One array holds D as a batch, then the entries of B for each row of a block, then the rows of C.
"""

import math
from typing import NamedTuple

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import kernel
from rjmcmc.jit.function_pointers import lapack_cholesky
from rjmcmc.numerics.batched import backward_batch, factorise_batch, forward_batch
from rjmcmc.numerics.linear import add_scaled, dot


class Pattern(NamedTuple):
    size: int  # of a block of D
    blocks: int  # of those blocks
    border_starts: IntArray  # each block's entries in B
    border_columns: IntArray  # of each entry, ascending within a block
    firsts: IntArray  # the first column in each row's envelope
    origins: IntArray  # where each row of C would have its column 0
    lapack: IntArray  # empty; or the address of dpotrf and its arguments, if C is stored as a full square


@kernel
def factorise(pattern: Pattern, matrix: FloatArray) -> float:
    """Overwrite the lower triangle with its factor L, and return the log determinant."""
    size, count, entries = pattern.size, pattern.blocks, len(pattern.border_columns)
    log_determinant = factorise_batch(matrix, size, count)
    if not entries:
        return log_determinant
    border, corner = matrix[size * size * count :], matrix[size * (size * count + entries) :]
    for j in range(count):
        start, stop = pattern.border_starts[j], pattern.border_starts[j + 1]
        columns = pattern.border_columns[start:stop]
        for a in range(size):
            row = border[a * entries + start : a * entries + stop]
            for b in range(a):
                add_scaled(-matrix[(a * size + b) * count + j], border[b * entries + start :], row)
            for e in range(len(row)):
                row[e] *= matrix[(a * size + a) * count + j]
            _subtract_outer_product(row, columns, pattern.origins, corner)
    return log_determinant + _factorise_corner(pattern, corner)


@kernel
def _subtract_outer_product(
    row: FloatArray, columns: IntArray, origins: IntArray, corner: FloatArray
) -> None:
    is_contiguous = len(row) > 0 and columns[-1] - columns[0] == len(row) - 1  # as in a full crossing
    for e in range(len(row)):
        origin = origins[columns[e]]
        if is_contiguous:
            add_scaled(-row[e], row, corner[origin + columns[0] : origin + columns[e] + 1])
        else:
            for f in range(e + 1):
                corner[origin + columns[f]] -= row[e] * row[f]


@kernel
def _factorise_corner(pattern: Pattern, corner: FloatArray) -> float:
    firsts, origins = pattern.firsts, pattern.origins
    if len(pattern.lapack):
        if not lapack_cholesky(pattern.lapack, corner):
            return math.nan
    else:
        for r in range(len(firsts)):
            for c in range(firsts[r], r + 1):
                first = max(firsts[r], firsts[c])
                entry = corner[origins[r] + c] - dot(
                    corner[origins[r] + first : origins[r] + c], corner[origins[c] + first :]
                )
                corner[origins[r] + c] = entry / corner[origins[c] + c] if c < r else math.sqrt(entry)
    log_determinant = 0.0
    for r in range(len(firsts)):
        log_determinant += 2 * math.log(corner[origins[r] + r])
    return log_determinant


@kernel
def forward(pattern: Pattern, factor: FloatArray, vector: FloatArray) -> None:
    """Overwrite a vector x with inverse(L) x."""
    size, count, entries = pattern.size, pattern.blocks, len(pattern.border_columns)
    forward_batch(factor, size, count, vector)
    if not entries:
        return
    border, corner = factor[size * size * count :], factor[size * (size * count + entries) :]
    tail = vector[size * count :]
    for a in range(size):
        for j in range(count):
            for e in range(pattern.border_starts[j], pattern.border_starts[j + 1]):
                tail[pattern.border_columns[e]] -= border[a * entries + e] * vector[a * count + j]
    for r in range(len(pattern.firsts)):
        first, origin = pattern.firsts[r], pattern.origins[r]
        tail[r] = (tail[r] - dot(tail[first:r], corner[origin + first :])) / corner[origin + r]


@kernel
def backward(pattern: Pattern, factor: FloatArray, vector: FloatArray) -> None:
    """Overwrite a vector x with inverse(L') x."""
    size, count, entries = pattern.size, pattern.blocks, len(pattern.border_columns)
    border, corner = factor[size * size * count :], factor[size * (size * count + entries) :]
    tail = vector[size * count :]
    for r in range(len(pattern.firsts) - 1, -1, -1):
        first, origin = pattern.firsts[r], pattern.origins[r]
        tail[r] /= corner[origin + r]
        add_scaled(-tail[r], corner[origin + first :], tail[first:r])
    for a in range(size if entries else 0):
        for j in range(count):
            total = 0.0
            for e in range(pattern.border_starts[j], pattern.border_starts[j + 1]):
                total += border[a * entries + e] * tail[pattern.border_columns[e]]
            vector[a * count + j] -= total
    backward_batch(factor, size, count, vector)
