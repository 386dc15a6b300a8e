"""Taking the columns that candidates name from a table."""

from collections.abc import Iterable

import numpy as np

from rjmcmc.errors import InputError
from rjmcmc.records import Dataset
from rjmcmc.tables import Table

# Squares and sums of squares of values within these limits stay well inside double precision.
_SMALLEST_SPREAD, _LARGEST_VALUE = 1e-60, 1e60


def complete_rows(table: Table, names: Iterable[str]) -> Dataset:
    """Return the named columns without the rows where any is empty, so that all candidates see the same."""
    columns = {name: table.numbers(name) for name in names}
    filled = ~np.any([np.isnan(values) for values in columns.values()], axis=0)
    if not filled.any():
        raise InputError(f"No row has a value in {_each(columns)}. Fill them in, or name other columns.")
    kept = {name: values[filled] for name, values in columns.items()}
    return Dataset(kept, table.row_numbers[filled], int(np.sum(~filled)), table.notes)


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


def _each(names: Iterable[str]) -> str:
    return " and ".join(repr(name) for name in names)
