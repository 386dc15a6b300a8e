"""The columns that formulas name, each read as labels or as numbers, for a fit or for new rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rjmcmc.errors import InputError
from rjmcmc.formulas import Formula, Response
from rjmcmc.formulas.arithmetic import numbers
from rjmcmc.models.data import complete_rows, new_rows
from rjmcmc.models.observations import observed_rows, weighted
from rjmcmc.records import Dataset
from rjmcmc.tables import Table, read_table
from rjmcmc.words import quote


def take(table: Table, formulas: Sequence[Formula], ordinal: Sequence[bool]) -> Dataset:
    """Read what the formulas name, as observations. `ordinal` says which of the candidates are."""
    names, text = _columns(table, formulas, lambda formula: formula.columns)
    responses = [formula.response for formula in formulas if formula.response]
    data = observed_rows(table, names, text, responses, ordinal)
    for response in responses:
        if response.failures:
            data = with_trials(data, response)
    return data


def take_design(table: Table, formulas: Sequence[Formula], more: Sequence[str] = ()) -> Dataset:
    """Read the covariates and weights of a study that has no response yet, and some more columns."""
    responses = [formula.response for formula in formulas if formula.response]
    weights = [name for response in responses for name, _ in response.uses]
    names, text = _columns(table, formulas, lambda formula: (*formula.covariates, *weights))
    return weighted(complete_rows(table, [*names, *more], text), responses)


def _columns(
    table: Table, formulas: Sequence[Formula], wanted: Callable[[Formula], Sequence[str]]
) -> tuple[list[str], set[str]]:
    """Return the names of the columns to read, and of those among them that are labels."""
    names: dict[str, None] = {}
    labelled: set[str] = set()
    valued: set[str] = set()
    for formula in formulas:
        names |= dict.fromkeys(wanted(formula))
        labelled |= formula.columns_used(as_labels=True)
        valued |= formula.columns_used(as_labels=False)
    text = {name for name in names if name not in valued or table.kind(name) in ("text", "logical")}
    for name in sorted(labelled - text):
        _require_one_spelling(table, name)
    return list(names), text


def take_new(
    source: Any, covariates: Sequence[str], responses: Iterable[Response], fitted: Dataset
) -> tuple[Table, Dataset]:
    """Read the rows at which to predict. Where cbind() finds no counts in them, each has one trial."""
    table = read_table(source)
    summed = {own.trials: own for own in responses if own.failures and not _has(table, str(own.trials))}
    counts = [name for own in summed.values() for name in (own.column, str(own.failures))]
    if not all(_has(table, name) for name in counts):
        counts = []
    names = [name for name in covariates if name not in summed]
    # Format 1 stored groups such as 1, 2 and 3 as numbers, and a new group may have any label.
    text = [name for name in names if name not in fitted.kinds and table.kind(name) == "text"]
    table, new = new_rows(table, [*names, *counts], fitted, text)
    for name, response in summed.items():
        if counts:
            new = with_trials(new, response)
        else:
            note = f"The new rows lack the counts of {response.text}, so each is predicted as one trial."
            new = replace(new, columns=new.columns | {str(name): np.ones(len(new))}, notes=(*new.notes, note))
    return table, new


def _has(table: Table, name: str) -> bool:
    return table.has(name) and not table.headerless  # a bare column answers to any name


def with_trials(data: Dataset, response: Response) -> Dataset:
    """Add the column of trials that cbind(successes, failures) implies."""
    failures = numbers(data, str(response.failures))
    is_bad = (failures < 0) | (failures % 1 != 0)
    if is_bad.any():
        row = is_bad.argmax()
        raise InputError(
            f"Row {data.rows[row]} has {failures[row]:g} failures. Give a whole number from 0 up."
        )
    return replace(
        data, columns=data.columns | {str(response.trials): numbers(data, response.column) + failures}
    )


def _require_one_spelling(table: Table, name: str) -> None:
    """A column that is used both ways is kept as numbers, so no two of its labels may be one number."""
    spellings: dict[float, str] = {}
    for number, label in dict.fromkeys(zip(table.numbers(name).tolist(), table.labels(name), strict=True)):
        if label is not None and spellings.setdefault(number, label) != label:
            raise InputError(
                f"Column {quote(name)} is used both as numbers and as labels, but {quote(spellings[number])} "
                f"and {quote(label)} are one number and two labels. Spell them alike, or use it one way."
            )
