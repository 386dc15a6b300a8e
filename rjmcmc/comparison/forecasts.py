"""The rows, scores and notes of forecasts that were combined by `ensemble`."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.criteria.ensemble import FEWEST_ROWS, LEAST_WEIGHT, Ensemble, Forecast, raw_crps
from rjmcmc.errors import InputError
from rjmcmc.records import Note
from rjmcmc.rows import Row
from rjmcmc.tables import Table
from rjmcmc.words import counted, named_rows

_ROWS_PER_MEMBER = 10  # each member costs three parameters
_TAIL = 1e-4  # the probability that a curve leaves out at each end


class Cases(NamedTuple):
    """The rows of a table, with NaN for an empty cell."""

    rows: IntArray
    observed: FloatArray
    forecasts: FloatArray  # (row, member), uncorrected

    def take(self, chosen: BoolArray) -> "Cases":
        return Cases(self.rows[chosen], self.observed[chosen], self.forecasts[chosen])


def distinct_columns(table: Table, names: list[str]) -> list[str]:
    own = [table.resolve(name) for name in names]
    for name in own:
        if own.count(name) > 1:
            raise InputError(f"Column {name!r} is used twice. The observed and each member need their own.")
    return own


def cases_in(table: Table, observed: str | None, members: list[str]) -> Cases:
    values = np.full(len(table.row_numbers), np.nan) if observed is None else table.numbers(observed)
    return Cases(table.row_numbers, values, np.column_stack([table.numbers(name) for name in members]))


def complete_cases(cases: Cases, names: list[str]) -> Cases:
    """Keep the rows with every cell filled, so that all members are judged on the same ones."""
    empty = np.isnan(np.column_stack([cases.observed, cases.forecasts]))
    if not empty.any():
        return cases
    used = cases.take(empty.sum(axis=1) == 0)
    if len(used.rows) < FEWEST_ROWS:
        worst = empty.sum(axis=0).argmax()
        raise InputError(
            f"Training needs at least {FEWEST_ROWS} complete rows, but has {len(used.rows)}: "
            f"{names[worst]!r} is empty in {empty[:, worst].sum():,} of {len(empty):,}. "
            f"Fill it in{', or leave it out' if worst else ''}."
        )
    return used


def forecast_columns(forecast: Forecast, cases: Cases, level: float) -> dict[str, Any]:
    return {
        "row": cases.rows,
        "mean": forecast.mean,
        "sd": forecast.sd,
        "lower": forecast.quantile((1 - level) / 2),
        "median": forecast.quantile(0.5),
        "upper": forecast.quantile((1 + level) / 2),
        "observed": cases.observed,
        "pit": forecast.cdf(cases.observed),
        "log_density": forecast.log_density(cases.observed),
        "crps": forecast.crps(cases.observed),
    }


def mean_scores(columns: dict[str, Any], cases: Cases) -> Row:
    """Score the rows that have both a forecast and an observation."""
    y, f = cases.observed, cases.forecasts
    scored = ~np.isnan(columns["crps"])
    count = int(scored.sum())
    averaged = {
        "crps": columns["crps"],
        "coverage": (columns["lower"] <= y) & (y <= columns["upper"]),
        "width": columns["upper"] - columns["lower"],
        "raw_crps": raw_crps(y, f),
        "raw_coverage": (np.fmin.reduce(f, axis=1) <= y) & (y <= np.fmax.reduce(f, axis=1)),
    }
    return {
        "observations": count,
        **{key: float(values[scored].mean()) if count else None for key, values in averaged.items()},
        "log_likelihood": float(columns["log_density"][scored].sum()) if count else None,
    }


def training_notes(fit: Ensemble, used: Cases, names: list[str], dropped: int) -> Iterator[Note]:
    if dropped:
        yield Note(
            None, f"{counted(dropped, 'row')} with an empty cell left out of training.", code="dropped_rows"
        )
    if len(used.rows) < _ROWS_PER_MEMBER * len(names):
        few = f"{len(used.rows):,} rows are few for {counted(len(names), 'member')}"
        yield Note(
            None, f"{few}: the weights are rough, and the intervals may be too narrow.", code="unreliable"
        )
    if not fit.converged:
        yield Note(
            None,
            "The weights were still moving when EM stopped, so they may not be the best.",
            code="not_converged",
        )
    for k, name in enumerate(names):
        if (twin := fit.original[k]) != k:
            yield Note(
                name,
                f"The same as {names[twin]} once corrected, so they share a weight equally.",
                code="model",
            )
        if np.ptp(used.forecasts[:, k]) == 0:
            yield Note(
                name, "Constant in training, so it stands for the mean of the observations.", code="model"
            )
        elif fit.slope[k] < 0:
            yield Note(name, "Falls as the observations rise, so the correction reverses it.", code="model")


def row_notes(cases: Cases, mean: FloatArray, new: Row | None, observed: str) -> Iterator[str]:
    blank = np.isnan(mean)
    if (partial := np.isnan(cases.forecasts).any(axis=1) & ~blank).any():
        yield (
            f"A member is missing at {named_rows(cases.rows[partial])}. The others share its weight, "
            "so the interval may be too narrow."
        )
    if blank.any():
        where = named_rows(cases.rows[blank])
        yield f"No forecast at {where}: the members there hold under {LEAST_WEIGHT:.0%} of the weight."
    if new is None:
        yield "These scores flatter, being of the training rows. Pass later rows with --data for a fair test."
    elif np.isnan(cases.observed).all():
        yield f"The new rows have no values of {observed!r}, so no CRPS or coverage."


class Curve(NamedTuple):
    """One row's forecast, as in figure 3 of Raftery et al. (2005)."""

    values: FloatArray
    density: FloatArray
    components: FloatArray  # (member, value); they sum to the density
    members: FloatArray  # uncorrected; NaN where absent
    lower: float
    upper: float
    observed: float | None


def forecast_curve(fit: Ensemble, members: FloatArray, row: Row, points: int) -> Curve:
    """Return the predictive density of one row, from its members' uncorrected forecasts."""
    if row["mean"] is None:
        raise InputError(f"Row {row['row']} has no forecast. Choose another.")
    forecast = fit.forecast(members[None])
    reach = [*forecast.quantile(_TAIL), *forecast.quantile(1 - _TAIL), row["lower"], row["upper"]]
    values = np.linspace(min(reach), max(reach), points)
    components = np.exp(forecast.log_components(values)).T
    return Curve(
        values, components.sum(axis=0), components, members, row["lower"], row["upper"], row["observed"]
    )
