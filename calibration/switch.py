"""Which mutant is on. Compiled code reads it at run time, so one compilation serves every mutant."""

import ctypes

from llvmlite import binding, ir
from numba import types
from numba.extending import lower_builtin, type_callable

NONE = -1
chosen = ctypes.c_int64(NONE)
_SYMBOL = "calibration_mutant"  # a name, since code that holds an address cannot be cached
binding.add_symbol(_SYMBOL, ctypes.addressof(chosen))


def switch(number: int) -> bool:
    return chosen.value == number


@type_callable(switch)
def _typed(context):
    return lambda number: types.boolean


@lower_builtin(switch, types.int64)
def _compiled(context, builder, signature, arguments):
    module = builder.module
    variable = module.globals.get(_SYMBOL) or ir.GlobalVariable(module, ir.IntType(64), _SYMBOL)
    return builder.icmp_signed("==", builder.load(variable), arguments[0])
