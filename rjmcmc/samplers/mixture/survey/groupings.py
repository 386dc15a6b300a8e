"""The best ways to put whole clusters into fewer groups, by a beam search on their sufficient statistics."""

from collections.abc import Callable

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray

_BEAM = 48
_MOST_CLUSTERS = 62  # that the bits of a group can stand for
_MOST_ROUNDS = 6  # of reassignments, at each number of groups
_REPEATS = 6  # of one grouping among the moves' results, that are allowed for in choosing the best


class Groupings:
    """A group is an integer with a bit for each cluster. The beam has a sorted row of them for a grouping."""

    def __init__(self, statistics: FloatArray, log_marginals: Callable[[FloatArray], FloatArray]) -> None:
        """`statistics` is (cluster, statistic), with the counts first, and adds up over a group."""
        self._statistics = statistics[np.argsort(-statistics[:, 0])[:_MOST_CLUSTERS]]
        self._log_marginals = log_marginals
        self._bits = 1 << np.arange(len(self._statistics))
        self._beam = self._bits[None]

    @property
    def clusters(self) -> int:
        return len(self._bits)

    def best(self, k: int) -> FloatArray:
        """Return (grouping, group, statistic) for k groups, the best first. k may not rise between calls."""
        while self._beam.shape[1] > k:
            self._beam = self._ranked(self._merged())
            for _ in range(_MOST_ROUNDS):
                before, self._beam = self._beam, self._ranked(np.vstack([self._beam, self._reassigned()]))
                if np.array_equal(before, self._beam):
                    break
        return self._totals(self._beam)

    def _totals(self, groups: IntArray) -> FloatArray:
        return (groups[..., None] & self._bits > 0) @ self._statistics

    def _scores(self, groups: IntArray) -> FloatArray:
        distinct, place = np.unique(groups, return_inverse=True)
        scores = np.where(distinct > 0, self._log_marginals(self._totals(distinct)), 0.0)
        return scores[place].reshape(groups.shape)

    def _ranked(self, groupings: IntArray) -> IntArray:
        distinct = np.unique(np.sort(groupings, axis=1), axis=0)
        return distinct[np.argsort(-self._scores(distinct).sum(axis=1), kind="stable")[:_BEAM]]

    def _merged(self) -> IntArray:
        k = self._beam.shape[1]
        row, source, target = np.nonzero(np.broadcast_to(np.tri(k, k, -1), (len(self._beam), k, k)))
        return np.sort(self._moved(row, source, target, self._beam[row, source]), axis=1)[:, 1:]

    def _reassigned(self) -> IntArray:
        """Move one cluster to another group, unless that would leave its own empty."""
        groups = self._beam[:, None, :]
        holds = groups & self._bits[:, None] > 0
        has_company = (holds & (groups != self._bits[:, None])).any(axis=2, keepdims=True)
        row, cluster, target = np.nonzero(has_company & ~holds)
        return self._moved(row, holds.argmax(axis=2)[row, cluster], target, self._bits[cluster])

    def _moved(self, row: IntArray, source: IntArray, target: IntArray, clusters: IntArray) -> IntArray:
        """Return the best results of moves, each of some clusters between two groups in a row of the beam."""
        now = self._scores(self._beam)
        changed = np.array([self._beam[row, source] - clusters, self._beam[row, target] + clusters])
        scores = (
            now.sum(axis=1)[row] - now[row, source] - now[row, target] + self._scores(changed).sum(axis=0)
        )
        best = np.argsort(-scores)[: _REPEATS * _BEAM]
        results, each = self._beam[row[best]], np.arange(len(best))
        results[each, source[best]], results[each, target[best]] = changed[:, best]
        return results
