"""The one place that holds Numba's options and decides where compiled code is cached."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.dispatcher import Dispatcher
from platformdirs import user_cache_path

# `fastmath=True` would also assume that no value is infinite or NaN, and the samplers rely on both.
_SAFE_FAST_MATH = {"contract", "reassoc", "nsz", "arcp"}
_digests: dict[str, str] = {}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that works in its caller's buffers.

    It cannot allocate. In return it counts no references, which would cost more than a small move does.
    """
    return _cached(function, fastmath=_SAFE_FAST_MATH, _nrt=False)


def allocating_kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that makes arrays, or one that Python calls with a random generator."""
    return _cached(function, fastmath=_SAFE_FAST_MATH, _nrt=True)


def inline_kernel(function: Callable[..., Any]) -> Any:
    """Compile a scalar function into its callers' loops, with its arithmetic in the order written."""
    return _cached(function, fastmath={"contract"}, _nrt=False, forceinline=True)


def cache_folder() -> Path:
    """Return the folder that holds compiled code. Deleting it is always safe."""
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    return Path(chosen) / "rjmcmc" if chosen else user_cache_path("rjmcmc")


def _cached(function: Callable[..., Any], **options: Any) -> Any:
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    if isinstance(compiled, Dispatcher):  # not so under NUMBA_DISABLE_JIT
        # Numba misses edits to callees in other files, so each state of the source gets its own folder.
        usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(cache_folder() / _digest(function))
        with suppress(RuntimeError):  # nowhere to write: compile in every process instead
            compiled.enable_caching()
        numba.config.CACHE_DIR = usual
    return compiled


def _digest(function: Callable[..., Any]) -> str:
    """Fingerprint a function's file and, through their own digests, the files of the kernels it imports."""
    module = function.__module__
    if module not in _digests:
        imported = {v.py_func.__module__ for v in function.__globals__.values() if isinstance(v, Dispatcher)}
        digest = hashlib.sha256(
            Path(__file__).read_bytes() + Path(function.__code__.co_filename).read_bytes()
        )
        digest.update("".join(_digests.get(name, "") for name in sorted(imported)).encode())
        _digests[module] = digest.hexdigest()[:16]
    return _digests[module]
