"""A Gram matrix X'WX that may be too large to hold. The entries that are not stored are found on demand."""

from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import inner_kernel, kernel


class Gram(NamedTuple):
    columns: FloatArray  # (column, row); with no rows if all that is ever asked for is stored
    weights: FloatArray
    diagonal: FloatArray
    places: IntArray  # of each column along the second axis of `stored`, or -1
    stored: FloatArray  # (column, place)

    @classmethod
    def of(cls, columns: FloatArray, weights: FloatArray) -> "Gram":
        diagonal, count = np.einsum("ji,ji,i->j", columns, columns, weights), len(columns)
        return cls(columns, weights, diagonal, np.full(count, -1), np.zeros((count, 0)))

    @classmethod
    def of_blocks(cls, count: int, blocks: list[tuple[IntArray, FloatArray]]) -> "Gram":
        """Take some columns' own matrices. An entry between two blocks is then meaningless."""
        diagonal, places = np.zeros(count), np.zeros(count, dtype=np.int64)
        stored = np.zeros((count, max((len(block) for block, _ in blocks), default=0)))
        for block, matrix in blocks:
            diagonal[block], places[block] = np.diag(matrix), np.arange(len(block))
            stored[block, : len(block)] = matrix
        return cls(np.zeros((count, 0)), np.zeros(0), diagonal, places, stored)

    def storing(self, kept: IntArray) -> "Gram":
        """Return the same matrix, with all the entries of these columns at hand."""
        if not len(self.weights):
            return self
        places = np.full(len(self.columns), -1)
        places[kept] = np.arange(len(kept))
        return self._replace(places=places, stored=self.columns @ (self.columns[kept] * self.weights).T)


NO_GRAM = Gram.of_blocks(0, [])


@kernel
def _product(first: FloatArray, second: FloatArray, weights: FloatArray) -> float:
    total = 0.0
    for row in range(len(weights)):
        total += first[row] * second[row] * weights[row]
    return total


@inner_kernel
def entry(gram: Gram, i: int, j: int) -> float:
    if i == j:
        return gram.diagonal[i]
    if gram.places[j] >= 0:
        return gram.stored[i, gram.places[j]]
    if gram.places[i] >= 0:
        return gram.stored[j, gram.places[i]]
    return _product(gram.columns[i], gram.columns[j], gram.weights)


@kernel
def quadratic_form(gram: Gram, columns: IntArray, values: FloatArray) -> float:
    total = 0.0
    for i in range(len(columns)):
        for j in range(i + 1):
            total += (1 + (j < i)) * values[i] * values[j] * entry(gram, columns[i], columns[j])
    return total
