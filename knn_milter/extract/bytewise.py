"""What the kernels that read text have in common.

Calling a kernel costs about as much as calling a method of `bytes`, and far less than a regular expression. So they
take and return `bytes`, and Python calls them like any function.
"""

from typing import Any, TypeAlias

import numpy as np
from numba import types
from numba.core import cgutils

from knn_milter.knn.emitting import call, intrinsic
from knn_milter.knn.jit import helper

Bytes: TypeAlias = Any  # `bytes` or an array of uint8, which Numba reads alike
signed: Any = np.int64  # mixing unsigned bytes with signed numbers would give floats


@intrinsic
def as_bytes(typing: Any, array: Any) -> Any:
    """A contiguous array of uint8 as `bytes`. It is copied only when it is returned to Python."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if context.enable_nrt:
            context.nrt.incref(builder, array, arguments[0])
        return arguments[0]

    return types.Bytes(types.uint8, 1, "C")(array), emit


@intrinsic
def _memchr(typing: Any, text: Any, at: Any, end: Any, byte: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data, (_, at, end, byte) = context.make_array(text)(context, builder, arguments[0]).data, arguments
        found = call(builder, "memchr", data.type, builder.gep(data, [at]), byte, builder.sub(end, at))
        place = builder.sub(builder.ptrtoint(found, at.type), builder.ptrtoint(data, at.type))
        return builder.select(cgutils.is_null(builder, found), end, place)

    return types.intp(text, types.intp, types.intp, types.intc), emit


@helper
def skip_to(text: Bytes, at: int, end: int, byte: int) -> int:
    """The place of the next such byte, or `end`."""
    return _memchr(text, at, min(end, len(text)), byte) if at < min(end, len(text)) else at


@helper
def append(text: Bytes, at: int, end: int, out: Bytes, size: int) -> int:
    """Copy `text[at:end]` to `out`. Returns its new size."""
    for i in range(end - at):
        out[np.uint64(size + i)] = text[np.uint64(at + i)]
    return size + end - at


@helper
def count(values: Any, wanted: int) -> int:
    total = 0
    for i in range(len(values)):
        total += values[i] == wanted
    return total


@helper
def is_letter(byte: int) -> bool:
    return 97 <= (byte | 32) <= 122


@helper
def is_digit(byte: int) -> bool:
    return 48 <= byte <= 57


@helper
def is_space(byte: int) -> bool:
    return byte == 32 or 9 <= byte <= 13


@helper
def spells(text: Bytes, at: int, word: Bytes) -> bool:
    """Whether the lower-case `word` stands at `at`, in any case."""
    if at < 0 or at + len(word) > len(text):
        return False
    for i in range(len(word)):  # noqa: SIM110 (Numba has no generators)
        if (text[at + i] | 32 * is_letter(text[at + i])) != word[i]:
            return False
    return True


def literal(text: bytes) -> Bytes:
    """A constant that a kernel can read without allocating."""
    return np.frombuffer(text, np.uint8)
