"""The sweep operator (Dempster 1969) on a symmetric matrix A and a vector b, for a changing set of columns.

With the set S swept in, the tableau holds -inverse(A_SS), the regressions of the other columns and of b on S,
and what those regressions leave. So the effect of adding or dropping a column can be read off. Only the rows
of S are stored, with the diagonal, so a sweep costs the size of S times the size of A.
"""

import math
from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import inner_kernel


class Tableau(NamedTuple):
    # A is fixed + weight * scaled + diag(row_weights) @ by_row, whose weights are equal within its blocks.
    fixed: FloatArray
    scaled: FloatArray
    by_row: FloatArray
    weight: FloatArray  # one number
    row_weights: FloatArray
    rows: FloatArray  # of the columns in S
    diagonal: FloatArray
    b: FloatArray
    swept: FloatArray  # 1 for a column in S, and otherwise 0
    columns: IntArray  # S; its last element is their number
    block: FloatArray  # room for the entries among a few columns, then their b

    @classmethod
    def of(
        cls,
        fixed: FloatArray,
        most_changed: int,
        scaled: FloatArray | None = None,
        by_row: FloatArray | None = None,
    ) -> "Tableau":
        """The weights start at 0, where those of any part that is not given must stay."""
        size, block = len(fixed), np.zeros((most_changed + 1, most_changed))
        parts = [fixed if part is None else part for part in (scaled, by_row)]
        row_weights, diagonal, b, swept = np.zeros((4, size))
        columns = np.zeros(size + 1, dtype=np.int64)
        return cls._make(
            [
                fixed,
                *parts,
                np.zeros(1),
                row_weights,
                np.zeros((size, size)),
                diagonal,
                b,
                swept,
                columns,
                block,
            ]
        )


@inner_kernel
def original(tableau: Tableau, i: int, j: int) -> float:
    """Return an entry of A."""
    return (
        tableau.fixed[i, j]
        + tableau.weight[0] * tableau.scaled[i, j]
        + tableau.row_weights[i] * tableau.by_row[i, j]
    )


@inner_kernel
def reset(tableau: Tableau) -> None:
    """Empty S. The caller sets the weights first, and fills in b."""
    tableau.columns[-1] = 0
    for j in range(len(tableau.b)):
        tableau.diagonal[j], tableau.swept[j] = original(tableau, j, j), 0.0


@inner_kernel
def _entry(tableau: Tableau, i: int, j: int) -> float:
    if tableau.swept[i] or tableau.swept[j]:
        return tableau.rows[i, j] if tableau.swept[i] else tableau.rows[j, i]
    entry = original(tableau, i, j)
    for other in tableau.columns[: tableau.columns[-1]]:
        entry -= original(tableau, i, other) * tableau.rows[other, j]
    return entry


@inner_kernel
def sweep_column(tableau: Tableau, column: int) -> None:
    """Move a column into S, or out of it."""
    rows, columns, size, leaving = tableau.rows, tableau.columns, len(tableau.b), tableau.swept[column]
    own, count = rows[column], columns[-1]
    if leaving:
        count -= 1
        for place in range(count):
            columns[place] = columns[count] if columns[place] == column else columns[place]
    else:
        weight, scaled, fixed = tableau.weight[0], tableau.scaled[column], tableau.fixed[column]
        row_weight, by_row = tableau.row_weights[column], tableau.by_row[column]
        for j in range(size):
            own[j] = fixed[j] + weight * scaled[j] + row_weight * by_row[j]
        for other in columns[:count]:
            own[other] = 0.0
        for other in columns[:count]:
            row, entry = rows[other], original(tableau, column, other)
            for j in range(size):
                own[j] -= entry * row[j]
        for other in columns[:count]:  # known already, and to more digits than the inverse gives
            own[other] = rows[other, column]
        columns[count] = column
    inverse, right_side = 1 / tableau.diagonal[column], tableau.b[column]
    signed = -inverse if leaving else inverse
    for other in columns[:count]:
        row, entry = rows[other], own[other]
        for j in range(size):
            row[j] -= entry * inverse * own[j]
        row[column] = entry * signed
    for j in range(size):
        tableau.diagonal[j] -= own[j] * inverse * own[j]
        tableau.b[j] -= right_side * inverse * own[j]
        own[j] *= signed
    own[column] = tableau.diagonal[column] = -inverse
    tableau.b[column], tableau.swept[column] = right_side * signed, 1 - leaving
    columns[-1] = count if leaving else count + 1


@inner_kernel
def inflation(tableau: Tableau) -> float:
    """Return the largest variance inflation factor in S, by which rounding errors grow too."""
    largest = 0.0
    for column in tableau.columns[: tableau.columns[-1]]:
        factor = -tableau.diagonal[column] * original(tableau, column, column)
        largest = max(largest, factor if factor > 0 else math.inf)
    return largest


@inner_kernel
def sweep_increment(tableau: Tableau, changed: IntArray) -> tuple[float, float]:
    """Return what sweeping some columns would add to b_S' inverse(A_SS) b_S, and to log det(A_SS).

    Those that leave must come first. NaN means that one that enters adds nothing to the others.
    """
    block, last, squares, log_determinant = tableau.block, len(changed), 0.0, 0.0
    for i in range(last):  # an LDL' factorisation, whose last row solves for b
        pivot, right_side = tableau.diagonal[changed[i]], tableau.b[changed[i]]
        for j in range(i):
            entry = _entry(tableau, changed[i], changed[j])
            for m in range(j):
                entry -= block[i, m] * block[j, m] * block[m, m]
            block[i, j] = entry / block[j, j]
            pivot -= entry * block[i, j]
            right_side -= block[i, j] * block[last, j]
        block[i, i], block[last, i] = pivot, right_side
        is_sound = pivot < 0 if tableau.swept[changed[i]] else pivot > 0
        squares += right_side * right_side / pivot
        log_determinant += math.log(abs(pivot)) if is_sound else math.nan
    return squares, log_determinant
