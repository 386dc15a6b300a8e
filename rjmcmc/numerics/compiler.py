"""The one place that holds Numba's options and decides where compiled code is cached."""

import hashlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core.caching import FunctionCache
from platformdirs import user_cache_path

from rjmcmc.numerics import internals
from rjmcmc.numerics.internals import Deferred, Interleaved, Kernel, QuickCache

# `fastmath=True` would also assume that no value is infinite or NaN, and the samplers rely on both.
_SAFE_FAST_MATH = {"contract", "reassoc", "nsz", "arcp"}
_digests: dict[str, str] = {}
_generated: dict[str, Any] = {}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that works in its caller's buffers.

    It cannot allocate. In return it counts no references, which would cost more than a small move does.
    """
    return _cached(function, fastmath=_SAFE_FAST_MATH, _nrt=False)


def inner_kernel(function: Callable[..., Any]) -> Any:
    """Compile a kernel into its callers, since passing a record of arrays costs more than a small move."""
    return _cached(function, fastmath=_SAFE_FAST_MATH, _nrt=False, forceinline=True)


def interleaved_kernel(function: Callable[..., Any]) -> Any:
    """Compile a kernel that loops over many rows and does much to each."""
    return _cached(function, library=Interleaved, fastmath=_SAFE_FAST_MATH, _nrt=False)


def allocating_kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that makes arrays, or one that Python calls with a random generator."""
    return _cached(function, fastmath=_SAFE_FAST_MATH, _nrt=True)


def inline_kernel(function: Callable[..., Any]) -> Any:
    """Compile a scalar function into its callers' loops, with its arithmetic in the order written."""
    return _cached(function, fastmath={"contract"}, _nrt=False, forceinline=True)


def view_kernel(function: Callable[..., Any]) -> Any:
    """Paste a function into its callers, which lets it return a slice without counting references."""
    return _cached(function, inline="always")


def python_kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that calls back into Python, and so takes the GIL."""
    return _cached(function, nogil=False, _nrt=True)


def specialised(template: Any, label: str, long_body: bool = False, **names: Any) -> Any:
    """Compile a copy of a kernel in which some of its globals are bound to other values.

    A closure, or a function passed as an argument, would do the same but never hit the cache.
    `long_body` marks a loop over many rows that does much to each.
    """
    source = getattr(template, "py_func", template)
    function = FunctionType(source.__code__, source.__globals__ | names, source.__name__)
    function.__qualname__ = f"{source.__name__}_{label}".replace("-", "_")
    constants = repr([value for value in names.values() if not callable(value)])
    folder = hashlib.sha256((_digest(source) + digest_of(names.values()) + constants).encode()).hexdigest()[
        :16
    ]
    library = Interleaved if long_body else Deferred
    return _cached(function, folder, library, fastmath=_SAFE_FAST_MATH, _nrt=False)


def generated(source: str, fingerprint: str, names: dict[str, Any]) -> Any:
    """Compile the functions that the package wrote around a user's, and return the last.

    `fingerprint` must cover all that they call, beyond our own kernels among `names`.
    """
    key = hashlib.sha256((source + fingerprint + digest_of(names.values())).encode()).hexdigest()[:32]
    if key in _generated:
        return _generated[key]
    namespace = {"__name__": __name__, **names}
    # Numba caches only functions that claim a file; a notebook's have none.
    exec(compile(source, __file__, "exec"), namespace)
    *inner, outer = [value for name, value in namespace.items() if name not in names and callable(value)]
    for function in (*inner, outer):
        function.__qualname__ += f"_{key}"
    pasted = numba.njit(error_model="numpy", forceinline=True)
    namespace |= {function.__name__: pasted(function) for function in inner}
    # A user's code may need symbols that only the whole compiler defines, so it is loaded the slow way.
    return _generated.setdefault(key, _cached(outer, f"models/{key}", cache=FunctionCache))


def cache_folder() -> Path:
    """Return the folder that holds compiled code. Deleting it is always safe."""
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    return Path(chosen) / "rjmcmc" if chosen else user_cache_path("rjmcmc")


def digest_of(values: Iterable[Any]) -> str:
    """Fingerprint the files of those values that are our kernels."""
    modules = {value.py_func.__module__ for value in values if isinstance(value, Kernel)}
    return "".join(_digests.get(name, "") for name in sorted(modules))


def _cached(
    function: Callable[..., Any],
    folder: str | None = None,
    library: type = Deferred,
    cache: type = QuickCache,
    **options: Any,
) -> Any:
    if numba.config.DISABLE_JIT:
        return function
    usual = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    # Numba misses edits to callees in other files, so each state of the source gets its own folder.
    return Kernel(
        function, usual | options, str(cache_folder() / (folder or _digest(function))), library, cache
    )


def _digest(function: Callable[..., Any]) -> str:
    """Fingerprint a function's file and, through their own digests, the files of the kernels it imports."""
    module = function.__module__
    if module not in _digests:
        files = __file__, internals.__file__, function.__code__.co_filename
        digest = hashlib.sha256(b"".join(Path(file).read_bytes() for file in files))
        digest.update(digest_of(function.__globals__.values()).encode())
        _digests[module] = digest.hexdigest()[:16]
    return _digests[module]
