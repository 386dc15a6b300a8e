"""Data frames and mappings of columns, as they are in memory."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rjmcmc.errors import InputError


def entries_of(data: Any) -> list[tuple[Any, Any]]:
    """Return the names and columns of a mapping, or of a data frame of any library."""
    if isinstance(data, Mapping):
        return [(name, _plain_series(entry)) for name, entry in data.items()]
    if hasattr(data, "items") and hasattr(data, "columns"):  # pandas, whose names may repeat
        return list(data.items())
    if isinstance(data, np.ndarray) and data.dtype.names:
        return [(name, data[name]) for name in data.dtype.names]
    if isinstance(data, Sequence) and data and all(_is_record(row) for row in data):
        import pandas

        return list(pandas.DataFrame(data).items())
    if hasattr(data, "to_frame"):  # a single named column
        return entries_of(data.to_frame())

    import narwhals.stable.v2 as narwhals

    frame = narwhals.from_native(data, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, narwhals.DataFrame):
        raise InputError(
            "The data must be a path, a data frame or a mapping such as {'y': values}, "
            f"not {type(data).__name__}."
        )
    return [(series.name, series) for series in frame.iter_columns()]


def _is_record(row: Any) -> bool:
    return isinstance(row, Mapping) or hasattr(row, "_fields") or hasattr(row, "__dataclass_fields__")


def _plain_series(entry: Any) -> Any:
    """Give the columns of polars and Arrow one interface, and leave anything else as it is."""
    if hasattr(entry, "ndim") or isinstance(entry, Sequence) or not hasattr(entry, "to_numpy"):
        return entry
    import narwhals.stable.v2 as narwhals

    return narwhals.from_native(entry, series_only=True, pass_through=True)


def _is_narwhals(column: Any) -> bool:
    return hasattr(column, "to_native")


def length_of(entry: Any) -> int | None:
    """Return the length of what could be a column, and None for scalars and matrices."""
    if isinstance(entry, Sequence) and not isinstance(entry, str | bytes):
        return len(entry) if not entry or np.ndim(np.asarray(entry[0], dtype=object)) == 0 else None
    return len(entry) if _is_narwhals(entry) or getattr(entry, "ndim", None) == 1 else None


def cells_of(column: Any) -> np.ndarray | Sequence[Any]:
    """Return NumPy's numbers or dates where the column is stored so, and otherwise a list of objects."""
    if _is_narwhals(column):
        is_plain = column.dtype.is_float() or (column.dtype.is_integer() and not column.null_count())
        return column.to_numpy() if is_plain else column.to_list()
    if np.ma.is_masked(column):
        return column.tolist()
    dtype = getattr(column, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "biufM":
        return np.asarray(column)
    if isinstance(dtype, np.dtype) and dtype.kind == "m":
        return np.asarray(column).astype("timedelta64[us]").tolist()
    if hasattr(column, "notna"):  # pandas has missing values of its own
        return [
            cell if filled else None for cell, filled in zip(column.tolist(), column.notna(), strict=True)
        ]
    return list(column)


def categories_of(column: Any) -> list[Any] | None:
    """Return a categorical's levels in their order: none if it keeps no order, and None for other columns."""
    if not _is_narwhals(column):
        categories = getattr(getattr(column, "dtype", None), "categories", None)
        return None if categories is None else list(categories)
    import narwhals.stable.v2 as narwhals

    if column.dtype == narwhals.Enum:
        return list(column.dtype.categories)
    if column.dtype != narwhals.Categorical:
        return None
    # Polars numbers its categories as it meets them in any column, which is no order of the user's.
    return [] if column.implementation.is_polars() else column.cat.get_categories().to_list()


def is_ordered(column: Any) -> bool:
    """Say whether a column is a categorical that was declared to be ordered."""
    if not _is_narwhals(column):
        return bool(getattr(getattr(column, "dtype", None), "ordered", False))
    import narwhals.stable.v2 as narwhals

    return bool(narwhals.is_ordered_categorical(column))
