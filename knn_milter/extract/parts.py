"""Cut a stream of mail into its header and a flat list of MIME parts, each of bounded size.

MIME libraries want the whole message in memory and refuse some real mail. This only finds where sections start and
end, accepts anything, and gives the same result however the stream is chunked.
"""

import re
from typing import NamedTuple

CUT = b"\n \x1f\n"  # marks where bytes were left out; it starts with a space so that it may sit inside a header
HEADER_BYTES = (192 << 10, 64 << 10)  # kept from the start, and from the end
TEXT_BYTES = 512 << 10  # of one part; three quarters from its start and the rest from its end
ALL_TEXT_BYTES = 1 << 20
ATTACHMENT_BYTES = 512
KEPT_PARTS = 200  # beyond these only text parts are kept
KEPT_TEXT_PARTS = 400
READ_PARTS = 20_000  # beyond these the rest is one text
OPEN_BOUNDARIES = 16
_LOOKAHEAD = 512  # enough to tell a header's name or a boundary

_HEADER_END = re.compile(rb"\n(?![!-9;-~]{1,200}+[ \t]{0,20}+:|[ \t])")
_CONTENT_FIELD = re.compile(rb"\ncontent-(type|transfer-encoding|disposition)[ \t]*:(.*(?:\n[ \t].*)*)", re.I)
_TYPE = re.compile(rb"\s*+\"?([\w.+-]{1,60}/[\w.+-]{1,100})")
_BOUNDARY = re.compile(rb"boundary\s*+=\s*+(?:\"([^\"\n]{1,200})\"|([^\s;\"]{1,200}))", re.I)


class Part(NamedTuple):
    type: bytes  # in lower case
    fields: dict[bytes, bytes]  # its Content-* headers, by the rest of their lower-case names
    inside: bytes  # the type of the multipart that holds it
    is_text: bool  # to be read, as opposed to a container or an attachment
    body: bytes  # still in its transfer encoding


class _Window:
    """The start and the end of a section, so that padding on either side cannot hide it."""

    __slots__ = ("data", "first", "last", "cut")

    def __init__(self, first: int, last: int) -> None:
        self.data, self.first, self.last, self.cut = b"", first, last, False

    def add(self, more: bytes) -> None:
        data = self.data + more
        if len(data) > self.first + self.last + len(CUT):
            data, self.cut = data[: self.first] + data[len(data) - self.last :], True
        elif self.cut:
            data = data[: self.first] + data[len(data) - self.last :]
        self.data = data

    def close(self) -> bytes:
        if not self.cut:
            return self.data
        start, end = self.data[: self.first], self.data[self.first :]
        # Whole lines keep base64 in step.
        return start[: start.rfind(b"\n", -200) % len(start)] + CUT + end[end.find(b"\n", 0, 200) + 1 :]


