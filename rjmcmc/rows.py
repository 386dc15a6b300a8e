"""A row of any result, and its values as strict JSON has them."""

import math
from typing import Any

import numpy as np

Row = dict[str, Any]


def plain(value: Any) -> Any:
    """Return a copy in strict JSON's types, with None for a number that is not finite."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
