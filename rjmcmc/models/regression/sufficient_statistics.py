"""A regression's data as its likelihood reads them, and fewer rows that give it the same values."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.models.families.family import OTHER_END
from rjmcmc.models.regression.predictors import LinearPredictors
from rjmcmc.numerics.special import HALF_LOG_2PI

_MEAN, _SIGMA = 0, 1
_WORTH_REDUCING = 4  # rows in a group, for each that would stand for them
_WORTH_MERGING = 1.5  # rows for each that is distinct
_ABREAST, _WORTH_PADDING = 32, 6  # rows in the widest vectorised loop; rows left over
_LARGEST_LABEL = 2**60  # safely within an int64


class Column(NamedTuple):
    slot: int  # which of the family's varying parameters it adds to
    coefficient: int
    rows: IntArray  # where it is not 0
    values: FloatArray


class Rows(NamedTuple):
    """The log-likelihood sums the rows' log densities and `constant + linear_term @ coefficients`."""

    y: FloatArray  # as the family prepares it
    offsets: FloatArray  # (slot, row)
    columns: list[Column]
    constant: float
    linear_term: FloatArray
    counts: FloatArray | None = None  # how many times each row's log density is taken, if not once

    def take(self, chosen: IntArray) -> "Rows":
        """Keep some rows, in the order given. The constant stays, and none may be merged yet."""
        place = np.full(len(self.y), -1)
        place[chosen] = np.arange(len(chosen))
        columns = []
        for column in self.columns:
            rows = place[column.rows]
            order = np.argsort(rows)[np.sum(rows < 0) :]
            columns.append(column._replace(rows=rows[order], values=column.values[order]))
        return self._replace(y=self.y[chosen], offsets=self.offsets[:, chosen], columns=columns)


def rows_of(structure: LinearPredictors, counted: BoolArray | None = None) -> Rows:
    """Lay out the rows that count, sorted so that each column's values lie in a few runs, which vectorise."""
    data, family = structure.data, structure.family
    y, constants, known = structure.observations()
    known |= {name: predictor.design.offset(data) for name, predictor in structure.predictors.items()}
    offsets = [known.get(name, np.zeros(len(y))) for name in family.per_row]
    columns = list(_columns(structure))
    order = np.argsort(_patterns(columns, len(y)), kind="stable")
    order = order if counted is None else order[counted[order]]
    constant, linear_term = float(constants[order].sum()), np.zeros(structure.count)
    return Rows(y, np.array(offsets), columns, constant, linear_term).take(order)


def row_order(structure: LinearPredictors) -> IntArray:
    """Return the order in which `rows_of` puts all the rows."""
    return np.argsort(_patterns(list(_columns(structure)), len(structure.data)), kind="stable")


def merged(rows: Rows) -> Rows:
    """Count like rows instead of repeating them, if that is worth it."""
    groups = np.zeros(len(rows.y), dtype=np.int64)
    everywhere = [(np.arange(len(rows.y)), values) for values in (rows.y, *rows.offsets)]
    for at, values in (*everywhere, *((column.rows, column.values) for column in rows.columns)):
        distinct, labels = np.unique(values, return_inverse=True)
        if _WORTH_MERGING * len(distinct) > len(rows.y):
            return rows
        if len(at):
            groups = _refined(groups, at, labels + 1)
    _, firsts, counts = np.unique(groups, return_index=True, return_counts=True)
    if _WORTH_MERGING * len(firsts) > len(rows.y):
        return rows
    return rows.take(np.sort(firsts))._replace(counts=counts[np.argsort(firsts)].astype(float))


def padded(rows: Rows) -> Rows:
    """Share the last row's count among copies of it, so that the compiled loop leaves no rows over.

    It takes many rows abreast, and each one that is left over costs several times as much.
    """
    n, extra = len(rows.y), -len(rows.y) % _ABREAST
    if n % _ABREAST < _WORTH_PADDING:
        return rows
    places, copies = np.minimum(np.arange(n + extra), n - 1), np.arange(n, n + extra)
    counts = (np.ones(n) if rows.counts is None else rows.counts)[places]
    counts[n - 1 :] /= 1 + extra
    columns = [
        own._replace(rows=np.append(own.rows, copies), values=np.append(own.values, own.values[[-1] * extra]))
        if n - 1 in own.rows[-1:]
        else own
        for own in rows.columns
    ]
    return rows._replace(y=rows.y[places], offsets=rows.offsets[:, places], columns=columns, counts=counts)


