"""Checks of the numbers that users pass as options."""

import math
import secrets
from collections.abc import Iterable
from numbers import Real
from typing import Any

from rjmcmc.errors import InputError


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    """Return `value` if it is a whole number from `low` to `high`."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if is_number and low <= value <= high and int(value) == value:
        return int(value)
    raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}.")


def positive_number(name: str, value: Any, below: float = math.inf) -> float:
    """Return `value` if it lies strictly between 0 and `below`."""
    if isinstance(value, Real) and 0 < float(value) < below:
        return float(value)
    limit = f" and below {below:g}" if below < math.inf else ""
    raise InputError(f"{name} must be a finite number above 0{limit}, not {value!r}.")


def chosen_seed(seed: Any) -> int:
    """Return the user's seed, or else a random one."""
    return secrets.randbelow(2**31) if seed is None else whole_number("seed", seed, 0, 2**64 - 1)


def flattened(items: Iterable[Any]) -> list[Any]:
    """Spread out any lists among things that may be given singly or in lists."""
    return [each for item in items for each in (item if isinstance(item, list | tuple) else [item])]
