"""What the wrapper around a user's function calls. Each works in Python and in compiled code."""

from functools import cache
from typing import Any
from weakref import WeakValueDictionary

import numba
import numpy as np
from numba import types
from numba.extending import overload

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.errors import ModelError
from rjmcmc.jit.decorators import inline_kernel, kernel, python_kernel
from rjmcmc.jit.function_pointers import address_of, call
from rjmcmc.models.families.links import linked
from rjmcmc.models.families.loops import at

# The ints begin with what is asked for, the address and key of the Python version, and the number of rows.
MODE, PYTHON, KEY, ROWS, HEADER = 0, 1, 2, 3, 4
POSTERIOR, PRIOR, OUTPUTS = 0, 1, 2

IN_PYTHON: WeakValueDictionary[int, Any] = WeakValueDictionary()


def per_row(value: Any, rows: int) -> Any:
    """Return a result that is one number, or one for each row."""
    array = np.asarray(value, dtype=float)
    if array.shape not in ((), (rows,)):
        raise ModelError(
            f"For some parameters a model returns an array of shape {array.shape}, but the data have "
            f"{rows} rows. Return one number for each row, or one for all."
        )
    return np.array(array) if array.ndim else float(array)


def _compiled_per_row(value: Any, rows: Any) -> Any:
    def checked(value, rows):  # type: ignore[no-untyped-def]  # Numba compares the signatures
        if len(value) != rows:
            raise ValueError
        return value

    if isinstance(value, types.List):
        return lambda value, rows: per_row(np.array(value), rows)
    return checked if isinstance(value, types.Array) and value.ndim else lambda value, rows: at(value, 0)


overload(per_row)(lambda value, rows: _compiled_per_row(value, rows))


def in_total(value: Any) -> Any:
    """Return the sum of a result that has no rows to belong to."""
    return float(np.sum(value))


def _compiled_in_total(value: Any) -> Any:
    return (lambda value: value) if isinstance(value, types.Number) else lambda value: np.asarray(value).sum()


overload(in_total)(lambda value: _compiled_in_total(value))


@inline_kernel
def sort_rows(theta: FloatArray, width: int, key: int) -> None:
    """Sort, by one column, rows that lie end to end. They are few, and mostly in order."""
    for start in range(width, len(theta), width):
        while start > 0 and theta[start - width + key] > theta[start + key]:
            for i in range(start, start + width):
                theta[i - width], theta[i] = theta[i], theta[i - width]
            start -= width


@kernel
def summed(values: Any, y: FloatArray) -> float:
    """Add the values of the rows whose response is not NaN, which marks one that a refit leaves out."""
    total = 0.0
    for i in range(len(y)):
        total += at(values, i) if y[i] == y[i] else 0.0
    return total


@kernel
def store(out: FloatArray, slot: int, link: int, values: Any, rows: int) -> None:
    for i in range(rows):
        out[slot * rows + i] = linked(link, at(values, i))


@kernel
def call_each(
    address: int, thetas: FloatArray, lengths: IntArray, floats: FloatArray, ints: IntArray, out: FloatArray
) -> None:
    """Leave each call's outputs in a row of `out`, followed by what it returned."""
    for s in range(len(thetas)):
        out[s, -1] = call(address, thetas[s, : lengths[s]], floats[:0], floats, ints, out[s])


def _run_in_python(theta: FloatArray, floats: FloatArray, ints: IntArray, out: FloatArray) -> float:
    return float(IN_PYTHON[ints[KEY]](theta, floats, ints, out))


@python_kernel
def _in_python(
    theta: FloatArray, gradient: FloatArray, floats: FloatArray, ints: IntArray, out: FloatArray
) -> float:
    with numba.objmode(value="float64"):
        value = _run_in_python(theta, floats, ints, out)
    return value


@cache
def python_address() -> int:
    """Return the address of a likelihood that hands over to the Python function named in its ints."""
    return address_of(_in_python)
