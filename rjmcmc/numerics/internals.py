"""The package's uses of Numba's internals: how kernels are linked, cached and called."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numba
from llvmlite.binding import Linkage, set_option
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys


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


class QuickCache(FunctionCache):
    """Loads a kernel without first importing the whole compiler, which takes longer than a small fit."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


class _Cached(CPUDispatcher):
    """A compiled function, with a kind of library and a cache folder of its own."""

    def __init__(
        self, function: Callable[..., Any], options: dict[str, Any], library: type, cache: type, folder: str
    ) -> None:
        class Pipeline(Compiler):
            def __init__(self, *arguments: Any) -> None:
                super().__init__(*arguments)
                if self.state.library is None:
                    self.state.library = library(self.state.targetctx.codegen(), "kernel")
                    self.state.library.enable_object_caching()

        super().__init__(function, targetoptions=options, pipeline_class=Pipeline)
        self._cache_kind, self._folder = cache, folder

    @global_compiler_lock
    def compile(self, signature: Any) -> Any:
        if not isinstance(self._cache, FunctionCache):
            usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, self._folder
            try:
                # With nowhere to write, each process compiles. Numba would go elsewhere, but only the
                # folder tells a kernel from its entry, or from an older one.
                with suppress(RuntimeError):
                    cache = self._cache_kind(self.py_func)
                    if Path(cache.cache_path).resolve().is_relative_to(Path(self._folder).resolve()):
                        self._cache: Any = cache
            finally:
                numba.config.CACHE_DIR = usual
        return super().compile(signature)


class Kernel(_Cached):
    """What other kernels link. Its `entry`, the machine code that Python calls, is made only if needed."""

    def __init__(
        self,
        function: Callable[..., Any],
        options: dict[str, Any],
        folder: str,
        library: type = Deferred,
        cache: type = QuickCache,
    ) -> None:
        super().__init__(function, options | {"no_cpython_wrapper": True}, library, cache, f"{folder}/linked")
        self._entry = function, options, SelfContained, cache, folder

    @cached_property
    def entry(self) -> Any:
        return _Cached(*self._entry)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self.entry(*arguments, **named)

    def __reduce__(self) -> str:
        return self.__qualname__  # pickled by name, as a function is
