"""The data and the working state that the moves share. Rows are whitened, as in `models/mixture/linear.py`.

Of a symmetric matrix, only the lower half is kept.
"""

from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import kernel

_ROWS_AT_ONCE = 512  # whose densities under every component stay in the cache


class Data(NamedTuple):
    columns: FloatArray  # (column, row)
    dimension: int  # the number of responses, which are the last columns
    rounding: FloatArray  # what each row adds to its outer product by standing for an interval
    metrics: FloatArray  # (metric, column, column): ways to measure the distance between rows
    largest_kappa: float


class Clusters(NamedTuple):
    """All that the collapsed posterior needs of a partition, with the typical covariance C."""

    counts: FloatArray
    products: FloatArray  # (cluster, column, column): the sums of the rows' outer products
    typical: FloatArray

    @classmethod
    def empty(cls, most: int, m: int, d: int) -> "Clusters":
        return cls(np.zeros(most), np.zeros((most, m, m)), np.zeros((d, d)))


class Algebra(NamedTuple):
    """Room for small matrices."""

    factor: FloatArray  # with the spare row that `factorise` wants
    nothing: FloatArray  # the products of no rows
    squares: FloatArray  # (3, d + 1, d)

    @classmethod
    def empty(cls, m: int, d: int) -> "Algebra":
        return cls(np.zeros((m + 1, m)), np.zeros((m, m)), np.zeros((3, d + 1, d)))


class Allocation(NamedTuple):
    terms: FloatArray  # (component, row of those at hand)
    scratch: FloatArray  # (3, the same rows)
    places: IntArray  # of each row: first its component, then where it lies in `grouped`
    grouped: FloatArray  # the columns, with each cluster's rows side by side
    starts: IntArray  # of each cluster in `grouped`

    @classmethod
    def empty(cls, most: int, m: int, n: int) -> "Allocation":
        rows, places, starts = min(n, _ROWS_AT_ONCE), np.zeros(n, np.int64), np.zeros(most, np.int64)
        return cls(np.zeros((most, rows)), np.zeros((3, rows)), places, np.empty((m, n)), starts)


class Launch(NamedTuple):
    """The rows of one cluster or two, and the fit of two components to them."""

    columns: FloatArray
    sides: FloatArray  # 1 for a row in the second half, and 0 for one in the first
    scratch: FloatArray  # (3, row)
    halves: Clusters  # the first, the second, and both together
    whitener: FloatArray
    centres: FloatArray  # (3, column): of each half, and the direction between them

    @classmethod
    def empty(cls, m: int, d: int, n: int) -> "Launch":
        by_row = np.empty((m, n)), np.empty(n), np.empty((3, n))
        return cls(*by_row, Clusters.empty(3, m, d), np.zeros((d, m)), np.zeros((3, m)))


class State(NamedTuple):
    weights: FloatArray
    whiteners: FloatArray  # (component, response, column)
    log_peaks: FloatArray
    clusters: Clusters
    proposed: Clusters

    @classmethod
    def empty(cls, most: int, m: int, d: int) -> "State":
        clusters = (Clusters.empty(most, m, d) for _ in range(2))
        return cls(np.zeros(most), np.zeros((most, d, m)), np.zeros(most), *clusters)


@kernel
def copy_lower(source: FloatArray, to: FloatArray) -> None:
    for a in range(to.shape[1]):
        for b in range(a + 1):
            to[a, b] = source[a, b]


@kernel
def clear_lower(matrix: FloatArray) -> None:
    for a in range(matrix.shape[1]):
        for b in range(a + 1):
            matrix[a, b] = 0.0


@kernel
def add_lower(weight: float, source: FloatArray, to: FloatArray) -> None:
    for a in range(to.shape[1]):
        for b in range(a + 1):
            to[a, b] += weight * source[a, b]


@kernel
def copy_cluster(source: Clusters, i: int, to: Clusters, j: int) -> None:
    to.counts[j] = source.counts[i]
    copy_lower(source.products[i], to.products[j])
