"""What is kept of a chain's path, in memory that does not grow with its length."""

from dataclasses import dataclass

import numpy as np

from rjmcmc.arrays import BoolArray, FloatArray, IntArray

_MOST_BATCHES = 256


@dataclass
class BatchCounts:
    """Sweeps spent in each model, then those counted in each tally, by batch. Full batches join in pairs."""

    counts: IntArray  # (batch, model or tally)
    length: int = 1
    seen: int = 0

    def add(self, models: IntArray, tallied: BoolArray) -> None:
        first, self.seen, kinds = self.seen, self.seen + len(models), self.counts.shape[1]
        while self.seen > _MOST_BATCHES * self.length:
            self.length *= 2
            self.counts = np.add.reduceat(self.counts, np.arange(0, len(self.counts), 2), axis=0)
        batches, batch = -(-self.seen // self.length), np.arange(first, self.seen) // self.length
        counts = np.bincount(batch * kinds + models, minlength=batches * kinds).reshape(batches, kinds)
        if tallied.size:
            starts = np.flatnonzero(np.diff(batch, prepend=-1))
            counts[batch[0] :, -tallied.shape[1] :] = np.add.reduceat(tallied, starts, axis=0, dtype=np.int64)
        counts[: len(self.counts)] += self.counts
        self.counts = counts


@dataclass
class Thinned:
    """At most `capacity` positions, spread over all that were offered.

    It keeps those whose serial numbers divide by the highest powers of 2. The choice thus ignores the
    values, and is the same however the positions arrived.
    """

    capacity: int
    positions: FloatArray
    serials: IntArray
    seen: int = 0

    @classmethod
    def empty(cls, capacity: int, width: int) -> "Thinned":
        return cls(capacity, np.empty((0, width)), np.empty(0, dtype=np.int64))

    def add(self, path: FloatArray, rows: IntArray | None = None) -> None:
        """Offer the given rows of `path`, or all of them."""
        first, self.seen = self.seen, self.seen + len(path if rows is None else rows)
        stride = 1 << max(0, (self.seen // self.capacity).bit_length() - 1)
        new = np.arange(first + stride - first % stride, self.seen + 1, stride)
        offered = new - first - 1
        serials = np.concatenate([self.serials, new])
        kept = np.sort(np.lexsort((serials, serials & -serials))[-self.capacity :])
        self.serials = serials[kept]
        self.positions = np.concatenate([self.positions, path[offered if rows is None else rows[offered]]])[
            kept
        ]
