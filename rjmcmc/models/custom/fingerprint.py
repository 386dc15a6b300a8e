"""Making a user's function, and the helpers that it calls, ready for Numba; and fingerprinting them."""

import dis
import hashlib
import secrets
import sys
from collections.abc import Iterator
from functools import partial
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

from rjmcmc.jit.numba_private import is_vectorised
from rjmcmc.models.custom.linear_algebra import without_errors

_LIBRARIES = {"numba", "numpy", "pandas", "rjmcmc", "scipy", *sys.stdlib_module_names} - {"__main__"}


class Cloner:
    """Copies functions so that every helper they name is compiled too. The originals are left alone.

    Numba freezes globals into compiled code, so `fingerprint` covers their values as well as the code.
    """

    def __init__(self) -> None:
        self._digest = hashlib.sha256()
        self._clones: dict[FunctionType, Any] = {}
        self._namespaces: list[tuple[dict[str, Any], tuple[str, ...]]] = []
        self._opaque = self._handles_errors = False

    @property
    def fingerprint(self) -> str:
        return self._digest.hexdigest()[:32]

    def cache_key(self) -> str:
        """Name the copies after their content, since compiled functions with one name can be mixed up."""
        key = secrets.token_hex(16) if self._opaque else self.fingerprint
        for j, clone in enumerate(self._clones.values()):
            getattr(clone, "py_func", clone).__qualname__ = f"user_{key}_{j}"
        return key

    def replace_linear_algebra(self) -> None:
        """Make the copies give NaN for a LinAlgError, unless one of them might catch it."""
        if not self._handles_errors:
            for namespace, names in self._namespaces:
                namespace |= {name: without_errors(value, names) for name, value in namespace.items()}

    def clone(self, value: Any, names: tuple[str, ...] = ()) -> Any:
        """Return what compiled code should see in place of a value; `names` are those its user mentions."""
        value = value.py_func if is_jitted(value) else value
        if isinstance(value, partial) and isinstance(value.func, FunctionType) and not value.args:
            value = _with_defaults(value.func, value.keywords)
        if isinstance(value, ModuleType):
            return self._module(value, names)
        if isinstance(value, FunctionType) and not _is_library(value.__module__):
            return self._function(value)
        self._note_value(value)
        return value

    def _function(self, function: FunctionType) -> Any:
        if function in self._clones:
            self._note("seen", list(self._clones).index(function))
            return self._clones[function]
        # Numba imports a function's module on loading it from the cache, so it must be one that exists.
        namespace: dict[str, Any] = {"__name__": __name__}
        cells = tuple(CellType() for _ in function.__closure__ or ())
        copy = FunctionType(function.__code__, namespace, function.__name__, function.__defaults__, cells)
        copy.__kwdefaults__ = function.__kwdefaults__
        # An index out of range would otherwise read other memory, and give a wrong answer in silence.
        self._clones[function] = numba.njit(copy, error_model="numpy", boundscheck=True)
        names = tuple(dict.fromkeys(self._code(function.__code__, function.__doc__)))
        self._note_value((function.__defaults__, tuple((function.__kwdefaults__ or {}).items())))
        namespace |= {
            n: self.clone(function.__globals__[n], names) for n in names if n in function.__globals__
        }
        self._namespaces.append((namespace, names))
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            cell.cell_contents = self.clone(original.cell_contents, names)
        return self._clones[function]

    def _code(self, code: CodeType, docstring: str | None) -> Iterator[str]:
        """Fingerprint code, with any functions inside it, and yield the globals and attributes it names."""
        self._note(code.co_code, code.co_names, code.co_varnames, code.co_argcount, code.co_exceptiontable)
        self._handles_errors |= any(step.opname == "PUSH_EXC_INFO" for step in dis.get_instructions(code))
        yield from code.co_names
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                yield from self._code(constant, None)
            else:
                self._note_value("" if docstring and constant == docstring else constant)

    def _module(self, module: ModuleType, names: tuple[str, ...]) -> ModuleType:
        self._note(module.__name__)
        if _is_library(module.__name__):
            return module
        copy = ModuleType(module.__name__)
        for name in names:
            if name in vars(module):  # without the name, a module that holds itself would never end
                setattr(copy, name, self.clone(vars(module)[name], tuple(n for n in names if n != name)))
        return copy

    def _note_value(self, value: Any) -> None:
        if isinstance(value, np.ndarray) and value.dtype != object:
            self._note(value.dtype, value.shape, hashlib.sha256(value.tobytes()).hexdigest())
        elif isinstance(value, tuple | frozenset):
            self._note(len(value), getattr(value, "_fields", None))
            for item in value if isinstance(value, tuple) else sorted(value, key=repr):
                self._note_value(item)
        elif isinstance(value, int | float | complex | str | bytes | np.generic | np.dtype | slice | None):
            self._note(value)
        else:
            source = value.__wrapped__ if is_vectorised(value) else value
            self._note(getattr(source, "__qualname__", getattr(source, "__name__", type(source).__name__)))
            harmless = isinstance(source, np.ufunc) or (
                isinstance(source, type) and issubclass(source, Exception)
            )
            home = getattr(source, "__module__", None) if hasattr(source, "__name__") else None
            # What cannot be fingerprinted is never served from the cache.
            self._opaque |= not (harmless or _is_library(home))
            self._note(home if _is_library(home) else None)

    def _note(self, *facts: Any) -> None:
        self._digest.update(repr(facts).encode())


def _with_defaults(function: FunctionType, keywords: dict[str, Any]) -> Any:
    """Write a partial as a plain function, which Numba can compile, if its keywords come last."""
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    defaults = dict(zip(names[::-1], (function.__defaults__ or ())[::-1], strict=False)) | keywords
    last = names[len(names) - len(defaults) :]
    if set(defaults) != set(last):
        return partial(function, **keywords)
    values = tuple(defaults[name] for name in last)
    return FunctionType(function.__code__, function.__globals__, None, values, function.__closure__)


def _is_library(module: str | None) -> bool:
    root = (module or "").partition(".")[0]
    if root not in sys.stdlib_module_names:
        return root in _LIBRARIES
    # A user's own file may be called statistics.py or code.py.
    path = getattr(sys.modules.get(root), "__file__", None)
    return root in _LIBRARIES and (path is None or path.startswith(sys.base_prefix))
