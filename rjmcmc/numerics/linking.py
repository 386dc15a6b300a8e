"""The package's only uses of Numba's internals: how kernels are linked, and how they are loaded."""

from typing import Any

from llvmlite.binding import Linkage, set_option
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.runtime import rtsys


class _Library(JITCodeLibrary):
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


class _InterleavedLibrary(_Library):
    """For loops with a long body, in which one row's steps wait on each other: four vectors take turns."""

    def _optimize_final_module(self) -> None:
        set_option("rjmcmc", "--force-vector-interleave=4")
        try:
            super()._optimize_final_module()
        finally:
            set_option("rjmcmc", "--force-vector-interleave=0")  # which leaves the choice to LLVM again


class _InnerLibrary(JITCodeLibrary):
    """Code that is only ever pasted into callers. Optimising it and making machine code can wait for them."""

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()
        for module, linkage in (
            (self._shared_module, Linkage.linkonce_odr),
            (self._final_module, Linkage.available_externally),
        ):
            for function in module.functions:
                if not function.is_declaration and function.linkage != Linkage.internal:
                    function.linkage = linkage


class SelfContained(Compiler):
    """Makes code run the same arithmetic whether it was just compiled or came from the cache.

    Numba links into each kernel a copy of those that it calls, optimises the copies again, and exports them
    as weak symbols. A call then reaches whichever copy the process loaded first, and copies may order a sum
    differently. So a seed would give other draws on a second run. Here each kernel keeps to its own copies.
    """

    library = _Library

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        if self.state.library is None:
            kind = _InnerLibrary if self.state.flags.no_cpython_wrapper else self.library
            self.state.library = kind(self.state.targetctx.codegen(), "kernel")
            self.state.library.enable_object_caching()


class Interleaved(SelfContained):
    library = _InterleavedLibrary


class QuickCache(FunctionCache):
    """Loads a kernel without first importing the whole compiler, which takes longer than a small fit."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)
