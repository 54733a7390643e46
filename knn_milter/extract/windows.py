"""Bounded copies of a section of a stream. Each is the same however the stream is chunked, and is its own copy."""

import re

from knn_milter.extract.fields import CLIP_MARK, VALUE

CUT = b"\n \x1f"  # marks where bytes of a body were left out
LINE_BYTES = 256  # enough of a line to tell a field's name or a boundary
RESCUED_BYTES = 4096

_LAST_FIELD = re.compile(rb"(?s).*(?=\n[^ \t])")
_SLACK = 16  # for a mark and a last line end


class BodyWindow:
    """The start and the end of a body, so that padding on one side cannot hide the other."""

    __slots__ = ("_data", "_first", "_last", "_cut")

    def __init__(self, first: int, last: int) -> None:
        self._data, self._first, self._last, self._cut = b"", first, last, False

    def add(self, more: bytes) -> None:
        data = self._data + more
        if self._cut or len(data) > self._first + self._last + _SLACK:
            data, self._cut = data[: self._first] + data[len(data) - self._last :], True
        self._data = data

    def close(self) -> bytes:
        if not self._cut:
            return self._data
        start, end = self._data[: self._first], self._data[self._first :]
        # Whole lines keep base64 in step, and half a line could pass for a boundary.
        if (line := start.rfind(b"\n", -LINE_BYTES)) >= 0:
            start = start[:line]
        return start + CUT + end[max(end.find(b"\n", 0, LINE_BYTES), 0) :]


class HeadWindow:
    """The start of a head, and from the rest, however long, the first of each field that reading depends on."""

    __slots__ = ("_data", "_first", "_wanted", "_kept")

    def __init__(self, first: int, wanted: tuple[bytes, ...]) -> None:
        self._data, self._first, self._wanted = b"", first, wanted
        self._kept: list[bytes] = []  # empty until it overflows

    def add(self, more: bytes) -> None:
        self._data = data = self._data + more
        if not self._kept:
            if len(data) <= self._first + len(self._wanted) * RESCUED_BYTES + _SLACK:
                return
            whole = _LAST_FIELD.match(data, 0, self._first)
            end = whole.end() if whole else 0
            self._kept, self._data = [data[:end], b"\n%b: 1" % CLIP_MARK], data[end:]
        self._rescue(len(self._data) - RESCUED_BYTES)

    def _rescue(self, before: int) -> None:
        lower, at = self._data.lower(), 0
        while self._wanted:
            found = re.compile(rb"\n(%b)%b" % (b"|".join(self._wanted), VALUE)).search(lower, at)
            if not found or found.start() >= before:
                break
            self._kept.append(self._data[found.start() : min(found.end(), found.start() + RESCUED_BYTES)].rstrip())
            self._wanted, at = tuple(name for name in self._wanted if name != found[1]), found.end()
        self._data = self._data[max(before, 0) :]

    def close(self) -> bytes:
        if not self._kept:
            return self._data
        self._rescue(len(self._data))
        return b"".join(self._kept)
