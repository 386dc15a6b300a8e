"""Calling compiled likelihoods by address, so that one compiled sampler serves every model.

Each has the signature ``(theta, gradient, floats, ints, scratch) -> float``. Its exceptions pass through.
"""

from typing import Any

from numba import types
from numba.extending import intrinsic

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
