"""Compiled code on disk: where it is kept, what its key covers, and files that are whole or ignored."""

import hashlib
import inspect
import os
import secrets
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from enum import Enum
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from platformdirs import user_cache_path

_LIBRARIES = {"llvmlite", "numba", "numpy", "scipy", *sys.stdlib_module_names}
_SCALARS = int | float | complex | str | bytes | np.generic | np.dtype | slice | Enum | None
_LONGEST_WAIT = 30  # seconds
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def cache_folder() -> Path:
    """Return the folder that holds compiled code. Deleting it is always safe."""
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    return Path(chosen) / "rjmcmc" if chosen else user_cache_path("rjmcmc")


def read_entry(path: Path) -> bytes | None:
    """Return what was written, or None if the file is absent, unreadable or damaged."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return content if hashlib.sha256(content).digest() == checksum else None


def write_entry(path: Path, content: bytes) -> None:
    """Store an entry if the disk allows. If not, the next process compiles it again."""
    partial = path.with_name(f"{secrets.token_hex(8)}.partial")
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(hashlib.sha256(content).digest() + content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Wait a while for any other process that is making this entry. Two writers would only waste time."""
    if os.path.exists(path):  # noqa: PTH110, since that would raise in a folder that cannot be read
        yield
        return
    from filelock import FileLock

    lock = FileLock(path.with_suffix(".lock"), timeout=_LONGEST_WAIT, fallback_to_soft=False)
    with suppress(OSError):  # of which a timeout is one
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
        with suppress(OSError):
            path.with_suffix(".lock").unlink()


def digest(*facts: Any) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


@cache
def file_digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def code_digest(values: Iterable[Any]) -> str:
    """Fingerprint values with all that Numba would freeze into their machine code.

    For a function that is its source file, the globals that it names, and the same for all that it calls.
    """
    seen: dict[FunctionType, int] = {}
    return digest([_described(value, (), seen) for value in values])


def _described(value: Any, names: tuple[str, ...], seen: dict[FunctionType, int]) -> Any:
    """Return plain facts about a value. `names` are the globals and attributes that its user mentions."""
    if isinstance(value, _SCALARS):
        return repr(value)
    if isinstance(value, np.ndarray):
        return value.dtype.descr, value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, tuple):
        return getattr(value, "_fields", ()), [_described(item, names, seen) for item in value]
    if isinstance(value, ModuleType):
        if _is_library(value.__name__):
            return value.__name__
        return _members(vars(value), names, seen)
    if isinstance(value, type):
        return value.__qualname__, getattr(value, "_fields", ()), getattr(value, "_field_defaults", ())
    function = inspect.unwrap(value)
    if not isinstance(function, FunctionType) or _is_library(function.__module__):
        return getattr(value, "__name__", type(value).__name__)
    if function in seen:
        return seen[function]
    seen[function] = len(seen)
    code, own_names = function.__code__, tuple(dict.fromkeys(_names(function.__code__)))
    if function is value:  # a plain function, which an `overload` elsewhere in its file stands in for
        own_names += tuple(name for name in function.__globals__ if name.isupper())
    place = function.__module__, function.__qualname__, file_digest(code.co_filename), code.co_firstlineno
    bound = function.__defaults__, tuple(cell.cell_contents for cell in function.__closure__ or ())
    return place, _described(bound, own_names, seen), _members(function.__globals__, own_names, seen)


def _members(namespace: dict[str, Any], names: tuple[str, ...], seen: dict[FunctionType, int]) -> Any:
    # Without the name itself, since modules that hold each other would never end.
    return [
        (name, _described(namespace[name], tuple(other for other in names if other != name), seen))
        for name in names
        if name in namespace
    ]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _is_library(module: str) -> bool:
    return module != "__main__" and module.partition(".")[0] in _LIBRARIES
