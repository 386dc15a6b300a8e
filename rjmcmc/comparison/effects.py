"""The rows of `effects`: means at each value of a column, contrasts between them, and the leading columns."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.comparison.effect_grid import is_factor, predictor_columns, typical_values
from rjmcmc.comparison.marginal_means import Cells, WeightedRows, marginal_means, require_separate_rows
from rjmcmc.comparison.model_average import Estimate, ModelAverage
from rjmcmc.criteria.residuals import binned
from rjmcmc.errors import InputError
from rjmcmc.models.space import NO_MOMENTS, ModelSpace
from rjmcmc.records import Dataset, Draws, Note
from rjmcmc.rows import Row, as_rows, plain
from rjmcmc.words import listed, quote

MOST_CELLS = 2000
_MOST_PAIRED = 12  # values, past which each is compared with the first alone
_ROUNDING = 1e-12  # of two means, within which they are the same
_KEYS = ("mean", "sd", "lower", "upper", "contrast", "probability_positive")
_ROWS_RANKED, _DRAWS_RANKED, _COLUMNS_RANKED = 100, 40, 12
_RANKED_AT = (0.1, 0.3, 0.5, 0.7, 0.9)
_BINS = 5


@dataclass(frozen=True)
class EffectGrid:
    """The values of one column, at each value of a second if there is one."""

    space: ModelSpace
    of: str
    values: FloatArray
    by: str | None
    by_values: FloatArray

    def __post_init__(self) -> None:
        if (count := len(self.values) * self.series) > MOST_CELLS:
            raise InputError(
                f"That would take {count:,} means, and the most is {MOST_CELLS:,}. Name fewer with --at."
            )

    @cached_property
    def outcomes(self) -> dict[str, float]:
        return self.space.ordinal_levels

    @property
    def series(self) -> int:
        """How often the values are run through: for each of the second column's, and each ordinal level."""
        return len(self.by_values) * max(1, len(self.outcomes))

    @property
    def keys(self) -> list[str]:
        """The columns that tell one series from another."""
        return [*([] if self.by is None else [self.by]), *([self.space.response] if self.outcomes else [])]

    @cached_property
    def cells(self) -> Cells:
        count = len(self.values) * self.series
        values = {self.of: np.tile(self.values, self.series)}
        if self.by is not None:
            values[self.by] = np.repeat(self.by_values, count // len(self.by_values))
        outcomes = np.tile(np.repeat(list(self.outcomes.values()), len(self.values)), len(self.by_values))
        return Cells(self.space, values, outcomes if self.outcomes else None)

    def shown(self, name: str) -> list[Any]:
        """Return a column's value in each cell, as the user wrote it."""
        if name == self.space.response:
            return [label for label in self.outcomes for _ in self.values] * len(self.by_values)
        return plain(_shown(self.space.data, name, self.cells.values[name]))


def key_of(column: str) -> str:
    """Return the key of a column's values, which no estimate's may share."""
    return f"{column} (data)" if column.removesuffix("_mcse") in _KEYS else column


def cell_draws(grid: EffectGrid, average: ModelAverage, threads: Executor) -> list[FloatArray]:
    """Return the (cell, draw) means under each set of draws."""
    for draws in average.draws:
        require_separate_rows(grid.space, draws)
    cells = grid.cells
    every, is_curve = cells.distinct_rows(), grid.series == 1 and not is_factor(grid.space, grid.of)
    return list(threads.map(lambda draws: marginal_means(cells, draws, every, is_curve), average.draws))


@np.errstate(all="ignore")
def mean_rows(
    grid: EffectGrid, average: ModelAverage, means: Sequence[FloatArray], level: float
) -> list[Row]:
    labels = {key_of(name): grid.shown(name) for name in (*grid.keys, grid.of)}
    return _rows(labels, average.summary(means, level))


@np.errstate(all="ignore")
def contrast_rows(
    grid: EffectGrid, average: ModelAverage, means: Sequence[FloatArray], level: float
) -> list[Row]:
    """Compare the values in pairs, within each series."""
    count = len(grid.values)
    if count < 2:
        raise InputError(f"A contrast needs two values of {quote(grid.of)}. Give them with --at.")
    pairs = (
        list(combinations(range(count), 2)) if count <= _MOST_PAIRED else [(0, j) for j in range(1, count)]
    )
    first, second = np.concatenate([np.array(pairs) + count * j for j in range(grid.series)]).T
    differences = [own[second] - own[first] for own in means]
    for own, difference in zip(means, differences, strict=True):
        # In a model without the column, rounding must not give the difference a sign.
        difference[np.abs(difference) < _ROUNDING * np.abs(own[first])] = 0.0
    estimates = average.summary(differences, level)
    estimates["probability_positive"] = average.estimate([np.heaviside(own, 0) for own in differences])
    labels: dict[str, list[Any]] = {}
    for name in grid.keys:
        shown = grid.shown(name)
        labels[key_of(name)] = [shown[cell] for cell in first]
    names = [value_text(value) for value in grid.shown(grid.of)]
    names = [f"({name})" if name.startswith("-") else name for name in names]
    labels["contrast"] = [f"{names[b]} - {names[a]}" for a, b in zip(first, second, strict=True)]
    return _rows(labels, estimates)


def value_text(value: Any) -> str:
    return value if isinstance(value, str) else f"{value:.10g}"


def _rows(labels: dict[str, list[Any]], estimates: dict[str, Estimate]) -> list[Row]:
    columns: dict[str, Any] = dict(labels)
    for key, (values, errors) in estimates.items():
        columns |= {key: values, f"{key}_mcse": errors}
    return as_rows(columns)


def _shown(data: Dataset, name: str, values: FloatArray) -> Any:
    return replace(data, columns={name: values}).shown(name)


def effect_notes(grid: EffectGrid, rows: Sequence[Row]) -> Iterator[Note]:
    space, fitted = grid.space, grid.space.data.columns[grid.of]
    if any(row["mean"] is None for row in rows):
        yield Note(None, f"A mean is blank, because {NO_MOMENTS}.", code="prediction")
    if grid.values.min() < fitted.min() or grid.values.max() > fitted.max():
        text = f"Some values of {grid.of} are outside its fitted range: that is extrapolation."
        yield Note(None, text, code="extrapolation")
    if grid.by is not None and is_factor(space, grid.of) and is_factor(space, grid.by):
        seen = set(zip(fitted.tolist(), space.data.columns[grid.by].tolist(), strict=True))
        values = grid.cells.values
        cells = zip(values[grid.of], values[grid.by], grid.shown(grid.of), grid.shown(grid.by), strict=True)
        if unseen := [
            f"{value_text(a)} with {value_text(b)}" for *pair, a, b in cells if tuple(pair) not in seen
        ]:
            pairs = listed(list(dict.fromkeys(unseen)))
            text = f"No row has {pairs}, so only the model and its priors speak for those means."
            yield Note(None, text, code="extrapolation")


@np.errstate(all="ignore")
def leading_columns(space: ModelSpace, draws: Draws, most: int) -> list[str]:
    """Return the predictors that move the mean the most over their usual values, judged roughly."""
    few = draws.spaced(_DRAWS_RANKED)
    rows = np.unique(np.linspace(0, len(space.data) - 1, _ROWS_RANKED).round().astype(int))
    over, spreads = WeightedRows(rows, np.full(len(rows), 1 / len(rows))), {}
    for name in nearest_columns(space, few, _COLUMNS_RANKED):
        means = Cells(space, {name: typical_values(space, name, _RANKED_AT)}).means(few, over)
        spreads[name] = np.nan_to_num(np.nanstd(means.mean(axis=1))) if np.isfinite(means).all() else 0.0
    return sorted(spreads, key=lambda name: -spreads[name])[:most]


@np.errstate(all="ignore")
def nearest_columns(space: ModelSpace, draws: Draws, most: int) -> list[str]:
    """Return all the predictors or, if there are too many, those most closely tied to the fitted mean."""
    names = predictor_columns(space)
    if len(names) <= most:
        return names
    fitted = np.nan_to_num(space.predictive(draws.take(slice(1)), space.data).mean.mean(axis=1))
    fitted -= fitted.mean()

    def explained(name: str) -> float:
        bins = binned(space.data.columns[name], None if name in space.data.levels else _BINS)
        return float(np.sum(np.bincount(bins, fitted) ** 2 / np.maximum(np.bincount(bins), 1)))

    chosen = set(sorted(names, key=explained, reverse=True)[:most])
    return [name for name in names if name in chosen]
