"""Stand-ins for `np.linalg` in users' compiled code, which give NaN where NumPy raises LinAlgError.

Compiled code cannot tell one exception from another, so each sends the whole call to Python, and leaks the
matrix. That is too dear for a Cholesky factorisation, which may fail at half of all proposals.
"""

from types import ModuleType
from typing import Any

import numpy as np
from llvmlite.binding import add_symbol
from numba import types
from numba.extending import get_cython_function_address, overload, register_jitable

_POTRF = types.ExternalFunction("rjmcmc_dpotrf", types.void(*[types.voidptr] * 5))
_UPPER = ord("U")  # LAPACK's upper triangle is a row-major lower one


def cholesky(matrix: Any) -> Any:
    return np.linalg.cholesky(matrix)


def _compiled_cholesky(matrix: Any) -> Any:
    def or_nan(matrix):  # type: ignore[no-untyped-def]  # Numba compares the signatures
        size = len(matrix)
        if not size or matrix.shape[1] != size:
            return np.linalg.cholesky(matrix)
        factor, triangle = matrix.copy(), np.full(1, _UPPER, np.uint8)
        order, status = np.full(1, size, np.int32), np.zeros(1, np.int32)
        _POTRF(triangle.ctypes, order.ctypes, factor.ctypes, order.ctypes, status.ctypes)
        for row in range(size):
            factor[row, row + 1 :] = 0.0
        if status[0]:
            factor[:] = np.nan
        return factor

    is_usual = isinstance(matrix, types.Array) and matrix.ndim == 2 and matrix.dtype == types.float64
    return or_nan if is_usual else lambda matrix: np.linalg.cholesky(matrix)


overload(cholesky)(lambda matrix: _compiled_cholesky(matrix))


# These take the factor next, and Numba's own versions raise if it is not finite.
@register_jitable
def solve(matrix: Any, right: Any) -> Any:
    if np.isfinite(matrix).all() and np.isfinite(right).all():
        return np.linalg.solve(matrix, right)
    return _nan_like(right)


@register_jitable
def inv(matrix: Any) -> Any:
    return np.linalg.inv(matrix) if np.isfinite(matrix).all() else _nan_like(matrix)


@register_jitable
def _nan_like(values: Any) -> Any:
    return np.full(values.shape[::-1], np.nan, values.dtype).T  # in LAPACK's order, as its results are


STAND_INS = {np.linalg.cholesky: cholesky, np.linalg.solve: solve, np.linalg.inv: inv}


def without_errors(value: Any, names: tuple[str, ...]) -> Any:
    """Return what compiled code should see in place of a global; `names` are those its user mentions."""
    if value is np.linalg or (value is np and "linalg" in names):
        copy = ModuleType(value.__name__)
        for name in names:
            if name in vars(value):
                setattr(copy, name, without_errors(vars(value)[name], names))
        return copy
    if value is np.linalg.cholesky:
        add_symbol(_POTRF.symbol, get_cython_function_address("scipy.linalg.cython_lapack", "dpotrf"))
    return next((ours for theirs, ours in STAND_INS.items() if theirs is value), value)
