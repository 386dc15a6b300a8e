"""The response's mean with some columns set to given values, averaged over the rows of the others.

This is standardisation, or the g-formula (Robins 1986). A cell is one setting of those columns.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.models.abilities import code_of
from rjmcmc.models.predictive import mean_or_centre
from rjmcmc.models.space import ModelSpace, NotApplicable, chance_of, rows_in_a_block
from rjmcmc.records import Draws

_COLUMNS_A_DRAW = 16  # that a block may copy, to each draw that it could hold
_FIRST_ROWS, _FIRST_DRAWS, _GROWTH = (
    200,
    24,
    4,
)  # of the rows that stand for all, and of the draws that weigh them
_CELLS_FITTED, _CELLS_TESTED, _DRAWS_TESTED = 4, 8, 12
_TOLERANCE = 0.005  # posterior sds; the Monte Carlo error of 4,000 draws is 0.016
_WORTHWHILE = 0.5  # of the cost of using every row
_RIDGE, _ROUNDING = 1e-13, 1e-12
_SAME_OUTPUT = 1e-6  # relative


class WeightedRows(NamedTuple):
    rows: IntArray
    weights: FloatArray  # which sum to 1


@dataclass(frozen=True)
class Cells:
    space: ModelSpace
    values: Mapping[str, FloatArray]  # of each column that is set, in each cell
    outcomes: FloatArray | None = None  # in each cell, an ordinal level whose probability replaces the mean

    def __len__(self) -> int:
        return len(next(iter(self.values.values())))

    def spaced(self, count: int) -> "Cells":
        cells = np.unique(np.linspace(0, len(self) - 1, count).round().astype(int))
        values = {name: own[cells] for name, own in self.values.items()}
        return Cells(self.space, values, None if self.outcomes is None else self.outcomes[cells])

    def distinct_rows(self) -> WeightedRows:
        """Return one row for each combination of the columns that are not set."""
        data = self.space.data
        others = [name for name in self.space.covariates if name not in self.values]
        table = np.column_stack(
            [np.zeros(len(data)), *(data.columns[name].reshape(len(data), -1) for name in others)]
        )
        _, first, counts = np.unique(table, axis=0, return_index=True, return_counts=True)
        return WeightedRows(first, counts / counts.sum())

    def means(self, draws: Draws, over: WeightedRows) -> FloatArray:
        """Return the (cell, draw) averages over some rows."""
        total = np.zeros((len(self), draws.model.size))
        for cell, place, means in self._blocks(draws, over.rows):
            for own in np.unique(cell):
                run = slice(*np.searchsorted(cell, [own, own + 1]))
                total[own] += over.weights[place[run]] @ means[run]
        return total

    def row_means(self, draws: Draws, rows: IntArray) -> FloatArray:
        """Return the (cell, row, draw) means."""
        return np.concatenate([means for *_, means in self._blocks(draws, rows)]).reshape(
            len(self), len(rows), -1
        )

    def _blocks(self, draws: Draws, rows: IntArray) -> Iterator[tuple[IntArray, IntArray, FloatArray]]:
        """Yield pairs of a cell and a place among `rows`, cell by cell, with their (pair, draw) means."""
        space, pairs = self.space, len(self) * len(rows)
        step = rows_in_a_block(max(draws.model.size, len(space.data.columns) // _COLUMNS_A_DRAW))
        for start in range(0, pairs, step):
            cell, place = np.divmod(np.arange(start, min(start + step, pairs)), len(rows))
            data = space.data.take(rows[place])
            columns = data.columns | {name: values[cell] for name, values in self.values.items()}
            trials: FloatArray | float = 1.0
            if space.trials:  # which may be a predictor too, so each row keeps its own
                columns[space.trials] = np.maximum(columns[space.trials], 1)
                trials = columns[space.trials][:, None]
            data = replace(data, columns=columns, span=slice(None))
            predictive = space.predictive(code_of(space).at(draws, data), data)
            if self.outcomes is None:
                yield cell, place, mean_or_centre(predictive) / trials
            else:
                yield cell, place, chance_of(predictive, self.outcomes[cell])


@np.errstate(all="ignore")  # a mean that overflows, or does not exist, is left blank
def marginal_means(cells: Cells, draws: Draws, every: WeightedRows, is_curve: bool = False) -> FloatArray:
    """Return the (cell, draw) averages over all the rows.

    Where there are many, a few stand for them, if that gives the same averages under draws that had no part
    in choosing their weights. Cells that lie along one curve need not all be tested.
    """
    rows, fitted = _FIRST_ROWS, _FIRST_DRAWS
    count, total = len(every.rows), draws.model.size
    tested = draws.spaced(_DRAWS_TESTED, phase=0.0)
    exact, tried = None, cells.spaced(_CELLS_TESTED) if is_curve else cells
    while rows / count + fitted / total < _WORTHWHILE:
        exact = tried.means(tested, every) if exact is None else exact
        if not np.isfinite(exact).all():
            break
        few = _representative_rows(cells, draws.spaced(fitted), every, rows)
        if _agree(tried.means(tested, few), exact):
            return cells.means(draws, few)
        rows, fitted = _GROWTH * rows, _GROWTH * fitted
    return cells.means(draws, every)


def _representative_rows(cells: Cells, draws: Draws, every: WeightedRows, count: int) -> WeightedRows:
    """Sample rows, and move their weights as little as gives the true averages (Deville and Särndal 1992)."""
    cells = cells.spaced(_CELLS_FITTED)
    places = np.searchsorted(np.cumsum(every.weights), (np.arange(count) + 0.5) / count)
    rows, repeats = np.unique(every.rows[places], return_counts=True)
    gaps = cells.row_means(draws, rows) - cells.means(draws, every)[:, None, :]
    gaps = gaps.transpose(0, 2, 1).reshape(-1, len(rows))
    weights, gram = repeats / count, gaps @ gaps.T
    if 0 < (size := np.trace(gram)) < np.inf:
        weights -= np.linalg.solve(gram + _RIDGE * size * np.eye(len(gram)), gaps @ weights) @ gaps
    return WeightedRows(rows, weights / weights.sum())


def _agree(found: FloatArray, exact: FloatArray) -> bool:
    """Compare the cells and their differences, which the data may fix far more closely."""
    rounding = _ROUNDING * np.abs(exact).max()
    found, exact = (np.concatenate([each, np.diff(each, axis=0)]) for each in (found, exact))
    error = np.sqrt(np.mean((found - exact) ** 2, axis=1))
    return bool(np.all(error <= _TOLERANCE * exact.std(axis=1) + rounding))


def require_separate_rows(space: ModelSpace, draws: Draws) -> None:
    """Refuse a user's function that ties rows together, as a running sum does."""
    if not draws.outputs:
        return
    few, rows = draws.spaced(_DRAWS_TESTED), np.arange(len(space.data))[::-2]
    fitted = space.predictive(few, space.data.take(rows)).mean
    alone = replace(space.data.take(rows), span=slice(None))
    again = space.predictive(code_of(space).at(few, alone), alone).mean
    slack = _SAME_OUTPUT * np.abs(fitted[np.isfinite(fitted)]).max(initial=0)
    if not np.allclose(again, fitted, rtol=0, atol=slack, equal_nan=True):
        raise NotApplicable(
            "This model's prediction for a row depends on the other rows, so a column cannot be set to one "
            "value in all of them. Use `rjmcmc predict` on whole tables."
        )