class Splitter:
    """Feed it the message with LF line ends. Sections begin with the line end that comes before them."""

    def __init__(self) -> None:
        self.head = b""
        self.parts: list[Part] = []
        self.kept: list[bytes] = []  # all that follows the head, within the limits
        self.dropped = False  # whole parts are missing from `kept`
        self._unread = b"\n"
        self._window = _Window(*HEADER_BYTES)
        self._part: Part | None = None  # None while in a header
        self._lead = b""  # the boundary line and header of the part being read
        self._boundaries: dict[bytes, bytes] = {}  # delimiter -> type of its multipart, innermost last
        self._inside = b""
        self._seen = self._text_bytes = 0

    def feed(self, more: bytes, last: bool) -> None:
        data = self._unread + more
        safe, at = len(data) if last else len(data) - _LOOKAHEAD, 0
        while True:
            if self._part is None:
                found = _HEADER_END.search(data, at)
                end, delimiter = found.start() if found else len(data), b""
            else:
                end, delimiter = self._next_delimiter(data, at)
            if end >= safe:
                break
            self._window.add(data[at:end])
            if self._part is None:
                at = self._end_header(data, end)
            else:
                self._end_body()
                at = self._start_part(data, end, delimiter)
        safe = max(safe, at)
        self._window.add(data[at:safe])
        self._unread = data[safe:]
        if last:
            while self._part is None:
                self._end_header(b"", 0)
            self._end_body()

    def _next_delimiter(self, data: bytes, at: int) -> tuple[int, bytes]:
        end, found = len(data), b""
        for delimiter in reversed(self._boundaries):
            here = data.find(delimiter, at, end + len(delimiter))
            if here >= 0 and (here < end or len(delimiter) > len(found)):
                end, found = here, delimiter
        return end, found

    def _end_header(self, data: bytes, end: int) -> int:
        head = self._window.close()
        if self._seen:
            self._lead += head + b"\n"
        else:
            self.head = head
        self._seen += 1
        fields = {name.lower(): value for name, value in reversed(_CONTENT_FIELD.findall(head))}
        declared = _TYPE.match(fields.get(b"type", b""))
        kind = declared[1].lower() if declared else b"text/plain"
        attached = fields.get(b"disposition", b"").lstrip()[:10].lower() == b"attachment"
        is_multipart = kind.startswith(b"multipart/")
        if is_multipart and (boundary := _BOUNDARY.search(fields[b"type"])):
            self._open(b"\n--" + (boundary[1] or boundary[2]).rstrip(), kind)
        # A multipart's preamble is kept as text in case no boundary follows.
        is_text = is_multipart or (kind.startswith(b"text/") and not (attached and self._inside))
        self._part = Part(kind, fields, self._inside, is_text, b"")
        self._window = self._text_window() if is_text else _Window(ATTACHMENT_BYTES, 0)
        if kind == b"message/rfc822" and self._seen < KEPT_PARTS:
            self._end_body()
            self._start_header(b"", b"")
        return end + 1 if data[end : end + 2] == b"\n\n" else end

    def _open(self, delimiter: bytes, kind: bytes) -> None:
        if len(self._boundaries) == OPEN_BOUNDARIES:
            del self._boundaries[list(self._boundaries)[1]]  # the outermost stays
        self._boundaries[delimiter] = kind

    def _text_window(self) -> _Window:
        size = max(min(TEXT_BYTES, (ALL_TEXT_BYTES - self._text_bytes) // 2), 4096)
        return _Window(size - size // 4, size // 4)

    def _end_body(self) -> None:
        part, body = self._part, self._window.close()
        assert part is not None
        worth_keeping = part.is_text and part.type.startswith(b"text/") and body.strip()
        if len(self.parts) < (KEPT_TEXT_PARTS if worth_keeping else KEPT_PARTS):
            if self.dropped and self._boundaries:  # its own multipart may be gone, so hang it on the outermost
                self._lead = next(iter(self._boundaries)) + self._lead[self._lead.find(b"\n", 1) :]
            self.kept += (self._lead, body)
            self._text_bytes += len(self._lead) + len(body)
            if part.type:
                self.parts.append(Part(part.type, part.fields, part.inside, part.is_text, body))
        else:
            self.dropped = True

    def _start_header(self, lead: bytes, inside: bytes) -> None:
        self._part, self._lead, self._inside, self._window = None, lead, inside, _Window(3072, 1024)

    def _start_part(self, data: bytes, at: int, delimiter: bytes) -> int:
        at += len(delimiter)
        if data[at : at + 2] == b"--":  # what follows a closing delimiter is not shown to the reader
            del self._boundaries[delimiter]
            self._part, self._lead, self._window = Part(b"", {}, b"", False, b""), delimiter + b"--", _Window(256, 0)
            return at + 2
        line_end = data.find(b"\n", at, at + 80)
        self._start_header(delimiter, self._boundaries[delimiter])
        if self._seen >= READ_PARTS:
            self._boundaries.clear()
        return at if line_end < 0 else line_end
