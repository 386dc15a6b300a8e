"""Calling compiled likelihoods by address, so that one compiled sampler serves every model.

Each has the signature ``(theta, gradient, floats, ints, scratch) -> float``. Its exceptions pass through.
"""

from typing import Any

from numba import types
from numba.extending import intrinsic

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.numerics.compiler import kernel

_FLOATS = types.float64[::1]
SIGNATURE = types.float64(_FLOATS, _FLOATS, _FLOATS, types.int64[::1], _FLOATS)


def address_of(function: Any) -> int:
    """Compile a likelihood, or load it from the cache. The address lasts as long as the function does."""
    function.entry.compile(SIGNATURE)
    result = function.entry.overloads[SIGNATURE.args]
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))


def _borrowed(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """Return the array without its owner, so that each view of it costs no atomic count of references."""
    array = context.make_array(kind)(context, builder, value)
    array.meminfo, array.parent = array.meminfo.type(None), array.parent.type(None)
    return array._getvalue()


@intrinsic
def _call(_: Any, address: Any, theta: Any, gradient: Any, floats: Any, ints: Any, scratch: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention, returned = context.call_conv, SIGNATURE.return_type
        pointer = builder.inttoptr(
            values[0], convention.get_function_type(returned, SIGNATURE.args).as_pointer()
        )
        arrays = [_borrowed(context, builder, *pair) for pair in zip(SIGNATURE.args, values[1:], strict=True)]
        status, result = convention.call_function(builder, pointer, returned, SIGNATURE.args, arrays)
        with builder.if_then(status.is_error, likely=False):
            convention.return_status_propagate(builder, status)
        return result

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
