"""Records of many arrays, which Python passes to a kernel and kernels pass on as one address.

Numba passes a named tuple as all its words, seven or more for each array. Hundreds of arguments to every call
are slow to compile, and so slow to run that each callee would have to be copied into its callers.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.core.registry import cpu_target
from numba.core.typeconv import Conversion
from numba.extending import (
    NativeValue,
    lower_builtin,
    lower_cast,
    lower_getattr_generic,
    models,
    register_model,
    unbox,
)

from rjmcmc.jit.cache import digest

_FEWEST_ARRAYS = 4  # kernels build smaller records themselves, and their callees would be compiled twice


class Record(types.NamedTuple):
    """The address of a named tuple that lasts, unchanged, until the call from Python returns."""

    def __init__(self, whole: Any) -> None:
        super().__init__([by_address(field) for field in whole], whole.instance_class)
        self.whole = whole
        self.name = f"{whole.instance_class.__name__}_{digest(layout(whole))[:12]}"

    def unify(self, _: Any, other: Any) -> Any:
        return self.whole if other == self.whole else None

    def can_convert_to(self, _: Any, other: Any) -> Any:
        return Conversion.safe if other == self.whole else None


def by_address(kind: Any) -> Any:
    """Return the type in which a kernel gets an argument from Python."""
    is_large = isinstance(kind, types.BaseNamedTuple) and _count_arrays(kind) >= _FEWEST_ARRAYS
    return Record(kind) if is_large else kind


def layout(kind: Any) -> Any:
    """Describe a type with the fields of any named tuples in it, which its own name leaves out."""
    parts = [layout(part) for part in getattr(kind, "types", ())]
    return str(kind), getattr(kind, "instance_class", None), getattr(kind, "fields", None), parts


def _count_arrays(kind: Any) -> int:
    return (
        sum(map(_count_arrays, kind)) if isinstance(kind, types.BaseTuple) else isinstance(kind, types.Array)
    )


@register_model(Record)
class _Address(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Record) -> None:
        super().__init__(manager, kind, cgutils.voidptr_t)

    def from_argument(self, builder: Any, value: Any) -> Any:
        # So that LLVM may read a field before a loop, though the loop reads it only in some branch.
        context = cpu_target.target_context
        value.attributes.dereferenceable = context.get_abi_sizeof(context.get_value_type(self.fe_type.whole))
        value.attributes.align = 8
        return value


@unbox(Record)
def _from_python(kind: Record, value: Any, c: Any) -> Any:
    whole = c.unbox(kind.whole, value)
    address = cgutils.alloca_once_value(c.builder, whole.value)

    def release() -> None:
        if whole.cleanup is not None:
            whole.cleanup()
        if c.context.enable_nrt:
            c.context.nrt.decref(c.builder, kind.whole, c.builder.load(address))

    return NativeValue(c.builder.bitcast(address, cgutils.voidptr_t), whole.is_error, release)


def _field(context: Any, builder: Any, kind: Record, address: Any, place: int) -> Any:
    pointer = builder.bitcast(address, context.get_value_type(kind.whole).as_pointer())
    pointer = cgutils.gep_inbounds(builder, pointer, 0, place)
    if isinstance(kind[place], Record):
        return builder.bitcast(pointer, cgutils.voidptr_t)
    value = builder.load(pointer)
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return impl_ret_borrowed(context, builder, kind[place], value)


@lower_getattr_generic(Record)
def _by_name(context: Any, builder: Any, kind: Record, address: Any, name: str) -> Any:
    return _field(context, builder, kind, address, kind.fields.index(name))


@lower_builtin("static_getitem", Record, types.IntegerLiteral)
def _by_place(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind, (address, place) = signature.args[0], arguments
    return _field(context, builder, kind, address, place % len(kind))


@lower_cast(Record, types.BaseNamedTuple)
def _to_whole(context: Any, builder: Any, kind: Record, whole: Any, address: Any) -> Any:
    return builder.load(builder.bitcast(address, context.get_value_type(whole).as_pointer()))
