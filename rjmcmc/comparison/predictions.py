"""The columns of a prediction at new rows, and the notes on them."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.comparison.model_average import Batches, Estimate, ModelAverage, batched
from rjmcmc.comparison.predictive_quantiles import Moments, joined_moments, moments_of, predictive_quantiles
from rjmcmc.models.data import every_row
from rjmcmc.models.space import NO_MOMENTS, ModelSpace, blocks
from rjmcmc.numerics.distributions import in_bulk
from rjmcmc.records import Dataset, Note
from rjmcmc.words import named_rows

_MOST_NAMED = 5  # columns that are extrapolated
_ROWS_IN_A_TASK, _SKETCHED_DRAWS = 1500, 40
_MANY_VALUES, _PILOT_ROWS = 4_000_000, 12  # the first of rows times draws


def rows_to_predict(space: ModelSpace, data: Any) -> tuple[IntArray, dict[str, Any], Dataset]:
    """Return the number of every row given, the inputs to show for each, and the rows that are complete."""
    fitted = space.data
    names = [name for name in space.covariates if fitted.columns[name].ndim == 1]
    if data is None and (usual := space.default_rows()) is not None:
        data = {name: fitted.written(name, values) for name, values in usual.items()}
    if data is None:
        distinct = fitted.take(distinct_rows(fitted))
        return distinct.rows, {name: distinct.shown(name) for name in names}, fitted
    table, new = space.new_rows(data)
    given = every_row(table, filter(table.has, names), new.levels, fitted)
    numbers = np.union1d(table.row_numbers, table.blank_rows).astype(np.int64)
    shown = {}
    for name in names:
        source = given if name in given.columns else new  # the trials of cbind() are worked out
        by_number = dict(zip(source.rows.tolist(), source.shown(name), strict=True))
        shown[name] = [by_number.get(number) for number in numbers.tolist()]
    return numbers, shown, new


def distinct_rows(data: Dataset) -> IntArray:
    """Return one place for each row of the table, which its weight may have repeated."""
    return np.unique(data.rows, return_index=True)[1]


def estimates(
    estimate: Callable[..., dict[str, Estimate]],
    space: ModelSpace,
    average: ModelAverage,
    new: Dataset,
    level: float,
    threads: Executor,
) -> dict[str, Estimate]:
    """Apply one of the `_estimates` functions to each distinct row."""
    new = new.take(distinct_rows(new))
    is_bulk = len(new) * sum(draws.model.size for draws in average.draws) >= _MANY_VALUES
    is_thinned = is_bulk and len(average.draws) > 1 and not space.gives_densities
    # A model of little weight may matter at a few rows, as a high degree does at the ends. They go together.
    order = (
        np.argsort(_draws_needed(space, average, new), kind="stable") if is_thinned else np.arange(len(new))
    )

    def of_piece(places: IntArray) -> dict[str, Estimate]:
        rows = new.take(places)
        with in_bulk(is_bulk):
            return estimate(space, _economical(space, average, rows) if is_thinned else average, rows, level)

    found = _joined(list(threads.map(of_piece, np.array_split(order, 1 + len(new) // _ROWS_IN_A_TASK))))
    back = np.argsort(order)
    return {key: (values[back], errors[back]) for key, (values, errors) in found.items()}


@np.errstate(all="ignore")
def _draws_needed(space: ModelSpace, average: ModelAverage, new: Dataset) -> FloatArray:
    """Return roughly how many whole sets of draws each row needs."""
    few = replace(average, draws=[draws.spaced(_SKETCHED_DRAWS) for draws in average.draws])
    means = ([part.mean for part in few.predictive(space, block)] for block in _blocks(few, new))
    return np.concatenate([few.shares(each).sum(axis=0) for each in means])


def _economical(space: ModelSpace, average: ModelAverage, new: Dataset) -> ModelAverage:
    """Thin the draws of models that matter little even where a column is at its extremes."""
    covariates = set(space.covariates)
    columns = [own for name, own in new.columns.items() if name in covariates and own.ndim == 1]
    ends = [end for own in columns for end in (own.argmin(), own.argmax())]
    rows = np.unique(np.linspace(0, len(new) - 1, _PILOT_ROWS).astype(int).tolist() + ends)
    return average.thinned([part.mean for part in average.predictive(space, new.take(rows))])


def reasons_for_blanks(
    columns: dict[str, FloatArray], numbers: IntArray, predicted: BoolArray, level: float
) -> Iterator[str]:
    blank = {key: predicted & ~np.isfinite(values) for key, values in columns.items()}
    if not predicted.all():
        rows = named_rows(numbers[~predicted])
        yield f"{np.sum(~predicted):,} of the new rows have an empty cell, so no prediction: {rows}."
    if any(blank[key].any() for key in ("mean", "mean_sd", "sd") if key in blank):
        yield f"A mean or sd is blank, because {NO_MOMENTS}."
    for key in ("lower", "upper"):
        if key in blank and blank[key].any():
            yield (
                f"{key} is blank at {named_rows(numbers[blank[key]])}, because it has no finite value: "
                f"over {50 * (1 - level):.3g}% of the prediction lies past every number, as when 1/y falls "
                "below 0 or a curve overflows. A smaller --level may have one."
            )
    if "density" in blank and blank["density"].any():
        yield f"The density is blank at {named_rows(numbers[blank['density']])}, where it is not finite."
    for key in columns:
        if f"{key}_mcse" in blank and (lone := blank[f"{key}_mcse"] & ~blank[key]).any():
            yield f"{key} has no Monte Carlo error at {named_rows(numbers[lone])}: its draws are too wild."


def observation_estimates(
    space: ModelSpace, average: ModelAverage, rows: Dataset, level: float
) -> dict[str, Estimate]:
    with np.errstate(all="ignore"):  # far outside the data a curve may overflow, and is then left blank
        pieces = [_from_every_draw(space, average, block, level) for block in _blocks(average, rows)]
        moments, chances = joined_moments([own for own, _ in pieces]), _joined([own for _, own in pieces])
        found = {
            "mean": average.joined([each.mean for each in moments]),
            "sd": average.spread([each.squares for each in moments]),
        }
        found = _of_the_mean(found | {key: chances.pop(key) for key in ("lower", "upper")})
        found["sd"] = average.spread([each.squares.plus(each.variance) for each in moments])
        tails = (1 - level) / 2, (1 + level) / 2
        found["lower"], found["upper"] = predictive_quantiles(space, average, rows, moments, tails)
        return found | chances


def _from_every_draw(
    space: ModelSpace, average: ModelAverage, rows: Dataset, level: float
) -> tuple[list[Moments], dict[str, Estimate]]:
    """Return the moments; and the mean's interval, with the probability of any ordinal level."""
    parts, every = average.predictive(space, rows), np.arange(len(rows))
    found, less = average.interval([part.mean for part in parts], level), None
    for label, score in space.ordinal_levels.items():
        at_most = [batched(part.cdf(np.full(len(rows), score), every)) for part in parts]
        chances = at_most if less is None else list(map(Batches.minus, at_most, less))
        found[f"probability[{label}]"], less = average.joined(chances), at_most
    return moments_of(average, parts), found


