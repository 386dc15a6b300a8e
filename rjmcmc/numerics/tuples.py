"""Arithmetic on tuples of floats of any length, for compiled code. They stay in registers, unlike arrays."""

from typing import Any

from numba import types
from numba.extending import intrinsic

from rjmcmc.jit.numba_private import unpack_tuple

Floats = tuple[float, ...]


@intrinsic
def replaced(_: Any, values: Any, place: Any, value: Any) -> Any:
    """Return the tuple with another value at one place."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole, place, value = arguments
        items = [
            builder.select(builder.icmp_signed("==", place, place.type(j)), value, item)
            for j, item in enumerate(unpack_tuple(builder, whole))
        ]
        return context.make_tuple(builder, signature.return_type, items)

    return values(values, types.intp, types.float64), emit


@intrinsic
def scaled(_: Any, values: Any, factor: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        items = [builder.fmul(item, arguments[1]) for item in unpack_tuple(builder, arguments[0])]
        return context.make_tuple(builder, signature.return_type, items)

    return values(values, types.float64), emit


@intrinsic
def added(_: Any, first: Any, second: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        items = map(builder.fadd, *(unpack_tuple(builder, each) for each in arguments))
        return context.make_tuple(builder, signature.return_type, list(items))

    return first(first, first), emit
