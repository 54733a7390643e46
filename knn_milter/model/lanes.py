"""A table that holds eight models side by side, and the two loops over it that training spends its time in.

`table[feature, column]` has a float for each model, so a feature is one cache line and a step on it one instruction.
Numba does not vectorise across so short an axis by itself.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from knn_milter.extract.tokens import BITS
from knn_milter.model.weights import SQUARE, WEIGHT
from knn_milter.native.arrays import Floats, aligned_zeros
from knn_milter.native.emitting import call, intrinsic, pointer

LANES = 8
_ROW, _INDEX = ir.VectorType(ir.FloatType(), LANES), cgutils.intp_t


def new_table() -> Floats:
    return aligned_zeros(2 * LANES << BITS).view("float32").reshape(-1, 2, LANES)


@contextmanager
def _each_row(context: Any, builder: Any, signature: Any, arguments: Any) -> Iterator[Any]:
    """Loop over the table's rows for the ids, which are the first two arguments."""
    ids = context.make_array(signature.args[1])(context, builder, arguments[1])
    with cgutils.for_range(builder, ids.nitems) as loop:
        feature = builder.zext(builder.load(builder.gep(ids.data, [loop.index])), _INDEX)
        offset = builder.mul(builder.and_(feature, _INDEX((1 << BITS) - 1)), _INDEX(2 * LANES))
        yield pointer(context, builder, signature.args[0], arguments[0], offset, _ROW)


@intrinsic
def add_up(typing: Any, table: Any, ids: Any, column: Any, out: Any) -> Any:
    """`out[:] = table[ids, column].sum(0)`"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        total = cgutils.alloca_once_value(builder, ir.Constant(_ROW, None))
        with _each_row(context, builder, signature, arguments) as row:
            builder.store(builder.fadd(builder.load(total), builder.load(builder.gep(row, [arguments[2]]))), total)
        builder.store(builder.load(total), pointer(context, builder, out, arguments[3], _INDEX(0), _ROW), align=4)

    return types.void(table, ids, types.intp, out), emit


@intrinsic
def move(typing: Any, table: Any, ids: Any, steps: Any) -> Any:
    """`table[ids, WEIGHT] += steps * table[ids, SQUARE]`"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        step = builder.load(pointer(context, builder, steps, arguments[2], _INDEX(0), _ROW), align=4)
        with _each_row(context, builder, signature, arguments) as row:
            weights, squares = (builder.gep(row, [_INDEX(column)]) for column in (WEIGHT, SQUARE))
            moved = call(builder, f"llvm.fmuladd.v{LANES}f32", _ROW, step, builder.load(squares), builder.load(weights))
            builder.store(moved, weights)

    return types.void(table, ids, steps), emit
