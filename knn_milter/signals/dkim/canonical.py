"""The canonical forms of RFC 6376, section 3.4. A bare LF counts as CRLF, as in a saved file."""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from knn_milter.native import chars
from knn_milter.native.bytewise import Bytes, append, as_bytes, peek
from knn_milter.native.jit import kernel
from knn_milter.native.parts import inlined

CRLF = b"\r\n"
BLANKS = b" \t"
_RETURN = ord("\r")
_LINE_END_BYTES = len(CRLF)
_BLOCK_BYTES = 32  # are checked at once
_PIECE_BYTES = 64 << 10
_MANY_LINE_ENDS = 4096


class Field(NamedTuple):
    name: bytes  # all before the colon
    value: bytes  # all after it, still folded, less the last line end


@inlined
def _may_change(text: Bytes, start: int, is_relaxed: bool) -> bool:
    """Of a block that has a byte on each side. It has no branches, so that it compiles to vector instructions."""
    found = np.uint8(0)
    for offset in range(_BLOCK_BYTES):
        at = start + offset
        before, byte, after = text[np.uint64(at - 1)], text[np.uint64(at)], text[np.uint64(at + 1)]
        is_bare_line_end = (byte == chars.NEWLINE) & (before != _RETURN)
        is_extra_blank = (byte == chars.TAB) | ((byte == chars.SPACE) & (after <= chars.SPACE))
        found = np.uint8(found | np.uint8(is_bare_line_end | (is_relaxed & is_extra_blank)))
    return bool(found)


@inlined
def _is_blank(byte: int) -> bool:
    return (byte == chars.SPACE) | (byte == chars.TAB)


@inlined
def _rewrite(text: Bytes, start: int, end: int, is_relaxed: bool, out: Bytes, size: int) -> int:
    """Append the canonical form of `text[start:end]`. Returns the new size."""
    for at in range(start, end):
        byte = peek(text, at)
        if byte <= chars.SPACE:
            if byte == chars.NEWLINE and peek(text, at - 1) != _RETURN:
                out[np.uint64(size)] = _RETURN
                size += 1
            elif is_relaxed and _is_blank(byte):
                after = peek(text, at + 1)
                ends_line = after == chars.NEWLINE or (after == _RETURN and peek(text, at + 2) == chars.NEWLINE)
                if ends_line or _is_blank(after):
                    continue
                byte = chars.SPACE
        out[np.uint64(size)] = byte
        size += 1
    return size


@kernel
def _canonical(text: bytes, is_relaxed: bool) -> tuple[bytes, int]:
    """The text in canonical form but without the line ends at its end, and the number of those."""
    out, size = np.empty(2 * len(text), np.uint8), 0
    for start in range(0, len(text), _BLOCK_BYTES):
        end = min(start + _BLOCK_BYTES, len(text))
        if start == 0 or end == len(text) or _may_change(text, start, is_relaxed):
            size = _rewrite(text, start, end, is_relaxed, out, size)
        else:
            size = append(text, start, end, out, size)
    line_ends = 0
    while peek(out, size - 1) == chars.NEWLINE:
        size, line_ends = size - _LINE_END_BYTES, line_ends + 1
    return as_bytes(out[:size]), line_ends


def canonical_head(fields: Iterable[Field], is_relaxed: bool) -> bytes:
    """The last field gets no line end, as a signature's own must not."""
    if is_relaxed:
        lines = [
            b"%b:%b" % (name.rstrip(BLANKS).lower(), value.replace(CRLF, b"").replace(b"\n", b"").lstrip(BLANKS))
            for name, value in fields
        ]
    else:
        lines = [b":".join(field) for field in fields]
    return _canonical(CRLF.join([*lines, b""]), is_relaxed)[0]


class Digest(NamedTuple):
    sha256: bytes
    length: int  # of the canonical body


class BodyHash:
    """Takes a body of any size, in chunks that may end anywhere."""

    def __init__(self, is_relaxed: bool) -> None:
        self._is_relaxed = is_relaxed
        self._hash = hashlib.sha256()
        self._length = 0
        self._undecided = b""  # a blank, a CR or both, whose fate depends on what follows
        self._line_ends = 0  # held back, since those that end the body do not count

    def update(self, chunk: bytes) -> None:
        for at in range(0, len(chunk), _PIECE_BYTES):
            text = self._undecided + chunk[at : at + _PIECE_BYTES]
            decided = text.removesuffix(b"\r")
            ending = text[len(decided) :]
            if self._is_relaxed and decided.endswith((b" ", b"\t")):
                decided, ending = decided.rstrip(BLANKS), b" " + ending
            self._undecided = ending
            self._take(decided)

    def finish(self) -> Digest:
        """Call it once."""
        if self._undecided:
            self._take(self._undecided + CRLF)
        if self._length or not self._is_relaxed:
            self._write(CRLF)
        return Digest(self._hash.digest(), self._length)

    def _take(self, text: bytes) -> None:
        content, line_ends = _canonical(text, self._is_relaxed)
        if content:
            while self._line_ends:
                count = min(self._line_ends, _MANY_LINE_ENDS)
                self._write(CRLF * count)
                self._line_ends -= count
            self._write(content)
        self._line_ends += line_ends

    def _write(self, content: bytes) -> None:
        self._hash.update(content)
        self._length += len(content)
