"""What lets a large reader in Numba be written as ordinary functions over objects with named fields.

Numba miscompiles `:=`, so kernels do without it.
"""

import mmap
import typing
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import llvmlite.binding as llvm
import numba
import numpy as np
from numba import types
from numba.core import codegen, compiler

Small = Annotated[int, np.int32]
Byte = Annotated[int, np.uint8]
NONE = -1  # in place of a number in a table

# Private parts of Numba, which have no annotations.
_Library: Any = codegen.JITCodeLibrary
_Compiler: Any = compiler.Compiler


class _PartLibrary(_Library):  # type: ignore[misc, unused-ignore]
    """The code of a function that only kernels call.

    Numba would optimise it and turn it into machine code, together with all that it calls, and do so again for each
    caller. This leaves both to the kernel at the top.
    """

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if not function.is_declaration and function.linkage == llvm.Linkage.external:
                function.linkage = llvm.Linkage.linkonce_odr  # dropped where nothing calls it
        self._shared_module = self._final_module.clone()
        passes, builder = self._codegen._module_pass_manager(opt=0)
        passes.add_global_dead_code_eliminate_pass()
        passes.run(self._final_module, builder)


class _PartCompiler(_Compiler):  # type: ignore[misc, unused-ignore]
    def define_pipelines(self) -> Any:
        self.state.library = _PartLibrary(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        return super().define_pipelines()


class _WholeLibrary(_Library):  # type: ignore[misc, unused-ignore]
    """The code of a kernel and its parts. Once those are private to it, LLVM can drop their unused arguments."""

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if not function.is_declaration and function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = llvm.Linkage.internal
        super()._optimize_final_module()

    def serialize_using_object_code(self) -> Any:
        """Numba keeps all the source code, for other kernels to inline. None calls this one, so its names will do."""
        entries = (each for each in self._final_module.functions if each.linkage == llvm.Linkage.external)
        names = "".join(f'define void @"{each.name}"() {{ret void}}\n' for each in entries if not each.is_declaration)
        return self.name, "object", (self._get_compiled_object(), llvm.parse_assembly(names).as_bitcode())


class WholeCompiler(_Compiler):  # type: ignore[misc, unused-ignore]
    """For a kernel with many parts, which only Python calls: `@kernel(pipeline_class=WholeCompiler)`."""

    def define_pipelines(self) -> Any:
        self.state.library = _WholeLibrary(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        self.state.library.enable_object_caching()
        return super().define_pipelines()


def _widened(given: Any) -> Any:
    plain = given.literal_type if isinstance(given, types.Literal) else given
    return types.int64 if isinstance(plain, types.Integer) else plain


def _part[F: Callable[..., Any]](function: F, is_inlined: bool) -> F:
    options: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    part = numba.njit(error_model="numpy", pipeline_class=_PartCompiler, forceinline=is_inlined, **options)(function)
    # Numba would compile it anew for each constant, and each width of integer, that it is called with.
    template = part.get_call_template
    part.get_call_template = lambda arguments, keywords: template(tuple(map(_widened, arguments)), keywords)
    return typing.cast(F, part)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """A small part of a kernel. It allocates nothing, and its integers have 64 bits and a sign."""
    return _part(function, True)


def routine[F: Callable[..., Any]](function: F) -> F:
    """As `inlined`, for a part that is too large to copy into each caller."""
    return _part(function, False)


def _layout(annotation: Any) -> Any:
    if typing.get_origin(annotation) is Annotated:
        kind, detail = typing.get_args(annotation)[:2]
        return (_layout(typing.get_args(kind)[0]), (detail,)) if typing.get_origin(kind) is list else detail
    if annotation in (int, float, bool):
        return annotation
    fields = typing.get_type_hints(annotation, include_extras=True)
    return np.dtype([(name, _layout(kind)) for name, kind in fields.items()], align=True)


def new_record[R](fields: type[R]) -> Sequence[R]:
    """Zeros, laid out as the class's annotations say. `Annotated[list[X], N]` stands for N of X.

    It comes as an array of one, because Python takes long to hand a bare record to a kernel. Kernels pass records by
    reference, and their memory costs nothing until it is written to.
    """
    layout = _layout(fields)
    memory = mmap.mmap(-1, layout.itemsize, mmap.MAP_PRIVATE)  # NumPy's own would come in pages of 2 MB
    return typing.cast(Sequence[R], np.frombuffer(memory, layout))
