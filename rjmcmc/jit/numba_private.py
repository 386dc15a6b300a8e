"""All of the package's uses of Numba's private classes: how kernels are linked, cached and called.

Each has a measured gain, given in docs/performance.md. pyproject.toml caps Numba at the tested version.
"""

import pickle
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from llvmlite.binding import Linkage, set_option
from numba.core import serialize, sigutils
from numba.core.caching import NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numba.np.ufunc.dufunc import DUFunc

from rjmcmc.jit.cache import cache_folder, digest, file_digest, read_entry, write_entry


class SelfContained(JITCodeLibrary):
    """Machine code that runs the same arithmetic whether it was just compiled or came from the cache.

    Numba links into each kernel a copy of those that it calls, optimises the copies again, and exports them
    as weak symbols. A call then reaches whichever copy the process loaded first, and copies may order a sum
    differently. So a seed would give other draws on a second run. Here each kernel keeps to its own copies.
    """

    _copies: tuple[str, ...] = ()

    def _optimize_final_module(self) -> None:
        super()._optimize_final_module()
        copies = [f for f in self._final_module.functions if f.linkage == Linkage.linkonce_odr]
        self._copies = tuple(function.name for function in copies)
        for function in copies:
            function.linkage = Linkage.internal

    def _get_module_for_linking(self) -> Any:
        module = super()._get_module_for_linking()
        for name in self._copies:  # so that a caller of two kernels holds what they share only once
            module.get_function(name).linkage = Linkage.linkonce_odr
        return module


class Interleaved(SelfContained):
    """The same for loops with a long body, whose steps wait on each other: four vectors take turns."""

    def _optimize_final_module(self) -> None:
        set_option("rjmcmc", "--force-vector-interleave=4")
        try:
            super()._optimize_final_module()
        finally:
            set_option("rjmcmc", "--force-vector-interleave=0")  # which leaves the choice to LLVM again


class Deferred(JITCodeLibrary):
    """Code for callers to link. They optimise it and make its machine code, so doing that here is waste."""

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()
        for module, linkage in (
            (self._shared_module, Linkage.linkonce_odr),
            (self._final_module, Linkage.available_externally),
        ):
            for function in module.functions:
                if not function.is_declaration and function.linkage != Linkage.internal:
                    function.linkage = linkage


@dataclass
class _DiskCache(NullCache):
    """One checksummed file for each kernel, signature and machine.

    Numba's own cache misses edits in other files and fails on a damaged one. It also numbers its files
    through an index, so that two machines which compile at once can be served each other's code.
    """

    name: str
    key: Callable[[], str]  # called late, when all the globals that a kernel names exist
    has_users_code: bool

    def load_overload(self, signature: Any, context: Any) -> Any:
        content = read_entry(self._path(signature, context.codegen()))
        if content is None:
            return None
        if self.has_users_code:  # which may need symbols that only the whole compiler defines
            context.refresh()
        else:  # importing the whole compiler takes longer than a small fit
            rtsys.initialize(context)
        try:
            parts = pickle.loads(content)
        except (ImportError, AttributeError):  # it names a class that has since moved
            return None
        return CompileResult._rebuild(context, *parts)

    def save_overload(self, signature: Any, result: Any) -> None:
        holds_addresses = result.library.has_dynamic_globals or not all(f.can_cache for f in result.lifted)
        if not holds_addresses:
            write_entry(self._path(signature, result.codegen), serialize.dumps(result._reduce()))

    def _path(self, signature: Any, codegen: Any) -> Path:
        versions = sys.implementation.cache_tag, np.__version__, numba.__version__, llvmlite.__version__
        machine = digest(codegen.magic_tuple(), versions)  # the system, the processor and its features
        arguments, returned = sigutils.normalize_signature(signature)
        key = digest(self.key(), file_digest(__file__), [_layout(kind) for kind in (returned, *arguments)])
        return cache_folder() / machine / f"{self.name}-{key}.code"


def _layout(kind: Any) -> Any:
    """Describe a type with the fields of any named tuples in it, which its own name leaves out."""
    parts = [_layout(part) for part in getattr(kind, "types", ())]
    return str(kind), getattr(kind, "instance_class", None), getattr(kind, "fields", None), parts


class _Compiled(CPUDispatcher):
    """A compiled function, with a kind of library and a cache of its own."""

    def __init__(
        self,
        function: Callable[..., Any],
        options: dict[str, Any],
        key: Callable[[], str],
        library: type,
        has_users_code: bool,
    ) -> None:
        class Pipeline(Compiler):
            def __init__(self, *arguments: Any) -> None:
                super().__init__(*arguments)
                if self.state.library is None:
                    self.state.library = library(self.state.targetctx.codegen(), "kernel")
                    self.state.library.enable_object_caching()

        super().__init__(function, targetoptions=options, pipeline_class=Pipeline)
        # Sorted, since the order of a set differs from one process to the next.
        settings = {
            name: sorted(value) if isinstance(value, set) else value for name, value in options.items()
        }
        self._cache = _DiskCache(
            function.__name__.strip("<>"), lambda: digest(key(), settings, library.__name__), has_users_code
        )


class Kernel(_Compiled):
    """What other kernels link. Its `entry`, the machine code that Python calls, is made only if needed."""

    def __init__(
        self,
        function: Callable[..., Any],
        options: dict[str, Any],
        key: Callable[[], str],
        library: type = Deferred,
        has_users_code: bool = False,
    ) -> None:
        super().__init__(function, options | {"no_cpython_wrapper": True}, key, library, has_users_code)
        self._entry = function, options, key, SelfContained, has_users_code

    @cached_property
    def entry(self) -> Any:
        return _Compiled(*self._entry)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self.entry(*arguments, **named)

    def __reduce__(self) -> str:
        return self.__qualname__  # pickled by name, as a function is

    def address(self, signature: Any) -> int:
        """Compile for one signature, or load that. The address lasts as long as the kernel does."""
        self.entry.compile(signature)
        result = self.entry.overloads[signature.args]
        return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))


def emit_call(context: Any, builder: Any, signature: Any, address: Any, arrays: Sequence[Any]) -> Any:
    """Write the LLVM code that calls a kernel's `address` with arrays, and passes on its exceptions."""
    convention, returned = context.call_conv, signature.return_type
    pointer = builder.inttoptr(address, convention.get_function_type(returned, signature.args).as_pointer())
    status, result = convention.call_function(builder, pointer, returned, signature.args, arrays)
    with builder.if_then(status.is_error, likely=False):
        convention.return_status_propagate(builder, status)
    return result


def is_vectorised(value: Any) -> bool:
    """Say whether `numba.vectorize` made this."""
    return isinstance(value, DUFunc)
