"""Which rows are left out together."""

from typing import Any

import numpy as np

from rjmcmc.api.cross_validation import MAX_REFITS, random_folds
from rjmcmc.checks import whole_number
from rjmcmc.errors import InputError
from rjmcmc.records import Run
from rjmcmc.tables import read_table


def folds_for(run: Run, folds: int | None, group: Any, data: Any) -> dict[str, Any]:
    """Return the folds and what they keep whole, as `Validation` takes them."""
    if folds is None and group is None:
        return {}
    groups = (
        np.arange(len(run.data))
        if group is None
        else np.unique(_labels(run, group, data), return_inverse=True)[1]
    )
    count = int(groups.max()) + 1
    if count < 2:
        raise InputError("Every row is in one group, so none can be left out. Name another column.")
    count = whole_number("folds", count if folds is None else folds, 2, min(count, MAX_REFITS))
    name = group if isinstance(group, str) else None if group is None else "group"
    return {"folds": random_folds(groups, count), "grouped_by": name, "groups": groups}


def _labels(run: Run, group: Any, data: Any) -> list[str]:
    if not isinstance(group, str):
        if np.shape(group) != (len(run.data),):
            raise InputError(
                f"group needs a column's name, or a label for each of the {len(run.data):,} rows."
            )
        return list(map(str, group))
    if data is None:
        kept = read_table({name: run.data.shown(name) for name in run.data.columns}, rows_like=run.response)
        if not kept.has(group):
            raise InputError(
                f"The archive holds only the columns that the models use, not {group!r}. Add --data TABLE."
            )
        return list(map(str, kept.labels(group)))
    table = read_table(data)
    places = np.searchsorted(table.row_numbers, run.data.rows).clip(max=len(table.row_numbers) - 1)
    is_same = np.array_equal(table.row_numbers[places], run.data.rows)
    if is_same and table.kind(run.response) != "text":
        is_same = np.array_equal(table.numbers(run.response)[places], run.data.columns[run.response])
    if not is_same:
        raise InputError(f"The table's {run.response!r} is not the one that was fitted. Pass the same table.")
    labels = np.array(table.labels(group), dtype=object)[places].tolist()
    if None in labels:
        raise InputError(f"Row {run.data.rows[labels.index(None)]} has no {group!r}. Give every row a group.")
    return labels
