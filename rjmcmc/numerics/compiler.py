"""The one place that holds Numba's options and decides where compiled code is cached."""

import hashlib
import os
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher
from platformdirs import user_cache_path

from rjmcmc.numerics.linking import Interleaved, QuickCache, SelfContained

# `fastmath=True` would also assume that no value is infinite or NaN, and the samplers rely on both.
_SAFE_FAST_MATH = {"contract", "reassoc", "nsz", "arcp"}
_digests: dict[str, str] = {}
_generated: dict[str, Any] = {}
_choosing_folder = threading.Lock()


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that works in its caller's buffers.

    It cannot allocate. In return it counts no references, which would cost more than a small move does.
    """
    return _cached(function, fastmath=_SAFE_FAST_MATH, _nrt=False)


def inner_kernel(function: Callable[..., Any]) -> Any:
    """Compile a kernel that only other kernels call, and that Python must not.

    It is pasted into them, since passing a record of arrays costs more than a small move does.
    """
    options = {"no_cpython_wrapper": True, "forceinline": True, "_nrt": False}
    return _cached(function, cache=None, fastmath=_SAFE_FAST_MATH, **options)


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
    folder = _digest(source) + digest_of(names.values())
    pipeline = Interleaved if long_body else SelfContained
    return _cached(function, folder, fastmath=_SAFE_FAST_MATH, _nrt=False, pipeline_class=pipeline)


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
    return _generated.setdefault(key, _cached(outer, f"models/{key}", FunctionCache))


def cache_folder() -> Path:
    """Return the folder that holds compiled code. Deleting it is always safe."""
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    return Path(chosen) / "rjmcmc" if chosen else user_cache_path("rjmcmc")


def digest_of(values: Iterable[Any]) -> str:
    """Fingerprint the files of those values that are our kernels."""
    modules = {value.py_func.__module__ for value in values if isinstance(value, Dispatcher)}
    return "".join(_digests.get(name, "") for name in sorted(modules))


def _cached(
    function: Callable[..., Any], folder: str | None = None, cache: type | None = QuickCache, **options: Any
) -> Any:
    usual_options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled = numba.njit(**usual_options | {"pipeline_class": SelfContained} | options)(function)
    # Numba misses edits to callees in other files, so each state of the source gets its own folder.
    own = str(cache_folder() / (folder or _digest(function)))
    if cache and isinstance(compiled, Dispatcher):  # not so under NUMBA_DISABLE_JIT
        with _choosing_folder, suppress(RuntimeError):  # with nowhere to write, each process compiles
            usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, own
            try:
                compiled._cache = cache(function)
            finally:
                numba.config.CACHE_DIR = usual
    return compiled


def _digest(function: Callable[..., Any]) -> str:
    """Fingerprint a function's file and, through their own digests, the files of the kernels it imports."""
    module = function.__module__
    if module not in _digests:
        digest = hashlib.sha256(
            Path(__file__).read_bytes() + Path(function.__code__.co_filename).read_bytes()
        )
        digest.update(digest_of(function.__globals__.values()).encode())
        _digests[module] = digest.hexdigest()[:16]
    return _digests[module]
