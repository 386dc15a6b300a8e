"""Calling compiled likelihoods by address, so that one compiled sampler serves every model.

Each has the signature ``(theta, gradient, floats, ints, scratch) -> float``. Its exceptions pass through.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import get_cython_function_address, intrinsic

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import kernel
from rjmcmc.jit.numba_private import Kernel, emit_call

_FLOATS = types.float64[::1]
SIGNATURE = types.float64(_FLOATS, _FLOATS, _FLOATS, types.int64[::1], _FLOATS)


def address_of(function: Kernel) -> int:
    """Compile a likelihood, or load it from the cache. The address lasts as long as the function does."""
    return function.address(SIGNATURE)


@intrinsic
def _call(_: Any, address: Any, theta: Any, gradient: Any, floats: Any, ints: Any, scratch: Any) -> Any:
    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return emit_call(context, builder, SIGNATURE, values[0], values[1:])

    return types.float64(types.int64, *SIGNATURE.args), lower


@kernel
def call(
    address: int,
    theta: FloatArray,
    gradient: FloatArray,
    floats: FloatArray,
    ints: IntArray,
    scratch: FloatArray,
) -> float:
    return _call(address, theta, gradient, floats, ints, scratch)


def lapack_arguments(size: int) -> IntArray:
    """Return what `lapack_cholesky` needs for a square of this size. It holds an address."""
    address = get_cython_function_address("scipy.linalg.cython_lapack", "dpotrf")
    # LAPACK reads each through a pointer, and its upper triangle is a row-major lower one.
    fortran = np.array([ord("U") * 0x01010101, 0, size, 0], dtype=np.int32).view(np.int64)
    return np.append(address, fortran)


@intrinsic
def _dpotrf(_: Any, address: Any, triangle: Any, size: Any, matrix: Any) -> Any:
    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        pointer = ir.IntType(8).as_pointer()
        with builder.goto_entry_block():
            status = builder.alloca(ir.IntType(32))
        function = builder.inttoptr(values[0], ir.FunctionType(ir.VoidType(), [pointer] * 5).as_pointer())
        uplo, order, square = (builder.inttoptr(value, pointer) for value in values[1:])
        builder.call(function, [uplo, order, square, order, builder.bitcast(status, pointer)])
        return builder.load(status)

    return types.int32(types.int64, types.uintp, types.uintp, types.uintp), lower


@kernel
def lapack_cholesky(arguments: IntArray, square: FloatArray) -> bool:
    """Overwrite a flat square's lower triangle with its Cholesky factor, and say whether it has one."""
    return (
        _dpotrf(arguments[0], arguments[1:].ctypes.data, arguments[2:].ctypes.data, square.ctypes.data) == 0
    )