def mean_estimates(
    space: ModelSpace, average: ModelAverage, rows: Dataset, level: float
) -> dict[str, Estimate]:
    with np.errstate(all="ignore"):
        means = ([part.mean for part in average.predictive(space, block)] for block in _blocks(average, rows))
        return _of_the_mean(_joined([average.summary(each, level) for each in means]))


def _blocks(average: ModelAverage, rows: Dataset) -> Iterator[Dataset]:
    return blocks(rows, max(draws.model.size for draws in average.draws))


def _joined(parts: list[dict[str, Estimate]]) -> dict[str, Estimate]:
    return {
        key: (
            np.concatenate([part[key][0] for part in parts]),
            np.concatenate([part[key][1] for part in parts]),
        )
        for key in parts[0]
    }


def _of_the_mean(summary: dict[str, Estimate]) -> dict[str, Estimate]:
    return {key if key == "mean" else f"mean_{key}": estimate for key, estimate in summary.items()}


def density_estimates(
    space: ModelSpace, average: ModelAverage, rows: Dataset, level: float
) -> dict[str, Estimate]:
    densities = ([space.density(draws, block) for draws in average.draws] for block in _blocks(average, rows))
    return _joined([{"density": average.estimate(own)} | average.interval(own, level) for own in densities])


def new_data_notes(space: ModelSpace, new: Dataset) -> list[Note]:
    if new is space.data:
        return []
    notes = [Note(None, text, code="data") for text in new.notes]
    if space.gives_densities:
        return notes
    texts = []
    for name in dict.fromkeys(space.covariates):
        if name in new.levels or name == space.trials or new.columns[name].ndim > 1:
            continue
        fitted, values = space.data.columns[name], new.columns[name]
        if len(outside := new.rows[(values < fitted.min()) | (values > fitted.max())]):
            texts.append(
                f"{name} is outside its fitted range at {named_rows(outside)}: that is extrapolation."
            )
    if len(texts) > _MOST_NAMED + 1:
        texts[_MOST_NAMED:] = [f"{len(texts) - _MOST_NAMED:,} more columns are outside their fitted ranges."]
    return notes + [Note(None, text, code="extrapolation") for text in texts]


def as_columns(found: dict[str, Estimate], places: BoolArray) -> dict[str, FloatArray]:
    """Put estimates in their places among all the rows, with NaN in the others."""
    columns = {}
    for key, estimate in found.items():
        for suffix, values in zip(("", "_mcse"), estimate, strict=True):
            columns[key + suffix] = np.full(len(places), np.nan)
            columns[key + suffix][places] = values
    return columns
