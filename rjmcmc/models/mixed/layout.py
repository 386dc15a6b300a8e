"""Where each group effect stands in the sparse precision matrix of `numerics/block_arrow.py`."""

from collections import defaultdict

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.errors import ModelError
from rjmcmc.formulas import Design
from rjmcmc.jit.function_pointers import lapack_arguments
from rjmcmc.numerics.block_arrow import Pattern

MAX_CROSSED_EFFECTS = 5000  # outside the largest grouping, if they are linked as crossed factors are
_MAX_WORK = MAX_CROSSED_EFFECTS**3 / 3  # multiplications in a factorisation
_MAX_LINKS = 3e8  # pairs of those effects that share a level of the largest grouping, with repeats
_SMALL_CORNER = 64  # which is simply dense
_HUB_DEGREE = 10  # times the root of the corner's size, from which an effect is ordered last, as in AMD
_LAPACK_GAIN = 4  # its speed on a dense matrix, over that of the envelope's loops
_NANOSECONDS_A_PRODUCT, _NANOSECONDS_A_SCATTERED_PRODUCT = 0.2, 1.0


def terms_by_grouping(design: Design) -> list[list[int]]:
    """Return the indices of each grouping's terms, that with the most effects first."""
    found = defaultdict(list)
    for index, term in enumerate(design.groups):
        found[term.grouping].append(index)
    return sorted(found.values(), key=lambda terms: -len(terms) * len(design.groups[terms[0]].levels))


class EffectLayout:
    """The effects of the largest grouping come first, term by term. Those of the others form the corner."""

    def __init__(self, design: Design, levels: list[IntArray]) -> None:
        """`levels` holds each row's level in each group term."""
        self.levels, (self.first, *others) = levels, terms_by_grouping(design)
        counts = [len(term.levels) for term in design.groups]
        size, count = len(self.first), counts[self.first[0]]
        self.places = {term: a * count + np.arange(count) for a, term in enumerate(self.first)}
        rest = [term for terms in others for term in terms]
        starts = np.cumsum([0, *(counts[term] for term in rest)])
        self.corner_size, self.size = int(starts[-1]), size * count + int(starts[-1])

        def border(columns: dict[int, IntArray]) -> IntArray:
            keys = [levels[self.first[0]] * self.corner_size + columns[term][levels[term]] for term in rest]
            return np.unique(np.concatenate([np.zeros(0, dtype=np.int64), *keys]))

        natural = {term: start + np.arange(counts[term]) for term, start in zip(rest, starts, strict=False)}
        ranks, firsts = _envelope(*np.divmod(border(natural), max(self.corner_size, 1)), self.corner_size)
        self._border_keys = border({term: ranks[natural[term]] for term in rest})
        self.places |= {term: size * count + ranks[natural[term]] for term in rest}
        blocks, border_columns = np.divmod(self._border_keys, max(self.corner_size, 1))

        lengths = np.arange(self.corner_size) - firsts + 1
        work = float(lengths @ lengths.astype(float))
        _refuse_past(work, _MAX_WORK)
        self._is_dense = self.corner_size > _SMALL_CORNER and _LAPACK_GAIN * work > self.corner_size**3 / 3
        if self._is_dense:
            firsts, lengths = np.zeros_like(firsts), np.full(self.corner_size, self.corner_size)
            work = self.corner_size**3 / 3 / _LAPACK_GAIN
        origins = np.cumsum(lengths) - lengths - firsts
        border_starts = np.searchsorted(blocks, np.arange(count + 1))
        self._pattern = Pattern(size, count, border_starts, border_columns, firsts, origins, origins[:0])
        self._border_start = size * size * count
        self._corner_start = self._border_start + size * len(border_columns)
        self.entries = self._corner_start + int(lengths.sum())
        scattered = size * np.sum(np.diff(border_starts).astype(float) ** 2) / 2
        self.cost = (
            self.entries + _NANOSECONDS_A_PRODUCT * work + _NANOSECONDS_A_SCATTERED_PRODUCT * scattered
        )

    @property
    def pattern(self) -> Pattern:
        """It holds an address, so it is made afresh in each process."""
        return (
            self._pattern._replace(lapack=lapack_arguments(self.corner_size))
            if self._is_dense
            else self._pattern
        )

    def entry(self, first: IntArray, second: IntArray) -> IntArray:
        """Return where the matrix holds the entries for pairs of effects, of one term each."""
        size, count, _, border_columns, _, origins, _ = self._pattern
        low, high = np.minimum(first, second), np.maximum(first, second)
        if high[0] < size * count:
            return (high // count * size + low // count) * count + low % count
        if low[0] < size * count:
            within = np.searchsorted(self._border_keys, low % count * self.corner_size + high - size * count)
            return self._border_start + low // count * len(border_columns) + within
        return self._corner_start + origins[high - size * count] + low - size * count

    def at_rows(self, term: int) -> IntArray:
        return self.places[term][self.levels[term]]

    def gram(self, values: list[FloatArray], weights: FloatArray) -> FloatArray:
        """Return the lower triangle of Z'WZ, for `values` the rows' multipliers of each term."""
        total = np.zeros(self.entries)
        for a in range(len(values)):
            for b in range(a + 1):
                entries = self.entry(self.at_rows(a), self.at_rows(b))
                total += np.bincount(entries, weights * values[a] * values[b], self.entries)
        return total

    def project(self, values: list[FloatArray], by_row: FloatArray) -> FloatArray:
        """Return Z' times a vector."""
        return np.sum(
            [np.bincount(self.at_rows(a), own * by_row, self.size) for a, own in enumerate(values)], axis=0
        )


def _envelope(blocks: IntArray, columns: IntArray, size: int) -> tuple[IntArray, IntArray]:
    """Order the corner by reverse Cuthill-McKee. Return each column's rank, and each row's first column."""
    if size <= _SMALL_CORNER:
        return np.arange(size), np.zeros(size, dtype=np.int64)
    from scipy import sparse
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    _refuse_past(np.sum(np.bincount(blocks).astype(float) ** 2), _MAX_LINKS)
    incidence = sparse.csr_array(
        (np.ones(len(blocks), dtype=bool), (blocks, columns)), (blocks[-1] + 1, size)
    )
    graph = (incidence.T @ incidence).tocsr()
    is_hub = np.diff(graph.indptr) > min(_HUB_DEGREE * np.sqrt(size), size / 2)
    order = np.flatnonzero(~is_hub)
    if len(order):
        order = order[reverse_cuthill_mckee(graph[order][:, order], symmetric_mode=True)]
    ranks = np.argsort(np.append(order, np.flatnonzero(is_hub)))
    firsts = np.empty(size, dtype=np.int64)
    firsts[ranks] = np.minimum.reduceat(ranks[graph.indices], graph.indptr[:-1])
    return ranks, firsts


def _refuse_past(work: float, limit: float) -> None:
    if work > limit:
        raise ModelError(
            f"Beside the largest grouping, crossed ones pass the limit of {MAX_CROSSED_EFFECTS:,} effects. "
            "Drop a grouping or a varying slope, or fit fewer levels."
        )
