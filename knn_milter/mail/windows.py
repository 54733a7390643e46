"""Bounded copies of a section of a stream. Each is the same however the stream is chunked, and is its own copy."""

import re

from knn_milter.mail.fields import CLIP_MARK, VALUE

CUT = b"\n \x1f"  # marks where bytes of a body were left out
LINE_BYTES = 256  # enough of a line to tell a boundary
RESCUED_BYTES = 2048

_LAST_FIELD = re.compile(rb"(?s).*(?=\n[^ \t])")
_USUAL_BYTES = 4096
_SLACK = 16  # for the marks and a last line end
_CUTS = 8  # a body holds two at most, unless mail imitates the mark


def uncut(body: bytes) -> list[bytes]:
    """The stretches of a body that were kept."""
    return body.split(CUT, _CUTS) if CUT[-1] in body else [body]


class BodyWindow:
    """The start and the end of a body, so that padding on one side cannot hide the other.

    Padding on both sides is mostly repetition, so it also keeps a stretch from where a new byte value first appears.
    """

    __slots__ = ("_data", "_first", "_between", "_last", "_cut", "_middle", "_found")

    def __init__(self, first: int, between: int = 0, last: int = 0) -> None:
        self._first, self._between, self._last = first, between, last
        self._data = self._middle = b""
        self._cut = self._found = False

    def add(self, more: bytes) -> None:
        data = self._data + more
        if self._cut or len(data) > self._first + self._between + self._last + _SLACK:
            start, end = data[: self._first], len(data) - self._last
            if len(self._middle) < self._between:
                self._watch(data[self._first : end], start[-_USUAL_BYTES:])
            data, self._cut = start + data[end:], True
        self._data = data

    def _watch(self, dropped: bytes, usual: bytes) -> None:
        middle = self._middle + dropped
        if not self._found:
            new = dropped.translate(None, usual)[:1]
            self._found = bool(new)
            middle = middle[max((middle.find(new) if new else len(middle)) - LINE_BYTES, 0) :]
        self._middle = middle[: self._between]

    def close(self, more: bytes) -> bytes:
        self.add(more)
        if not self._cut:
            return self._data
        middle = [_from_line(_to_line(self._middle))] if self._found else []
        return CUT.join([_to_line(self._data[: self._first]), *middle, _from_line(self._data[self._first :])])


def recut(stretches: list[bytes]) -> bytes:
    """A body made of decoded stretches, with its cuts marked and at line ends."""
    last = len(stretches) - 1
    whole_lines = [_from_line(stretch) if at else stretch for at, stretch in enumerate(stretches)]
    return CUT.join([_to_line(stretch) if at < last else stretch for at, stretch in enumerate(whole_lines)])


def _to_line(data: bytes) -> bytes:
    """Whole lines keep base64 in step, and half a line could pass for a boundary."""
    end = data.rfind(b"\n", -LINE_BYTES)
    return data[:end] if end >= 0 else data


def _from_line(data: bytes) -> bytes:
    return data[max(data.find(b"\n", 0, LINE_BYTES), 0) :]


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

    def close(self, more: bytes) -> bytes:
        self.add(more)
        if not self._kept:
            return self._data
        self._rescue(len(self._data))
        return b"".join(self._kept)
