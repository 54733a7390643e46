"""Vector operations for the CPU kernels, which LLVM's auto-vectoriser does not find.

A `Lanes` value is one int32 for each of 32 references. All of it is portable LLVM IR, which becomes SSE2, AVX2,
AVX-512 or NEON, except that `dot` is one instruction where the processor has AVX-512 VNNI. Offsets count elements
from the start of a contiguous array and are not checked.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import models, register_model

from knn_milter.native.emitting import call, intrinsic, pointer

LANES = 32
KEY_LANES = 8
VNNI = "+avx512vnni" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")
# Without VNNI, four bytes of a query are kept as two int16 pairs: the even columns, then the odd ones.
QUERY_WORDS = 1 if VNNI else 2

_I8, _I16, _I32, _I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
_LANES = ir.VectorType(_I32, LANES)


class Lanes(types.Type):
    """Numba's type for LANES words of 32 bits in vector registers."""


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _LANES)  # type: ignore[no-untyped-call, unused-ignore]


lanes = Lanes("Lanes")


def _pick(builder: Any, first: Any, second: Any, places: Any) -> Any:
    places = list(places)
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_I32, len(places)), places))


def _spread(builder: Any, value: Any, count: int = LANES) -> Any:
    one = builder.insert_element(ir.Constant(ir.VectorType(value.type, count), None), value, _I32(0))
    return _pick(builder, one, one, [0] * count)


def _dot_bytes(builder: Any, total: Any, references: Any, query: Any) -> Any:
    operands = total, references, _spread(builder, builder.load(query))
    halves = []
    for start in (0, 16):
        half = [_pick(builder, operand, operand, range(start, start + 16)) for operand in operands]
        halves.append(call(builder, "llvm.x86.avx512.vpdpbusd.512", half[0].type, *half))
    return _pick(builder, halves[0], halves[1], range(LANES))


def _dot_pairs(builder: Any, total: Any, references: Any, query: Any) -> Any:
    """Widen, multiply and add neighbours: the shape that x86 selects as pmaddwd."""
    shorts, wide = ir.VectorType(_I16, 2 * LANES), ir.VectorType(_I32, 2 * LANES)
    both = builder.bitcast(references, shorts)
    even = builder.and_(both, _spread(builder, _I16(0xFF), 2 * LANES))
    odd = builder.lshr(both, _spread(builder, _I16(8), 2 * LANES))
    for word, columns in enumerate((even, odd)):
        pair = builder.bitcast(_spread(builder, builder.load(builder.gep(query, [_I32(word)]))), shorts)
        products = builder.mul(builder.sext(columns, wide), builder.sext(pair, wide))
        first, second = (_pick(builder, products, products, range(start, 2 * LANES, 2)) for start in (0, 1))
        total = builder.add(total, builder.add(first, second))
    return total


@intrinsic
def zeros(typing: Any) -> Any:
    return lanes(), lambda context, builder, signature, arguments: ir.Constant(_LANES, None)


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(pointer(context, builder, array, arguments[0], arguments[1], _LANES), align=4)

    return lanes(array, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, offset: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], pointer(context, builder, array, arguments[0], arguments[1], _LANES), align=4)

    return types.void(array, types.intp, lanes), emit


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Start loading one `Lanes` into the cache. An offset outside the array is harmless."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start = pointer(context, builder, array, arguments[0], arguments[1], _I8)
        for line in range(0, 4 * LANES, 64):
            address = builder.gep(start, [_I32(line)])
            call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(3), _I32(1))

    return types.void(array, types.intp), emit


@intrinsic
def add(typing: Any, first: Any, second: Any) -> Any:
    return lanes(lanes, lanes), lambda context, builder, signature, arguments: builder.add(*arguments)


@intrinsic
def dot(typing: Any, total: Any, references: Any, queries: Any, group: Any) -> Any:
    """Add to each lane the product of its four unsigned bytes with the four signed columns of a query's group."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        offset = builder.mul(arguments[3], arguments[3].type(QUERY_WORDS))
        query = pointer(context, builder, queries, arguments[2], offset, _I32)
        return (_dot_bytes if VNNI else _dot_pairs)(builder, arguments[0], arguments[1], query)

    return lanes(lanes, lanes, queries, types.intp), emit


@intrinsic
def levels(typing: Any, packed: Any, shift: Any, step: Any, lowest: Any) -> Any:
    """In each byte, `lowest` plus `step` times the four bits at `shift`. That must fit the byte."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def shorts(value: Any) -> Any:
            return _spread(builder, value, 2 * LANES)

        both = builder.bitcast(arguments[0], ir.VectorType(_I16, 2 * LANES))
        bits = builder.and_(builder.lshr(both, shorts(arguments[1])), shorts(_I16(0x0F0F)))
        twice_lowest = builder.mul(arguments[3], _I16(0x0101))
        return builder.bitcast(builder.add(builder.mul(bits, shorts(arguments[2])), shorts(twice_lowest)), _LANES)

    return lanes(lanes, types.int16, types.int16, types.int16), emit


@intrinsic
def distances(typing: Any, norms: Any, products: Any, constant: Any) -> Any:
    """norms - 2 * products + constant. The steps may wrap round; the result is right if it fits."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        twice = builder.add(arguments[1], arguments[1])
        return builder.sub(builder.add(arguments[0], _spread(builder, arguments[2])), twice)

    return lanes(lanes, lanes, types.int32), emit


@intrinsic
def at_most(typing: Any, values: Any, bound: Any) -> Any:
    """One bit for each lane whose value does not exceed the bound."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flags = builder.icmp_signed("<=", arguments[0], _spread(builder, arguments[1]))
        return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), _I64)

    return types.int64(lanes, types.int32), emit


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(1))

    return types.int64(types.int64), emit


@intrinsic
def insert(typing: Any, keys: Any, offset: Any, length: Any, key: Any) -> Any:
    """Put a key into a sorted run, a multiple of KEY_LANES long, and drop the largest. No branch depends on a key."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array, start, count, new = arguments
        vector = ir.VectorType(_I64, KEY_LANES)
        new = _spread(builder, new, KEY_LANES)
        previous = cgutils.alloca_once_value(builder, new)
        with cgutils.for_range_slice(builder, start, builder.add(start, count), start.type(KEY_LANES)) as (place, _):
            address = pointer(context, builder, keys, array, place, vector)
            old = builder.load(address, align=8)
            shifted = _pick(builder, builder.load(previous), old, range(KEY_LANES - 1, 2 * KEY_LANES - 1))
            larger = call(builder, f"llvm.smax.v{KEY_LANES}i64", vector, shifted, new)
            builder.store(call(builder, f"llvm.smin.v{KEY_LANES}i64", vector, old, larger), address, align=8)
            builder.store(old, previous)

    return types.void(keys, types.intp, types.intp, types.int64), emit
