"""Taking the columns that candidates name from a table."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import replace

import numpy as np

from rjmcmc.errors import InputError
from rjmcmc.records import Dataset
from rjmcmc.tables import Table

# Squares and sums of squares of values within these limits stay well inside double precision.
_SMALLEST_SPREAD, _LARGEST_VALUE = 1e-60, 1e60


def complete_rows(table: Table, names: Iterable[str], text: Container[str] = ()) -> Dataset:
    """Return the named columns without the rows where any is empty, so that all candidates see the same.

    A column in `text` becomes indices into its sorted levels. An array with a row for each of the
    table's counts as a column; other arrays and single numbers are constants.
    """
    columns, labels, constants = {}, {}, {}
    for name in dict.fromkeys(names):
        if table.resolve(name) in table.constants:
            value = _numeric(name, table.constants[table.resolve(name)])
            if value.shape[:1] == table.row_numbers.shape:
                columns[name] = value.astype(float)
            else:
                constants[name] = value if value.ndim else value.item()
        elif name in text:
            labels[name] = table.labels(name)
            columns[name] = np.array([np.nan if label is None else 0.0 for label in labels[name]])
        else:
            columns[name] = table.numbers(name)
    filled = np.ones(len(table.row_numbers), dtype=bool)
    for values in columns.values():
        filled &= ~np.isnan(values).reshape(len(values), -1).any(axis=1)
    if not filled.any():
        raise InputError(f"No row has a value in {_each(columns)}. Fill them in, or name other columns.")
    kept = {name: values[filled] for name, values in columns.items()}
    levels: dict[str, Sequence[str]] = {}
    for name, cells in labels.items():
        found, index = np.unique(np.array(cells, dtype=object)[filled], return_inverse=True)
        kept[name], levels[name] = index.astype(float), found.tolist()
    return Dataset(kept, table.row_numbers[filled], int(np.sum(~filled)), table.notes, levels, constants)


def recoded(new: Dataset, fitted: Dataset) -> Dataset:
    """Give the text columns of new data the indices that their labels had in the fitted data."""
    columns = dict(new.columns)
    for name, labels in new.levels.items():
        known = {label: j for j, label in enumerate(fitted.levels[name])}
        for label in labels:
            if label not in known:
                raise InputError(
                    f"{name!r} is {label!r} in the new data, a level that was not fitted. "
                    f"Use {_each(list(known)[:8], 'or')}."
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
