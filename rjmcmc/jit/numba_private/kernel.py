"""A compiled function: how it is compiled, kept on disk and called."""

import gc
import itertools
import pickle
import secrets
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import cgutils, serialize, sigutils, types, typing
from numba.core.bytecode import FunctionIdentity
from numba.core.caching import NullCache
from numba.core.compiler import Compiler, CompileResult, Flags, compile_result
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numba.core.targetconfig import ConfigStack
from numba.np.ufunc.dufunc import DUFunc

from rjmcmc.jit.cache import cache_folder, digest, file_digest, read_entry, sole_writer, write_entry
from rjmcmc.jit.numba_private.libraries import Deferred, SelfContained
from rjmcmc.jit.numba_private.records import by_address, layout

# `fastmath=True` would also assume that no value is infinite or NaN, and the samplers rely on both.
SAFE_FAST_MATH = {"contract", "reassoc", "nsz", "arcp"}
_SOURCES = [file_digest(str(path)) for path in sorted(Path(__file__).parent.glob("*.py"))]
# Only a count tells apart the names of some of Numba's own functions, and we link code from many processes.
FunctionIdentity._unique_ids = itertools.count(secrets.randbits(48))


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
        content = read_entry(self.path(signature, context.codegen()))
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
        return _rebuilt(context, *parts)

    def save_overload(self, signature: Any, result: Any) -> None:
        holds_addresses = result.library.has_dynamic_globals or not all(f.can_cache for f in result.lifted)
        if not holds_addresses:
            write_entry(self.path(signature, result.codegen), serialize.dumps(_reduced(result)))

    def path(self, signature: Any, codegen: Any) -> Path:
        versions = sys.implementation.cache_tag, np.__version__, numba.__version__, llvmlite.__version__
        machine = digest(codegen.magic_tuple(), versions)  # the system, the processor and its features
        arguments, returned = sigutils.normalize_signature(signature)
        key = digest(self.key(), _SOURCES, [layout(kind) for kind in (returned, *arguments)])
        return cache_folder() / machine / f"{self.name}-{key}.code"


def _reduced(result: Any) -> tuple[Any, ...]:
    """Return what is kept: the parts of deferred code, or None and what Numba would keep."""
    if not isinstance(result.library, Deferred):
        return None, *result._replace(type_annotation="")._reduce()
    result.fndesc.typemap = result.fndesc.calltypes = None
    return result.library.parts, result.fndesc, result.environment, result.signature


def _rebuilt(context: Any, parts: dict[str, bytes] | None, *rest: Any) -> Any:
    if parts is None:
        return CompileResult._rebuild(context, *rest)
    library, (description, environment, signature) = Deferred(context.codegen(), "kernel", parts), rest
    return compile_result(
        target_context=context,
        typing_context=context.typing_context,
        entry_point=context.get_executable(library, description, environment),
        library=library,
        fndesc=description,
        environment=environment,
        signature=signature,
        objectmode=False,
        lifted=(),
    )


class _Pipeline(Compiler):
    """Numba's compiler, with our kind of library."""

    library: type
    cache: _DiskCache

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = self.library(self.state.targetctx.codegen(), "kernel")
        self.state.library.enable_object_caching()

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        state, arguments = self.state, self.state.args
        codegen = state.targetctx.codegen()
        if self.library is SelfContained:
            state.args = tuple(map(by_address, arguments))
        with (
            _collector_paused(),
            nullcontext() if self.cache.has_users_code else _overloads_deferred(codegen),
        ):
            result = super().compile_extra(function)
        if self.library is SelfContained:  # as loading it from the cache would
            for environment in result._find_referenced_environments():
                codegen.set_env(environment.env_name, environment)
        return result._replace(signature=typing.signature(result.signature.return_type, *arguments))

    def define_pipelines(self) -> list[Any]:
        # In place of a count, so that code cached by different processes has one name for one function.
        self.state.func_id.unique_id = int(self.cache.key()[:12], 16)
        (passes,) = super().define_pipelines()
        if not self.cache.has_users_code:
            passes.run = partial(_run_with, _shared_flags(self.state.flags.nrt), passes.run)
        return [passes]


@cache
def _shared_flags(allocates: bool) -> Any:
    """Numba compiles `min`, a generator's methods and the like once for each set of its callers' flags."""
    flags = Flags()
    flags.nrt, flags.fastmath, flags.error_model = allocates, SAFE_FAST_MATH, "numpy"
    return flags


def _run_with(flags: Any, run: Callable[[Any], None], state: Any) -> None:
    with ConfigStack().enter(flags):
        run(state)


@contextmanager
def _overloads_deferred(codegen: Any) -> Iterator[None]:
    """Defer Numba's own functions too, when one of our kernels calls them."""
    before, codegen._library_class = codegen._library_class, Deferred
    try:
        yield
    finally:
        codegen._library_class = before


@contextmanager
def _collector_paused() -> Iterator[None]:
    """The compiler makes millions of objects that last until it ends, so looking for cycles is waste."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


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
        # Sorted, since the order of a set differs from one process to the next.
        settings = {
            name: sorted(value) if isinstance(value, set) else value for name, value in options.items()
        }
        on_disk = _DiskCache(
            function.__name__.strip("<>"), lambda: digest(key(), settings, library.__name__), has_users_code
        )
        pipeline = type("Pipeline", (_Pipeline,), {"library": library, "cache": on_disk})
        super().__init__(function, targetoptions=options, pipeline_class=pipeline)
        self._cache = on_disk


class _Entry(_Compiled):
    """A kernel's machine code, which is worth waiting for if another process is making it."""

    def compile(self, signature: Any) -> Any:
        if tuple(sigutils.normalize_signature(signature)[0]) in self.overloads:
            return super().compile(signature)
        with sole_writer(self._cache.path(signature, self.targetctx.codegen())):
            return super().compile(signature)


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
        return _Entry(*self._entry)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self.entry(*arguments, **named)

    def get_call_template(self, arguments: Any, named: Any) -> Any:
        """Compile once for all constants, where Numba would once for each."""
        named = {name: types.unliteral(kind) for name, kind in named.items()}
        return super().get_call_template(tuple(map(types.unliteral, arguments)), named)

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


def unpack_tuple(builder: Any, value: Any) -> list[Any]:
    """Write the LLVM code that takes a tuple apart."""
    return list(cgutils.unpack_tuple(builder, value))
