"""What the wrapper around a user's function calls. Each works in Python and in compiled code."""

import math
import warnings
from functools import cache
from typing import Any
from weakref import WeakValueDictionary

import numba
import numpy as np
from numba import types
from numba.extending import overload

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.models.families.family import at, linked
from rjmcmc.numerics.compiler import allocating_kernel, kernel
from rjmcmc.numerics.pointers import address_of, call

# The ints begin with what is asked for, the address and key of the Python version, and the number of rows.
MODE, PYTHON, KEY, ROWS, HEADER = 0, 1, 2, 3, 4
POSTERIOR, PRIOR, OUTPUTS = 0, 1, 2

IN_PYTHON: WeakValueDictionary[int, Any] = WeakValueDictionary()


class WrongLength(ValueError):
    pass


def per_row(value: Any, rows: int) -> Any:
    """Return a result that is one number, or one for each row."""
    array = np.asarray(value, dtype=float)
    if array.shape not in ((), (rows,)):
        raise WrongLength(array.shape)
    return np.array(array) if array.ndim else float(array)


def _compiled_per_row(value: Any, rows: Any) -> Any:
    def checked(value, rows):  # type: ignore[no-untyped-def]  # Numba compares the signatures
        if len(value) != rows:
            raise ValueError
        return value

    return checked if isinstance(value, types.Array) and value.ndim else lambda value, rows: at(value, 0)


overload(per_row)(lambda value, rows: _compiled_per_row(value, rows))


@kernel
def summed(values: Any, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += at(values, i)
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
    try:
        with np.errstate(all="ignore"):
            return float(IN_PYTHON[ints[KEY]](theta, floats, ints, out))
    except OverflowError:  # where compiled code would carry on with an infinity
        return math.nan


@allocating_kernel
def _in_python(
    theta: FloatArray, gradient: FloatArray, floats: FloatArray, ints: IntArray, out: FloatArray
) -> float:
    with numba.objmode(value="float64"):
        value = _run_in_python(theta, floats, ints, out)
    return value


@cache
def python_address() -> int:
    """Return the address of a likelihood that hands over to the Python function named in its ints."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", numba.NumbaWarning)  # that it takes the GIL, which is the point
        return address_of(_in_python)
