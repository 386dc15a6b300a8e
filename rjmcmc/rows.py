"""A row of any result, and its values as strict JSON has them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

Row = dict[str, Any]


def plain(value: Any) -> Any:
    """Return a copy in strict JSON's types, with None for a number that is not finite."""
    if type(value) is float:  # first, since a long table is little else
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        is_plain = value.dtype.kind == "f" and np.isfinite(value).all()
        return value.tolist() if is_plain else plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_rows(columns: Mapping[str, Any]) -> list[Row]:
    """Turn columns into rows of `plain` values."""
    return [dict(zip(columns, row, strict=True)) for row in zip(*map(plain, columns.values()), strict=True)]
