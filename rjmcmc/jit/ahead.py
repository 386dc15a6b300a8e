"""Compiling on other cores what a first run will need later. The result reaches the run by the cache.

The run depends on no such process: whatever none has begun, or one has failed at, it compiles itself.
"""

import atexit
import os
import platform
import subprocess
import sys
from contextlib import suppress

from rjmcmc import __version__
from rjmcmc.jit.cache import cache_folder, digest

_PROGRAM = "import gc, pkgutil, sys; gc.disable(); pkgutil.resolve_name(sys.argv[1])()"


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def compile_ahead(function: str) -> None:
    """Have another process call a `module:function` that compiles kernels, once in the life of the cache."""
    if not sys.executable or getattr(sys, "frozen", False):  # there is no Python to start
        return
    marker = digest(function, __version__, sys.version, platform.machine())
    with suppress(OSError):  # it has been done, or the cache cannot be written
        cache_folder().mkdir(parents=True, exist_ok=True)
        (cache_folder() / f"{marker}.started").touch(exist_ok=False)
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM, function],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        atexit.register(_stop, process)


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()
