"""What is kept of a chain's path, in memory that does not grow with its length."""

from dataclasses import dataclass

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import kernel
from rjmcmc.samplers.sampler import MODEL

_MOST_BATCHES = 256


@dataclass
class BatchCounts:
    """Sweeps spent in each model, then those counted in each tally, by batch. Full batches join in pairs."""

    counts: IntArray  # (batch, model or tally)
    length: int = 1
    seen: int = 0

    def add(self, path: FloatArray, marks: IntArray) -> None:
        first, self.seen = self.seen, self.seen + len(path)
        while self.seen > _MOST_BATCHES * self.length:
            self.length *= 2
            self.counts = np.add.reduceat(self.counts, np.arange(0, len(self.counts), 2), axis=0)
        counts = np.zeros((-(-self.seen // self.length), self.counts.shape[1]), dtype=np.int64)
        counts[: len(self.counts)] = self.counts
        _count(path, marks, first, self.length, counts)
        self.counts = counts


@kernel
def _count(path: FloatArray, marks: IntArray, first: int, length: int, counts: IntArray) -> None:
    (batch, filled), terms = divmod(first, length), counts.shape[1] - 2 * len(marks) - 1
    for t in range(len(path)):
        counts[batch, int(path[t, MODEL])] += 1
        size = 0
        for j in range(len(marks)):
            is_in = path[t, marks[j]] != 0
            counts[batch, terms + j] += is_in
            size += is_in
        counts[batch, terms + len(marks) + size] += len(marks) > 0
        batch, filled = (batch + 1, 0) if filled + 1 == length else (batch, filled + 1)


@dataclass
class ThinnedDraws:
    """At most `capacity` positions, spread over all that were offered.

    It keeps those whose serial numbers divide by the highest powers of 2. The choice thus ignores the
    values, and is the same however the positions arrived.
    """

    capacity: int
    positions: FloatArray
    serials: IntArray
    seen: int = 0

    @classmethod
    def empty(cls, capacity: int, width: int) -> "ThinnedDraws":
        return cls(capacity, np.empty((0, width)), np.empty(0, dtype=np.int64))

    def add(self, path: FloatArray, rows: IntArray | None = None) -> None:
        """Offer the given rows of `path`, or all of them."""
        first, self.seen = self.seen, self.seen + len(path if rows is None else rows)
        stride = 1 << max(0, (self.seen // self.capacity).bit_length() - 1)
        new = np.arange(first + stride - first % stride, self.seen + 1, stride)
        offered = new - first - 1 if rows is None else rows[new - first - 1]
        if room := min(self.capacity - len(self.serials), len(new)):
            self.serials = np.concatenate([self.serials, new[:room]])
            self.positions = np.concatenate([self.positions, path[offered[:room]]])
        if room < len(new):  # in place, since only a few change
            serials = np.concatenate([self.serials, new[room:]])
            is_kept = np.zeros(len(serials), dtype=bool)
            is_kept[np.lexsort((serials, serials & -serials))[-self.capacity :]] = True
            leaving, coming = ~is_kept[: self.capacity], is_kept[self.capacity :]
            self.serials[leaving], self.positions[leaving] = new[room:][coming], path[offered[room:][coming]]

    def in_order(self) -> "ThinnedDraws":
        """Return a copy whose positions are in the order in which they were offered."""
        order = np.argsort(self.serials)
        return ThinnedDraws(self.capacity, self.positions[order], self.serials[order], self.seen)
