"""Which rows are left out together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rjmcmc.arrays import IntArray
from rjmcmc.checks import whole_number
from rjmcmc.errors import InputError
from rjmcmc.models.response import LEVELS
from rjmcmc.records import Run
from rjmcmc.tables import read_table

MAX_REFITS = 20_000


@dataclass(frozen=True)
class Validation:
    """What the user asked for."""

    exact: bool
    refits: int  # the budget of rows for a model
    folds: Sequence[IntArray] = ()
    grouped_by: str | None = None
    groups: Any = None  # each row's, or its own number if there are none


def random_folds(groups: IntArray, count: int) -> list[IntArray]:
    """Deal whole groups of rows into folds: the same for every run, so that their results pair up."""
    fold = (np.random.default_rng(0).permutation(groups.max() + 1) % count)[groups]
    order = np.argsort(fold, kind="stable")
    return [rows for rows in np.split(order, np.cumsum(np.bincount(fold))[:-1]) if len(rows)]


def with_folds(wanted: Validation, run: Run, folds: int | None, group: Any, data: Any) -> Validation:
    if folds is None and group is None:
        return wanted
    labels = np.arange(len(run.data)) if group is None else _labels(run, group, data)
    groups = np.unique(labels, return_inverse=True)[1]
    count = int(groups.max()) + 1
    if count < 2:
        raise InputError("Every row is in one group, so none can be left out. Name another column.")
    count = whole_number("folds", count if folds is None else folds, 2, min(count, MAX_REFITS))
    name = group if isinstance(group, str) else None if group is None else "group"
    return replace(wanted, folds=random_folds(groups, count), grouped_by=name, groups=groups)


def _labels(run: Run, group: Any, data: Any) -> list[str]:
    if not isinstance(group, str):
        if np.shape(group) != (len(run.data),):
            raise InputError(
                f"group needs a column's name, or a label for each of the {len(run.data):,} rows."
            )
        return list(map(str, group))
    if data is None:
        columns = {name: run.data.shown(name) for name in run.data.columns}
        kept = read_table(columns, missing=[], case="keep", rows_like=run.response)
        if not kept.has(group):
            raise InputError(
                f"The archive holds only the columns that the models use, not {group!r}. Add --data TABLE."
            )
        return list(map(str, kept.labels(group)))
    table = read_table(data).following(run.data.options)
    places = np.searchsorted(table.row_numbers, run.data.rows).clip(max=len(table.row_numbers) - 1)
    is_same = np.array_equal(table.row_numbers[places], run.data.rows)
    if is_same and table.kind(run.response) != "text" and LEVELS.format(run.response) not in run.data.levels:
        given = table.numbers(run.response)[places]  # in which an interval's lower end may be empty
        is_same = bool(np.all((given == run.data.columns[run.response]) | np.isnan(given)))
    if not is_same:
        raise InputError(f"The table's {run.response!r} is not the one that was fitted. Pass the same table.")
    labels = np.array(table.labels(group), dtype=object)[places].tolist()
    if None in labels:
        raise InputError(f"Row {run.data.rows[labels.index(None)]} has no {group!r}. Give every row a group.")
    return labels