def qr_reduced(rows: Rows) -> Rows:
    """Replace each large group of normal rows that share their columns and their sigma by a few.

    With [X y] = QR, the rows of R have the same residual sum of squares at any coefficients. The logs of
    the sigmas of the rows that go are linear in the coefficients, and join the linear term.
    """
    groups = _patterns(rows.columns, len(rows.y))
    for column in (column for column in rows.columns if column.slot == _SIGMA):
        if np.ptp(column.values if len(column.values) else 0):
            groups = _refined(groups, column.rows, np.unique(column.values, return_inverse=True)[1] + 1)
    groups = np.unique(groups, return_inverse=True)[1]
    order = np.argsort(groups, kind="stable")
    rows = rows.take(order)
    y, offsets, linear_term, constant = (
        rows.y.copy(),
        rows.offsets.copy(),
        rows.linear_term.copy(),
        rows.constant,
    )
    is_kept = np.ones(len(y), dtype=bool)
    for own, parts in _large_groups(groups[order], rows.columns):
        vectors = [column.values[span] for column, span in parts if column.slot == _MEAN] + [y[own]]
        y[own] -= offsets[_MEAN, own]
        weighted = np.transpose(vectors * np.exp(-offsets[_SIGMA, own]))
        triangle = np.asarray(np.linalg.qr(weighted, mode="r"))
        for vector, values in zip(vectors, triangle.T, strict=True):
            vector[: len(values)] = values
        gone = len(y[own]) - len(triangle)
        for column, span in parts:
            if column.slot == _SIGMA:
                linear_term[column.coefficient] -= gone * column.values[span.start]
        constant -= offsets[_SIGMA, own].sum() + gone * HALF_LOG_2PI
        offsets[:, own], is_kept[own.stop - gone : own.stop] = 0.0, False
    return Rows(y, offsets, rows.columns, constant, linear_term).take(np.flatnonzero(is_kept))


def _large_groups(
    groups: IntArray, columns: list[Column]
) -> Iterator[tuple[slice, list[tuple[Column, slice]]]]:
    """Yield the rows of each group that is worth reducing, and its stretch of each column that it uses."""
    sizes = np.bincount(groups)
    # A column fills a group or misses it whole.
    firsts = [np.unique(groups[column.rows], return_index=True) for column in columns]
    uses = np.bincount(
        np.concatenate([np.zeros(0, dtype=int), *(used for used, _ in firsts)]), minlength=len(sizes)
    )
    is_large, parts = sizes > _WORTH_REDUCING * (uses + 1), defaultdict(list)
    for column, (used, starts) in zip(columns, firsts, strict=True):
        for g, start in zip(used[is_large[used]], starts[is_large[used]], strict=True):
            parts[g].append((column, slice(start, start + sizes[g])))
    ends = np.cumsum(sizes)
    for g in np.flatnonzero(is_large):
        yield slice(ends[g] - sizes[g], ends[g]), parts[g]


def _columns(structure: LinearPredictors) -> Iterator[Column]:
    data = structure.data
    for slot, name in enumerate(structure.family.per_row):
        if name in structure.predictors:
            predictor = structure.predictors[name]
            for j, column in enumerate(predictor.design.matrix(data).T, start=predictor.place.start):
                yield Column(slot, j, np.flatnonzero(column), column[column != 0])
            groups = zip(predictor.effects, predictor.design.group_values(data), strict=True)
            for effect, (level, value) in groups:
                members = np.split(np.argsort(level, kind="stable"), np.cumsum(np.bincount(level))[:-1])
                for j, rows in enumerate(members, start=effect.place.start):
                    yield Column(slot, j, rows, value[rows])
        elif name not in (*structure.family.auxiliary, OTHER_END):
            yield Column(slot, structure.blocks[name].place.start, np.arange(len(data)), np.ones(len(data)))


def _patterns(columns: list[Column], n: int) -> IntArray:
    """Number the rows by the columns that they use, giving the largest sparse columns the first say."""
    groups = np.zeros(n, dtype=np.int64)
    for column in sorted(columns, key=lambda column: -len(column.rows)):
        if 0 < len(column.rows) < n:
            groups = _refined(groups, column.rows, 1)
    return groups


def _refined(groups: IntArray, rows: IntArray, labels: IntArray | int) -> IntArray:
    """Split the groups by labels, from 1 up, on some rows."""
    kinds = int(np.max(labels)) + 1
    if int(groups.max()) * kinds > _LARGEST_LABEL:
        groups = np.unique(groups, return_inverse=True)[1]
    groups = groups * kinds
    groups[rows] += labels
    return groups
