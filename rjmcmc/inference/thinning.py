"""What is kept of a chain's path, in memory that does not grow with its length."""

from dataclasses import dataclass

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray

_MOST_BATCHES, _FEWER_BATCHES, _MANY_COUNTS = 256, 64, 1000  # the second where a batch has that many


@dataclass
class BatchCounts:
    """Sweeps spent in each model, then those counted in each tally, by batch. Full batches join in pairs."""

    counts: FloatArray  # (batch, model or tally)
    length: int = 1
    seen: int = 0

    def _length_at(self, seen: int) -> int:
        length, most = self.length, _MOST_BATCHES if self.counts.shape[1] < _MANY_COUNTS else _FEWER_BATCHES
        while seen > most * length:
            length *= 2
        return length

    def batches(self, count: int) -> IntArray:
        """Return the batch of each of the next sweeps, counted from the first of them."""
        length = self._length_at(self.seen + count)
        return (self.seen % length + np.arange(count)) >> (length.bit_length() - 1)

    def add(self, models: IntArray, batches: IntArray, tallies: FloatArray) -> None:
        length, width = self._length_at(self.seen + len(models)), self.counts.shape[1] - tallies.shape[1]
        if length > self.length:
            starts = np.arange(0, len(self.counts), length // self.length)
            self.counts, self.length = np.add.reduceat(self.counts, starts, axis=0), length
        first, self.seen = self.seen // length, self.seen + len(models)
        if more := first + len(tallies) - len(self.counts):
            self.counts = np.vstack([self.counts, np.zeros((more, self.counts.shape[1]))])
        visits = np.bincount(batches * width + models, minlength=len(tallies) * width)
        self.counts[first:] += np.hstack([visits.reshape(-1, width), tallies])


def widened(positions: FloatArray, width: int) -> FloatArray:
    """Restore zeros at the ends of positions, up to a width."""
    more = width - positions.shape[1]
    return np.pad(positions, [(0, 0), (0, more)]) if more > 0 else positions


def trimmed(positions: FloatArray, least: int = 1) -> FloatArray:
    """Drop them, since small models leave most of a position at 0."""
    return positions[:, : least + np.flatnonzero(positions[:, least:].any(axis=0)).max(initial=-1) + 1]


def stacked(chains: list[FloatArray]) -> FloatArray:
    width = max(positions.shape[1] for positions in chains)
    return np.stack([widened(positions, width) for positions in chains])


@dataclass
class ThinnedDraws:
    """At most `capacity` positions, spread over all that were offered.

    It keeps those whose serial numbers divide by the highest powers of 2. The choice thus ignores the
    values, and is the same however the positions arrived. They grow wider only as those offered need.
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
        offered = trimmed(
            path[new - first - 1 if rows is None else rows[new - first - 1]], self.positions.shape[1]
        )
        self.positions = widened(self.positions, offered.shape[1])
        if room := min(self.capacity - len(self.serials), len(new)):
            self.serials = np.concatenate([self.serials, new[:room]])
            self.positions = np.concatenate([self.positions, offered[:room]])
        if room < len(new):  # in place, since only a few change
            serials = np.concatenate([self.serials, new[room:]])
            is_kept = np.zeros(len(serials), dtype=bool)
            is_kept[np.lexsort((serials, serials & -serials))[-self.capacity :]] = True
            leaving, coming = ~is_kept[: self.capacity], is_kept[self.capacity :]
            self.serials[leaving], self.positions[leaving] = new[room:][coming], offered[room:][coming]

    def in_order(self) -> "ThinnedDraws":
        """Return a copy whose positions are in the order in which they were offered."""
        order = np.argsort(self.serials)
        return ThinnedDraws(self.capacity, self.positions[order], self.serials[order], self.seen)
