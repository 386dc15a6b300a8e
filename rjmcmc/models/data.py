"""Taking the columns that candidates name from a table."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import replace

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import InputError
from rjmcmc.records import Dataset
from rjmcmc.tables import Table
from rjmcmc.tables.labels import LOGICAL_LEVELS
from rjmcmc.words import quote

# Squares and sums of squares of values within these limits stay well inside double precision.
_SMALLEST_SPREAD, _LARGEST_VALUE = 1e-60, 1e60
_MOST_SUGGESTED = 8  # levels in a message


def complete_rows(
    table: Table, names: Iterable[str], text: Container[str] = (), response: str | None = None
) -> Dataset:
    """Return the named columns without the rows where any is empty, so that all candidates see the same.

    A column in `text` becomes indices into its levels. An array with a row for each of the
    table's counts as a column; other arrays and single numbers are constants.
    """
    return complete(every_row(table, names, text, response=response))


def new_rows(
    table: Table, names: Iterable[str], fitted: Dataset, text: Container[str] = ()
) -> tuple[Table, Dataset]:
    """Read the rows at which to predict as the fitted ones were read. Any in `text` are labels too."""
    names, table = list(names), table.following(fitted.options)
    # A last row such as "average" is no footer if that is one of the fitted levels.
    if table.with_footer and any(table.footer_has(name, fitted.levels.get(name, ())) for name in names):
        table = table.with_footer.following(fitted.options)
    as_labels = [name for name in names if name in fitted.levels or name in text]
    return table, replace(complete(every_row(table, names, as_labels, fitted)), kinds=fitted.kinds)


def every_row(
    table: Table,
    names: Iterable[str],
    text: Container[str],
    fitted: Dataset | None = None,
    response: str | None = None,
) -> Dataset:
    """Return the named columns whole, with NaN where a cell is missing."""
    columns, kinds, constants, notes = {}, {}, {}, list(table.notes)
    levels: dict[str, Sequence[str]] = {}
    for name in dict.fromkeys(names):
        if table.resolve(name) in table.constants:
            value = _numeric(name, table.constants[table.resolve(name)])
            if value.shape[:1] == table.row_numbers.shape:
                columns[name] = value.astype(float)
            else:
                constants[name] = value if value.ndim else value.item()
            continue
        kinds[name] = table.kind(name)
        is_logical = (fitted.kinds.get(name) if fitted else kinds[name]) == "logical"
        if name in text and is_logical:
            columns[name], levels[name] = _truths(table, name), LOGICAL_LEVELS
        elif name in text:
            # In a response, Yes and yes are one outcome, which `checked_response` sees for itself.
            case = "keep" if name == response else None
            factor = table.factor(name, fitted.levels.get(name, ()) if fitted else (), case)
            columns[name], levels[name] = np.where(factor.codes < 0, np.nan, factor.codes), factor.levels
        else:
            columns[name] = table.numbers(name, fitted.columns.get(name) if fitted else None)
            if kinds[name] == "duration":
                notes.append(f"Column {quote(name)} holds times, which are counted in hours.")
        is_missing = np.isnan(columns[name])
        notes += table.missing_notes(name, is_missing, as_labels=name in text and not is_logical)
        if fitted and not is_missing.all():
            _require_like_fitted(name, kinds[name], fitted, table.row_numbers[is_missing.argmin()])
    return Dataset(
        columns, table.row_numbers, 0, tuple(notes), levels, constants, kinds=kinds, options=table.options
    )


def complete(data: Dataset) -> Dataset:
    """Drop the rows that have an empty cell, and the levels that are then unused."""
    filled = np.ones(len(data), dtype=bool)
    for values in data.columns.values():
        filled &= ~np.isnan(values).reshape(len(values), -1).any(axis=1)
    if not filled.any():
        raise InputError(f"No row has a value in {_each(data.columns)}. Fill them in, or name other columns.")
    columns = {name: values[filled] for name, values in data.columns.items()}
    levels = dict(data.levels)
    for name, labels in data.levels.items():
        if labels is not LOGICAL_LEVELS:  # whose indices must stay 0 and 1
            used, index = np.unique(columns[name], return_inverse=True)
            columns[name], levels[name] = index.astype(float), [labels[int(j)] for j in used]
    return replace(data, columns=columns, rows=data.rows[filled], dropped=int(np.sum(~filled)), levels=levels)


def _truths(table: Table, name: str) -> FloatArray:
    """Read TRUE and FALSE, which new rows may also write as 1 and 0."""
    labels = table.labels(name) if table.kind(name) != "logical" else []
    for row, label in zip(table.row_numbers, labels, strict=False):
        if label not in (None, "0", "1", *LOGICAL_LEVELS):
            raise InputError(
                f"Column {quote(name)}, row {row}: {quote(label)} was not fitted. Use TRUE or FALSE."
            )
    return table.numbers(name)


def _require_like_fitted(name: str, kind: str, fitted: Dataset, row: int) -> None:
    """Dates and times are stored as numbers, so nothing later would see that one was given for another."""
    wanted = fitted.kinds.get(name)
    if wanted == "date" and kind in ("number", "logical", "duration"):
        raise InputError(
            f"Column {quote(name)}, row {row}: the fitted data had dates here, and a plain number could "
            "count from any day. Write dates, as 2020-12-31."
        )
    if wanted not in (None, kind) and kind in ("date", "duration") and name not in fitted.levels:
        raise InputError(
            f"Column {quote(name)}, row {row}: this is a {kind}, where the fitted data had a {wanted}. "
            "Write it as it was there."
        )


def recoded(new: Dataset, fitted: Dataset) -> Dataset:
    """Give the text columns of new data the indices that their labels had in the fitted data."""
    columns = dict(new.columns)
    for name, labels in new.levels.items():
        known = {label: j for j, label in enumerate(fitted.levels[name])}
        for label in labels:
            if label not in known:
                raise InputError(
                    f"{name!r} is {label!r} in the new data, a level that was not fitted. "
                    f"Use {_each(list(known)[:_MOST_SUGGESTED], 'or')}."
                )
        columns[name] = np.array([known[label] for label in labels], dtype=float)[columns[name].astype(int)]
    return replace(new, columns=columns, levels=fitted.levels)


def _numeric(name: str, value: object) -> np.ndarray:
    array = np.asarray(value)
    if array.dtype.kind not in "biuf" or not array.size:
        raise InputError(f"The data's {name!r} must be a number or a filled array of numbers.")
    return array.astype(float if array.dtype.kind == "f" else np.int64, order="C")


def require_variation(data: Dataset, name: str) -> None:
    """Refuse a column from which nothing can be learnt."""
    values = data.columns[name]
    if values.min() == values.max():
        raise InputError(
            f"Column {name!r} is constant: every value is {values[0]:g}. Name a column whose values vary."
        )
    largest = np.abs(values).max()
    if largest > _LARGEST_VALUE or np.ptp(values) < _SMALLEST_SPREAD:
        raise InputError(
            f"Column {name!r} reaches {largest:g}, and only sizes from {_SMALLEST_SPREAD:g} to "
            f"{_LARGEST_VALUE:g} can be fitted. Change its units."
        )


def _each(names: Iterable[str], joint: str = "and") -> str:
    return f" {joint} ".join(repr(name) for name in names)
