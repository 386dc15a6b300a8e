"""The decorators that compile kernels: the one place that holds Numba's options."""

from collections.abc import Callable
from types import FunctionType
from typing import Any

import numba

from rjmcmc.errors import InputError
from rjmcmc.jit.cache import code_digest, digest, file_digest
from rjmcmc.jit.numba_private import SAFE_FAST_MATH, Deferred, Inlined, Interleaved, Kernel, MostlyInlined

if numba.config.DISABLE_JIT:  # likelihoods are called by address, and Python's functions have none
    raise InputError("rjmcmc cannot run without compiling. Unset NUMBA_DISABLE_JIT.")

_USUAL = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_generated: dict[str, Kernel] = {}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that works in its caller's buffers.

    It cannot allocate. In return it counts no references, which would cost more than a small move does.
    """
    return _cached(function, fastmath=SAFE_FAST_MATH, _nrt=False)


def inner_kernel(function: Callable[..., Any]) -> Any:
    """Compile a kernel into its callers unless it is long, since a call costs more than a small move."""
    return _cached(function, library=MostlyInlined, fastmath=SAFE_FAST_MATH, _nrt=False)


def interleaved_kernel(function: Callable[..., Any]) -> Any:
    """Compile a kernel that loops over many rows and does much to each."""
    return _cached(function, library=Interleaved, fastmath=SAFE_FAST_MATH, _nrt=False)


def allocating_kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that makes arrays, or one that Python calls with a random generator."""
    return _cached(function, fastmath=SAFE_FAST_MATH, _nrt=True)


def inline_kernel(function: Callable[..., Any]) -> Any:
    """Compile a scalar function into its callers' loops, with its arithmetic in the order written."""
    return _cached(function, library=Inlined, fastmath={"contract"}, _nrt=False)


def view_kernel(function: Callable[..., Any]) -> Any:
    """Paste a function into its callers, which lets it return a slice without counting references."""
    return _cached(function, inline="always")


def python_kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that calls back into Python, and so takes the GIL."""
    return _cached(function, has_users_code=True, nogil=False, _nrt=True)


def specialised(template: Any, label: str, decorator: Callable[..., Any] = kernel, **names: Any) -> Any:
    """Compile a copy of a kernel in which some of its globals are bound to other values.

    A closure, or a function passed as an argument, would do the same but never hit the cache.
    """
    source = getattr(template, "py_func", template)
    function = FunctionType(source.__code__, source.__globals__ | names, source.__name__)
    function.__qualname__ = f"{source.__name__}_{label}".replace("-", "_")
    return decorator(function)


def generated(source: str, fingerprint: str, names: dict[str, Any]) -> Any:
    """Compile the functions that the package wrote around a user's, and return the last.

    `fingerprint` must cover all that they call.
    """
    key = digest(source, fingerprint, file_digest(__file__))
    if key in _generated:
        return _generated[key]
    namespace = {"__name__": __name__, **names}
    # Under this file's name, so that Numba's errors never take these lines for the user's.
    exec(compile(source, __file__, "exec"), namespace)
    *inner, outer = [value for name, value in namespace.items() if name not in names and callable(value)]
    for function in (*inner, outer):
        function.__qualname__ += f"_{key}"
    pasted = numba.jit(**_USUAL, no_cpython_wrapper=True, forceinline=True)
    namespace |= {function.__name__: pasted(function) for function in inner}
    return _generated.setdefault(key, Kernel(outer, _USUAL, lambda: key, has_users_code=True))


def _cached(
    function: Callable[..., Any], library: type = Deferred, has_users_code: bool = False, **options: Any
) -> Any:
    def key() -> str:
        return digest(code_digest([compiled]), file_digest(__file__))

    file_digest(function.__code__.co_filename)  # read now: the file may be upgraded before the first call
    compiled = Kernel(function, _USUAL | options, key, library, has_users_code)
    return compiled
