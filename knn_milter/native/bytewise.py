"""What the kernels that read text have in common.

Calling a kernel costs about as much as calling a method of `bytes`, and far less than a regular expression. So they
take and return `bytes`, and Python calls them like any function.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from knn_milter.native import chars
from knn_milter.native.emitting import call, intrinsic
from knn_milter.native.parts import inlined

type Bytes = Any  # `bytes` or an array of uint8, which Numba reads alike


def literal(text: bytes) -> Bytes:
    """A constant that a kernel can read without allocating."""
    return np.frombuffer(text, np.uint8)


def byte_set(members: bytes) -> Bytes:
    """A table that says of each byte whether it is one of these."""
    return literal(bytes(byte in members for byte in range(256)))


LOWER_CASE = literal(bytes(range(256)).lower())
WHITE_SPACE = b" \t\n\f\r"  # as HTML and CSS have it
_IS_SPACE = byte_set(WHITE_SPACE)
_HEX_DIGITS = np.array([b"0123456789abcdef".find(byte) for byte in LOWER_CASE.tolist()], np.int8)


@intrinsic
def _as_bytes(typing: Any, array: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if context.enable_nrt:
            context.nrt.incref(builder, array, arguments[0])
        return arguments[0]

    return types.Bytes(types.uint8, 1, "C")(array), emit


# A contiguous array of uint8 as `bytes`. It is copied only when it is returned to Python.
as_bytes: Callable[[Bytes], bytes] = _as_bytes


@intrinsic
def _memchr(typing: Any, text: Any, at: Any, end: Any, byte: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data, (_, at, end, byte) = context.make_array(text)(context, builder, arguments[0]).data, arguments
        found = call(builder, "memchr", data.type, builder.gep(data, [at]), byte, builder.sub(end, at))
        place = builder.sub(builder.ptrtoint(found, at.type), builder.ptrtoint(data, at.type))
        return builder.select(builder.icmp_unsigned("==", found, found.type(None)), end, place)

    return types.intp(text, types.intp, types.intp, types.intc), emit


@intrinsic
def _memmove(typing: Any, out: Any, to: Any, text: Any, at: Any, size: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        target = builder.gep(context.make_array(out)(context, builder, arguments[0]).data, [arguments[1]])
        source = builder.gep(context.make_array(text)(context, builder, arguments[2]).data, [arguments[3]])
        call(builder, "memmove", target.type, target, source, arguments[4])
        return arguments[4]

    return types.intp(out, types.intp, text, types.intp, types.intp), emit


@intrinsic
def _memcmp(typing: Any, text: Any, one: Any, other: Any, size: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(text)(context, builder, arguments[0]).data
        starts = [builder.gep(data, [at]) for at in arguments[1:3]]
        return call(builder, "memcmp", context.get_value_type(types.intc), *starts, arguments[3])

    return types.intc(text, types.intp, types.intp, types.intp), emit


@inlined
def is_repeat(text: Bytes, start: int, end: int, other_start: int, other_end: int) -> bool:
    """Whether two spans of a text hold the same bytes."""
    is_inside = min(start, other_start) >= 0 and max(end, other_end) <= len(text) and start <= end
    return is_inside and end - start == other_end - other_start and not _memcmp(text, start, other_start, end - start)


@inlined
def peek(text: Bytes, at: int) -> int:
    """The byte at `at`, or NUL outside the text."""
    return int(np.int64(text[np.uint64(at)])) if np.uint64(at) < np.uint64(len(text)) else chars.NUL


@inlined
def skip_to(text: Bytes, at: int, end: int, byte: int) -> int:
    """The place of the next such byte, or `end`."""
    end = min(end, len(text))
    return int(_memchr(text, at, end, byte)) if at < end else at


@inlined
def skip_to_any(text: Bytes, at: int, end: int, wanted: Bytes) -> int:
    """The place of the next byte that is in a `byte_set`, or `end`."""
    while at < end and not wanted[text[np.uint64(at)]]:
        at += 1
    return at


@inlined
def skip_space(text: Bytes, at: int, end: int) -> int:
    while at < end and _IS_SPACE[text[np.uint64(at)]]:
        at += 1
    return at


@inlined
def skip_space_back(text: Bytes, start: int, end: int) -> int:
    """Where `text[start:end]` ends without its last white space."""
    while start < end and _IS_SPACE[text[np.uint64(end - 1)]]:
        end -= 1
    return end


@inlined
def append(text: Bytes, at: int, end: int, out: Bytes, size: int) -> int:
    """Copy `text[at:end]`, or as much as fits, to `out`. Returns its new size."""
    wanted = min(min(end, len(text)) - at, len(out) - size)
    return size + int(_memmove(out, size, text, at, wanted)) if wanted > 0 else size


@inlined
def append_byte(byte: int, out: Bytes, size: int) -> int:
    """Append a byte if it fits. Returns the new size."""
    if size >= len(out):
        return size
    out[np.uint64(size)] = byte
    return size + 1


@inlined
def append_character(code: int, out: Bytes, size: int) -> int:
    """Append a character in UTF-8. Returns the new size."""
    if code < chars.NON_ASCII:
        return append_byte(code, out, size)
    following = 1 if code < 0x800 else 2 if code < 0x10000 else 3
    length_mark = 0xC0 if following == 1 else 0xE0 if following == 2 else 0xF0
    size = append_byte(length_mark | (code >> (6 * following)), out, size)
    for left in range(following - 1, -1, -1):
        six_bits = (code >> (6 * left)) & 0x3F
        size = append_byte(0x80 | six_bits, out, size)
    return size


@inlined
def count(values: Any, wanted: int) -> int:
    total = 0
    for i in range(len(values)):
        total += values[i] == wanted
    return total


@inlined
def is_letter(byte: int) -> bool:
    return chars.SMALL_A <= (byte | chars.LOWER_CASE_BIT) <= chars.SMALL_Z


@inlined
def is_digit(byte: int) -> bool:
    return chars.ZERO <= byte <= chars.NINE


@inlined
def is_space(byte: int) -> bool:
    return bool(_IS_SPACE[np.uint8(byte)])


@inlined
def is_continuation(byte: int) -> bool:
    """Whether it is a later byte of a character in UTF-8."""
    return byte & 0xC0 == 0x80


@inlined
def lower(byte: int) -> int:
    return int(np.int64(LOWER_CASE[np.uint8(byte)]))


@inlined
def hex_digit(byte: int) -> int:
    """Its value, or -1."""
    return int(np.int64(_HEX_DIGITS[np.uint8(byte)]))


@inlined
def spells(text: Bytes, at: int, word: Bytes) -> bool:
    """Whether the lower-case `word` stands at `at`, in any case."""
    for i in range(len(word)):  # noqa: SIM110 (Numba has no generators)
        if lower(peek(text, at + i)) != word[i]:
            return False
    return True
