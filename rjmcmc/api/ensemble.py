"""Combining forecasts that were made elsewhere."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.checks import positive_number
from rjmcmc.criteria.ensemble import FEWEST_ROWS, LEAST_WEIGHT, Ensemble, Forecast, fit_ensemble, raw_crps
from rjmcmc.errors import InputError
from rjmcmc.records import Note
from rjmcmc.results.ensemble import Cases, EnsembleResult
from rjmcmc.results.result import Row, plain
from rjmcmc.tables import Table, read_table
from rjmcmc.words import counted, named_rows

_ROWS_PER_MEMBER = 10  # each member costs three parameters


def ensemble(
    train: Any,
    observed: str,
    members: str | Sequence[str],
    data: Any = None,
    *,
    level: float = 0.9,
    bias: str = "regression",
) -> EnsembleResult:
    """Turn several forecasts of one quantity into a predictive distribution (Raftery et al. 2005).

    Parameters
    ----------
    train
        A table of past forecasts, and what was then observed.
    observed, members
        Its columns. The members are a list of names, or one string of them with commas between.
    data
        A table of new forecasts, which are scored if it has the observed column. By default, `train`.
    level
        The probability between `lower` and `upper`.
    bias
        "regression" corrects each member by a straight line, and "additive" by a constant.
    """
    level = positive_number("level", level, below=1)
    table = read_table(train)
    names = [name.strip() for name in members.split(",")] if isinstance(members, str) else list(members)
    observed, *names = _distinct_columns(table, [observed, *filter(None, names)])
    if not names:
        raise InputError("There are no members. Name the columns of forecasts, as in --members a,b,c.")
    cases = _cases(table, observed, names)
    used = _complete(cases, [observed, *names])
    fit = fit_ensemble(used.observed, used.forecasts, bias, names)
    notes = [Note(None, text) for text in table.notes]
    notes += _training_notes(fit, used, names, len(cases.rows) - len(used.rows))

    columns = _columns(fit.forecast(used.forecasts), used, level)
    training = _scores(columns, used)
    if data is not None:
        table = read_table(data)
        own = _distinct_columns(table, names)
        # A lone column without a header answers to any name.
        cases = _cases(table, observed if table.has(observed) and not table.headerless else None, own)
        notes += [Note(None, text) for text in table.notes]
    if cases.rows is not used.rows:
        columns = _columns(fit.forecast(cases.forecasts), cases, level)
    new = None if data is None else _scores(columns, cases)
    notes += [Note(None, text) for text in _row_notes(cases, columns["mean"], new, observed)]
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return EnsembleResult(plain(rows), notes, observed, names, level, fit, cases, training, new)


def _distinct_columns(table: Table, names: list[str]) -> list[str]:
    own = [table.resolve(name) for name in names]
    for name in own:
        if own.count(name) > 1:
            raise InputError(f"Column {name!r} is used twice. The observed and each member need their own.")
    return own


def _cases(table: Table, observed: str | None, members: list[str]) -> Cases:
    values = np.full(len(table.row_numbers), np.nan) if observed is None else table.numbers(observed)
    return Cases(table.row_numbers, values, np.column_stack([table.numbers(name) for name in members]))


def _complete(cases: Cases, names: list[str]) -> Cases:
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


def _columns(forecast: Forecast, cases: Cases, level: float) -> dict[str, Any]:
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


def _scores(columns: dict[str, Any], cases: Cases) -> Row:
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


def _training_notes(fit: Ensemble, used: Cases, names: list[str], dropped: int) -> Iterator[Note]:
    if dropped:
        yield Note(None, f"{counted(dropped, 'row')} with an empty cell left out of training.")
    if len(used.rows) < _ROWS_PER_MEMBER * len(names):
        few = f"{len(used.rows):,} rows are few for {counted(len(names), 'member')}"
        yield Note(None, f"{few}: the weights are rough, and the intervals may be too narrow.")
    if not fit.converged:
        yield Note(None, "The weights were still moving when EM stopped, so they may not be the best.")
    for k, name in enumerate(names):
        if (twin := fit.original[k]) != k:
            yield Note(name, f"The same as {names[twin]} once corrected, so they share a weight equally.")
        if np.ptp(used.forecasts[:, k]) == 0:
            yield Note(name, "Constant in training, so it stands for the mean of the observations.")
        elif fit.slope[k] < 0:
            yield Note(name, "Falls as the observations rise, so the correction reverses it.")


def _row_notes(cases: Cases, mean: FloatArray, new: Row | None, observed: str) -> Iterator[str]:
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
