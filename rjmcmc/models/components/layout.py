"""Where the shared parameters and each kind's components lie."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.models.parameters import Parameters
from rjmcmc.models.priors.distributions import Prior


class PartKind(NamedTuple):
    """One kind of component."""

    name: str | None  # None if it is the only one, which functions take as `components`
    columns: tuple[str, ...]  # as they are named among the priors and the draws
    order_by: str | None
    counts: tuple[int, ...]

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def key(self) -> int:
        return self.columns.index(self.order_by) if self.order_by else 0


class Layout:
    """Theta holds the shared parameters, then each kind's components one after another.

    A cell is a number of components of each kind, from 0 to the most. The models are some of the cells.
    """

    def __init__(self, priors: dict[str, Prior], kinds: Sequence[PartKind]) -> None:
        self.priors, self.kinds = priors, kinds
        columns = {name for kind in kinds for name in kind.columns}
        self.shared = Parameters({name: prior for name, prior in priors.items() if name not in columns})
        self.proper = all(prior.proper for prior in priors.values())
        self.grid = tuple(kind.counts[-1] + 1 for kind in kinds)
        self.counts = np.array(list(np.ndindex(self.grid)))  # (cell, kind)
        self.strides = [math.prod(self.grid[a + 1 :]) for a in range(len(kinds))]
        self.cells = np.array(list(itertools.product(*(kind.counts for kind in kinds)))) @ self.strides
        self._by_cell: dict[int, Parameters] = {}

    @property
    def largest(self) -> int:
        """The cell that has room for any other's components."""
        return len(self.counts) - 1

    def starts(self, cell: int) -> IntArray:
        """Return where each kind begins in a cell's theta, and then its length."""
        return self.shared.count + np.cumsum([0, *(self.counts[cell] * [kind.width for kind in self.kinds])])

    def length(self, cell: int) -> int:
        return int(self.starts(cell)[-1])

    def places(self, cell: int) -> IntArray:
        """Return where a cell's parameters lie among the largest's."""
        own = zip(self.starts(self.largest), np.diff(self.starts(cell)), strict=False)
        return np.concatenate(
            [np.arange(self.shared.count), *(start + np.arange(size) for start, size in own)]
        )

    def with_counts(self, cell: int, theta: FloatArray) -> FloatArray:
        """Return rows of theta as the likelihood takes them: with the counts of all kinds but the last."""
        counts = np.broadcast_to(self.counts[cell, :-1], (*theta.shape[:-1], len(self.kinds) - 1))
        return np.concatenate([theta, counts], axis=-1)

    def parameters(self, cell: int) -> Parameters:
        if cell not in self._by_cell:
            parts = {
                f"{name}[{j + 1}]": self.priors[name]
                for kind, count in zip(self.kinds, self.counts[cell], strict=True)
                for j in range(count)
                for name in kind.columns
            }
            found = Parameters(self.shared.priors | parts)
            # The sampler takes a component's elements by their place, and parents are always shared.
            own = found.elements[found.elements["index"] >= self.shared.count]
            found.elements = np.concatenate([self.shared.elements, own[own["index"].argsort()]])
            self._by_cell[cell] = found
        return self._by_cell[cell]

    def rows(self, cell: int, a: int, values: np.ndarray) -> np.ndarray:
        """Return kind a's (..., component, column) values, of a cell's (..., parameter) ones."""
        start, stop = self.starts(cell)[a : a + 2]
        return values[..., start:stop].reshape(*values.shape[:-1], self.counts[cell, a], self.kinds[a].width)

    def with_rows(self, cell: int, a: int, values: FloatArray, rows: FloatArray) -> FloatArray:
        """Return one vector of a cell's values, with kind a's components replaced by any number of others."""
        start, stop = self.starts(cell)[a : a + 2]
        return np.concatenate([values[:start], rows.ravel(), values[stop:]])

    def order(self, cell: int, keys: Sequence[int], z: FloatArray) -> IntArray:
        """Return the indices along the last axis of z that sort each kind by its column in `keys`."""
        places = np.broadcast_to(np.arange(z.shape[-1]), z.shape)
        parts = [places[..., : self.shared.count]]
        for a, key in enumerate(keys):
            ranks = self.rows(cell, a, z)[..., [key]].argsort(axis=-2)
            own = np.take_along_axis(self.rows(cell, a, places), ranks, axis=-2)
            parts.append(own.reshape(*z.shape[:-1], own.shape[-2] * own.shape[-1]))
        return np.concatenate(parts, axis=-1)


def sorted_by(rows: FloatArray, column: int) -> FloatArray:
    return np.take_along_axis(rows, rows[..., [column]].argsort(axis=-2), axis=-2)


def relabelling_column(rows: FloatArray) -> int:
    """Return the column that best tells parts apart, given (draw, component, column) values."""
    spreads = [sorted_by(rows, column).var(axis=0) for column in range(rows.shape[-1])]
    scores = np.array([np.log(spread + 1e-300).sum() for spread in spreads])
    return int(np.argmax(scores < scores.min() + 1))  # the first of any near ties
