"""What becomes of a kernel's LLVM code: it is kept for callers to link, or made into machine code."""

from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

from llvmlite import binding as llvm
from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary

Parts = dict[str, bytes]  # modules' bitcode by the names that they define, each after those that it calls


class Deferred(JITCodeLibrary):
    """Code for callers to link. They optimise it and make its machine code, so doing that here is waste."""

    attribute = ""  # of its function
    codegen = SimpleNamespace(set_env=lambda *_: None)  # nothing is loaded, so there is nothing to set

    def __init__(self, codegen: Any, name: str, parts: Parts | None = None) -> None:
        super().__init__(codegen, name)
        self.parts = parts or {}
        self._finalized = bool(parts)

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if self.attribute and function.name.startswith("_ZN") and not function.is_declaration:
                function.attributes.add(self.attribute)
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        _tidy(self._codegen, module)

    def finalize(self) -> None:
        self._finalize_dynamic_globals()
        self._dynamic_globals += [name for each in self._linking_libraries for name in each._dynamic_globals]
        self.parts = _parts(self._linking_libraries) | _part(self._final_module)
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        """Serve a caller that Numba compiles in its own way, such as a user's function."""
        self._ensure_finalized()
        *called, own = self.parts.values()
        return _link(llvm.parse_bitcode(own), called)

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class Inlined(Deferred):
    """The same, copied into every caller. Numba's `forceinline` would spread to the functions it calls."""

    attribute = "alwaysinline"


class MostlyInlined(Deferred):
    """The same, copied into its callers unless it is long."""

    attribute = "inlinehint"


class Interleaved(Deferred):
    """For loops with a long body, whose steps wait on each other: four vectors take turns.

    That is an option of LLVM as a whole, so these loops are optimised now, apart from their callers.
    """

    def finalize(self) -> None:
        llvm.set_option("rjmcmc", "--force-vector-interleave=4")
        try:
            _link_and_optimise(self)
        finally:
            llvm.set_option("rjmcmc", "--force-vector-interleave=0")  # which leaves the choice to LLVM again
        self._linking_libraries.clear()
        super().finalize()


class SelfContained(JITCodeLibrary):
    """Machine code that runs the same arithmetic whether it was just compiled or came from the cache.

    Numba links into each kernel a copy of those that it calls, optimises the copies again, and exports them
    as weak symbols. A call then reaches whichever copy the process loaded first, and copies may order a sum
    differently. So a seed would give other draws on a second run. Here each kernel keeps to its own copies.
    """

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.name.startswith("_ZN7cpython"):  # it is long, and only unpacks Python's arguments
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        _tidy(self._codegen, module)

    def finalize(self) -> None:
        _link_and_optimise(self)
        self._final_module.verify()
        self._finalize_final_module()

    def _get_module_for_linking(self) -> Any:
        """Return only the names that are looked up after loading from the cache, since nothing links this."""
        exported = _defined(self._final_module, Linkage.external, Linkage.common, Linkage.linkonce_odr)
        return llvm.parse_assembly("\n".join(f'@"{value.name}" = global i8 0' for value in exported))


def _tidy(codegen: Any, module: Any) -> None:
    """Move variables into registers and drop idle counts of references, which leaves a fraction to link."""
    module.data_layout = codegen._data_layout
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.add_refprune_pass()
    passes.run(module, codegen._pass_builder())


def _link_and_optimise(library: Any) -> None:
    module = _link(library._final_module, _parts(library._linking_libraries).values())
    passes, builder = library._codegen._module_pass_manager()
    passes.run(module, builder)
    for function in _defined(module, Linkage.linkonce_odr):
        if function.is_function:
            function.linkage = Linkage.internal


def _defined(module: Any, *linkages: Any) -> list[Any]:
    values = (*module.functions, *module.global_variables)
    return [value for value in values if not value.is_declaration and value.linkage in linkages]


def _part(module: Any) -> Parts:
    for value in _defined(module, Linkage.external, Linkage.common):
        value.linkage = Linkage.linkonce_odr  # so that a caller keeps only what it uses
    return {" ".join(value.name for value in _defined(module, Linkage.linkonce_odr)): module.as_bitcode()}


def _parts(libraries: list[Any]) -> Parts:
    parts: Parts = {}
    for library in dict.fromkeys(libraries):
        if not hasattr(library, "parts"):  # one of Numba's own
            library.parts = _part(library._get_module_for_linking().clone())
        parts |= library.parts
    return parts


def _link(module: Any, parts: Iterable[bytes]) -> Any:
    for bitcode in reversed([*parts]):  # callers first, since the linker takes only what is already wanted
        module.link_in(llvm.parse_bitcode(bitcode))
    return module
