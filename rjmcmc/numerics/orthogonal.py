"""Orthonormal bases: of a matrix's columns, and of polynomials on given points (Forsythe 1957)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rjmcmc.arrays import FloatArray

# Below this, what a further power adds to the lower ones is rounding error.
_NEGLIGIBLE = 1e-8
_DEPENDENT = 1e-10  # share of a column that the earlier ones leave, below which it adds nothing
_NEARLY_SINGULAR = 1e-8  # an eigenvalue of columns' cosines
MOST_FITTED_WHOLE = 2000  # columns; more are taken to fit anything, since to find out costs their cube


@dataclass(frozen=True)
class OrthogonalBasis:
    """With u = (x - centre) / scale, u times polynomial j sums recurrence[i, j] times polynomial i."""

    centre: float
    scale: float
    constant: float
    recurrence: FloatArray

    @classmethod
    def fit(cls, x: FloatArray, degree: int) -> tuple["OrthogonalBasis", FloatArray]:
        """Return the basis and its (degree + 1, len(x)) values, to the highest degree that x identifies."""
        centre, scale = float(x.mean()), float(x.std())
        u = (x - centre) / scale
        values = np.empty((degree + 1, len(x)))
        values[0] = len(x) ** -0.5
        recurrence = np.zeros((degree + 1, degree))
        for j in range(degree):
            rest = u * values[j]
            # Only the last two overlap with it, but for rounding error, which the second pass removes.
            for first in (max(j - 1, 0), 0):
                overlap = values[first : j + 1] @ rest
                rest -= overlap @ values[first : j + 1]
                recurrence[first : j + 1, j] += overlap
            recurrence[j + 1, j] = np.linalg.norm(rest)
            if recurrence[j + 1, j] < _NEGLIGIBLE:
                degree = j
                break
            values[j + 1] = rest / recurrence[j + 1, j]
        return cls(centre, scale, len(x) ** -0.5, recurrence[: degree + 1, :degree]), values[: degree + 1]

    @property
    def degree(self) -> int:
        return int(self.recurrence.shape[1])

    def at(self, x: FloatArray) -> FloatArray:
        """Return the (degree + 1, len(x)) values at any points."""
        u = (x - self.centre) / self.scale
        return self._recur(np.full(len(x), self.constant), lambda values: u * values)

    def powers(self) -> FloatArray:
        """Return each polynomial's coefficients of 1, x, x**2 and so on, one polynomial to a row."""
        first = self.constant * np.eye(self.degree + 1)[0]
        return self._recur(first, lambda c: (np.roll(c, 1) - self.centre * c) / self.scale)

    def _recur(self, first: FloatArray, times_u: Callable[[FloatArray], FloatArray]) -> FloatArray:
        rows = np.empty((self.degree + 1, len(first)))
        rows[0] = first
        for j in range(self.degree):
            lower = self.recurrence[: j + 1, j] @ rows[: j + 1]
            rows[j + 1] = (times_u(rows[j]) - lower) / self.recurrence[j + 1, j]
        return rows


def orthonormal(matrix: FloatArray, sizes: FloatArray | None = None) -> tuple[FloatArray, FloatArray]:
    """Return orthogonal columns of mean square 1 that span the matrix, and the map to its coefficients.

    The map is square; it has zeros for a column that depends on the earlier ones, judged against `sizes`.
    Gram and Schmidt's method keeps the exact zeros of a design with separate blocks.
    """
    rows, count = matrix.shape
    basis, mapping = np.zeros((min(rows, count), rows)), np.eye(count)
    kept: list[int] = []
    sizes = np.linalg.norm(matrix, axis=0) if sizes is None else sizes
    for j in range(count):
        rest, earlier = matrix[:, j].copy(), basis[: len(kept)]
        for _ in range(2):
            overlap = earlier @ rest / rows
            rest -= overlap @ earlier
            mapping[:j, j] -= mapping[:j, kept] @ overlap
        if len(kept) < rows and np.linalg.norm(rest) > _DEPENDENT * sizes[j]:
            length = np.sqrt(rest @ rest / rows)
            basis[len(kept)], mapping[:, j] = rest / length, mapping[:, j] / length
            kept.append(j)
        else:
            mapping[:, j] = 0
    return basis[: len(kept)].T, mapping


def is_well_conditioned(columns: FloatArray) -> bool:
    """Say whether (column, row) values are surely far from dependent."""
    return len(columns) <= min(columns.shape[1], MOST_FITTED_WHOLE) and _is_regular(columns @ columns.T)


def _is_regular(gram: FloatArray) -> bool:
    try:
        np.linalg.cholesky(gram - _NEARLY_SINGULAR * np.diag(np.diag(gram)))
    except np.linalg.LinAlgError:
        return False
    return True


def least_squares_residuals(matrix: FloatArray, y: FloatArray) -> tuple[FloatArray, int]:
    """Return them with the rank of the matrix."""
    rows, count = matrix.shape
    if count > MOST_FITTED_WHOLE or (count >= rows and is_well_conditioned(matrix.T[:rows])):
        return np.zeros(rows), rows
    if count >= rows or not _is_regular(gram := matrix.T @ matrix):
        basis = orthonormal(matrix)[0]
        return y - basis @ (y @ basis) / rows, basis.shape[1]
    inverse = np.linalg.inv(gram)
    for _ in range(2):  # the second pass removes the rounding error of the normal equations
        y = y - matrix @ (inverse @ (y @ matrix))
    return y, count
