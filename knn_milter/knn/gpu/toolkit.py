"""Numba's CUDA target, and two machine instructions that it lacks, each with a twin in Python for the simulator."""

import importlib
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config

SIMULATED = bool(getattr(config, "ENABLE_CUDASIM", False))

# numba-cuda 0.30 names this alias as it loads, and NumPy 2.5 no longer has it.
vars(np).setdefault("row_stack", np.vstack)

# Typed as Any, because the annotations of these describe what they do outside a kernel.
cuda: Any = importlib.import_module("numba.cuda")
_driver = importlib.import_module("numba.cuda.cudadrv.driver")
int32: Any = np.int32
int64: Any = np.int64
uint32: Any = np.uint32

_Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
called: _Decorator = cuda.jit(device=True)
inlined: _Decorator = cuda.jit(device=True, inline="always")


def entry(function: Any, **options: Any) -> Any:
    """A kernel. Without link-time optimisation, the code that runs is the code that the tests inspect."""
    return cuda.jit(function) if SIMULATED else cuda.jit(function, lto=False, **options)


def upload(target: Any, source: np.ndarray) -> None:
    """Fill a 1-D device array from its like on the host. Numba's own method spends longer checking than copying."""
    if SIMULATED:
        target.copy_to_device(source)
    else:
        _driver.host_to_device(target, source, source.nbytes)


if SIMULATED:

    def _shared_array(memory: Any, shape: Any, dtype: Any) -> Any:
        """The simulator's own looks an array up and then makes it, so two threads of a block can each get their own."""
        caller = sys._getframe(1)
        return memory._allocations.setdefault((caller.f_code, caller.f_lineno), np.empty(shape, dtype))

    importlib.import_module("numba.cuda.simulator.kernelapi").FakeCUDAShared.array = _shared_array

    def load16(words: Any, piece: int) -> Any:
        """The four int32 words of an array's numbered 16-byte piece, in one load through the read-only cache."""
        if piece < 0:
            raise IndexError(piece)
        return tuple(int(words[4 * piece + word]) for word in range(4))

    def dp4a(first: int, second: int, total: int) -> Any:
        """The total plus the dot product of the four signed bytes of two words."""
        a, b = (memoryview(word.to_bytes(4, "little", signed=True)).cast("b") for word in (first, second))
        return int(total) + a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]

else:
    types = cuda.types
    intrinsic: _Decorator = importlib.import_module("numba.cuda.extending").intrinsic
    _I32, _I64 = ir.IntType(32), ir.IntType(64)

    def _assembly(builder: Any, result: Any, text: str, registers: str, operands: list[Any]) -> Any:
        function_type = ir.FunctionType(result, [operand.type for operand in operands])
        return builder.call(ir.InlineAsm(function_type, text, registers), operands)

    @intrinsic
    def _load16(typing: Any, words: Any, piece: Any) -> Any:
        four = types.UniTuple(types.int32, 4)

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            start = builder.ptrtoint(context.make_array(words)(context, builder, arguments[0]).data, _I64)
            address = builder.add(start, builder.shl(arguments[1], _I64(4)))
            text = "{ .reg .u64 at; cvta.to.global.u64 at, $4; ld.global.nc.v4.s32 {$0, $1, $2, $3}, [at]; }"
            loaded = _assembly(builder, ir.LiteralStructType([_I32] * 4), text, "=r,=r,=r,=r,l", [address])
            return context.make_tuple(builder, four, [builder.extract_value(loaded, word) for word in range(4)])

        return four(words, types.int64), emit

    @intrinsic
    def _dp4a(typing: Any, first: Any, second: Any, total: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return _assembly(builder, _I32, "dp4a.s32.s32 $0, $1, $2, $3;", "=r,r,r,r", list(arguments))

        return types.int32(types.int32, types.int32, types.int32), emit

    load16, dp4a = _load16, _dp4a
