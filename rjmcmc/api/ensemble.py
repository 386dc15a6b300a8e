"""Combining forecasts that were made elsewhere."""

from collections.abc import Sequence
from typing import Any

from rjmcmc.checks import positive_number
from rjmcmc.comparison.forecasts import (
    cases_in,
    complete_cases,
    distinct_columns,
    forecast_columns,
    mean_scores,
    row_notes,
    training_notes,
)
from rjmcmc.criteria.ensemble import fit_ensemble
from rjmcmc.errors import InputError
from rjmcmc.records import Note
from rjmcmc.results.ensemble import EnsembleResult
from rjmcmc.rows import plain
from rjmcmc.tables import read_table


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
    observed, *names = distinct_columns(table, [observed, *filter(None, names)])
    if not names:
        raise InputError("There are no members. Name the columns of forecasts, as in --members a,b,c.")
    cases = cases_in(table, observed, names)
    used = complete_cases(cases, [observed, *names])
    fit = fit_ensemble(used.observed, used.forecasts, bias, names)
    notes = [Note(None, text, code="data") for text in table.notes]
    notes += training_notes(fit, used, names, len(cases.rows) - len(used.rows))

    columns = forecast_columns(fit.forecast(used.forecasts), used, level)
    training = mean_scores(columns, used)
    if data is not None:
        table = read_table(data)
        own = distinct_columns(table, names)
        # A lone column without a header answers to any name.
        cases = cases_in(table, observed if table.has(observed) and not table.headerless else None, own)
        notes += [Note(None, text, code="data") for text in table.notes]
    if cases.rows is not used.rows:
        columns = forecast_columns(fit.forecast(cases.forecasts), cases, level)
    new = None if data is None else mean_scores(columns, cases)
    notes += [
        Note(None, text, code="prediction") for text in row_notes(cases, columns["mean"], new, observed)
    ]
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return EnsembleResult(plain(rows), notes, observed, names, level, fit, cases, training, new)
