"""Cut a stream of mail into its head and a flat list of MIME parts, each of bounded size.

MIME libraries want the whole message in memory and refuse some real mail. This only finds where sections start and
end, accepts anything, and gives the same result however the stream is chunked.
"""

import os.path
import re
from collections.abc import Mapping
from dataclasses import dataclass

from knn_milter.extract.fields import CONTENT_FIELDS, IDENTITY_FIELDS, as_sent, content_fields
from knn_milter.extract.headers import parameter
from knn_milter.extract.windows import LINE_BYTES, BodyWindow, HeadWindow

HEAD_BYTES = 192 << 10
PART_HEAD_BYTES = 4096
TEXT_BYTES = 512 << 10  # of one part; 5/8 from its start, 1/8 from its middle and 1/4 from its end
ALL_TEXT_BYTES = 1 << 20  # each part gets half of what is left, but at least LEAST_TEXT_BYTES
LEAST_TEXT_BYTES = 8 << 10
ATTACHMENT_BYTES = 512
KEPT_PARTS = 200
LATE_TEXTS = 100  # beyond KEPT_PARTS, this many text parts are kept from the start, and as many from the end
READ_PARTS = 20_000  # beyond these only the start and the end of the rest are split
FALSE_BOUNDARIES = 200_000  # lines that only start like one; beyond these just the outermost multipart is followed

_REST_BYTES = 32 << 10
_TOP_FIELDS = (*CONTENT_FIELDS, *IDENTITY_FIELDS, b"reply-to")
_IN_HEAD = rb"[ \t]|(?!--)[!-9;-~]{1,200}+[ \t]{0,20}+:"
_HEAD_END = re.compile(rb"\n(?!%b)" % _IN_HEAD)
_PART_HEAD_END = re.compile(rb"\n(?!%b|From )" % _IN_HEAD)  # a forwarded message may start with its mbox line
_ESCAPED_FROM = re.compile(rb"\n>++From ")
_TYPE = re.compile(rb"\"?([\w.+-]{1,60}/[\w.+-]{1,100})")


@dataclass(slots=True)
class Part:
    type: bytes  # in lower case
    fields: Mapping[bytes, bytes]  # at least its CONTENT_FIELDS
    parent: int  # the place in the list of the part that holds it, or -1
    is_text: bool  # to be read, as opposed to an attachment
    body: bytes = b""  # still in its transfer encoding


@dataclass(slots=True)
class _Multipart:
    delimiter: bytes  # the line end, the dashes and the boundary
    prefix: bytes  # what it shares with those of all multiparts around it, so that one search finds any of them
    place: int  # in the list of parts
    shadowed: int | None  # the depth of an outer multipart with the same boundary


_EPILOGUE = Part(b"", {}, -1, False)  # what follows a closing delimiter is not shown to the reader


class Splitter:
    """Feed it the message with LF line ends. Sections begin with the line end that comes before them."""

    def __init__(self, subject_tags: tuple[str, ...]) -> None:
        self.head = b""
        self.first: dict[bytes, bytes] = {}
        self.parts: list[Part] = []
        self.kept: list[bytes] = []  # all that follows the head, within the limits
        self.reshaped = False  # `kept` may not split into `parts`, and should be read again
        self._tags = subject_tags
        self._unread = b"\n"
        self._window: HeadWindow | BodyWindow | None = None
        self._section: Part | None = None  # awaits its body; None while in a head
        self._delimiter = self._part_head = b""  # of the part being read
        self._parent = -1
        self._open: list[_Multipart] = []  # innermost last
        self._depths: dict[bytes, int] = {}  # of each delimiter in `_open`
        self._late: list[tuple[bytes, Part]] = []
        self._seen = self._misses = self._kept_bytes = 0

    def feed(self, more: bytes, last: bool) -> None:
        data = self._unread + more
        safe, at = len(data) if last else len(data) - LINE_BYTES, 0
        while True:
            if self._section is None:
                found = (_PART_HEAD_END if self._seen else _HEAD_END).search(data, at)
                if not found or (end := found.start()) >= safe:
                    break
                self._end_head(data[at:end])
                at = end + data.startswith(b"\n\n", end)
            elif self._open and self._seen <= READ_PARTS and (boundary := self._next_boundary(data, at, safe)):
                end, depth, line = boundary
                self._end_body(self._section, data[at:end])
                self._start_part(depth, line)
                at = end + len(line)
            else:
                break
        if not last:
            safe = max(safe, at)
            self._opened_window().add(data[at:safe])
            self._unread = data[safe:]
            return
        rest = data[at:]
        while self._section is None:
            self._end_head(rest)
            rest = b""
        self._end_body(self._section, rest)
        for lead, part in self._late:
            self.kept += lead, part.body
            self.parts.append(part)

    def _opened_window(self) -> HeadWindow | BodyWindow:
        """Most sections are small and come in one piece, and need none."""
        if self._window:
            return self._window
        if self._section is None:
            self._window = HeadWindow(*((PART_HEAD_BYTES, CONTENT_FIELDS) if self._seen else (HEAD_BYTES, _TOP_FIELDS)))
        elif self._seen > READ_PARTS:
            self._window = BodyWindow(_REST_BYTES, 0, _REST_BYTES)
        elif self._section.is_text:
            size = max(min(TEXT_BYTES, (ALL_TEXT_BYTES - self._kept_bytes) // 2), LEAST_TEXT_BYTES)
            self._window = BodyWindow(size * 5 // 8, size // 8, size // 4)
        else:
            self._window = BodyWindow(ATTACHMENT_BYTES)
        return self._window

    def _bounded(self, rest: bytes) -> bytes:
        """What is kept of the section that ends with `rest`."""
        kept, self._window = self._opened_window().close(rest), None
        return kept

    def _next_boundary(self, data: bytes, at: int, before: int) -> tuple[int, int, bytes] | None:
        """Where the next line that is an open multipart's delimiter starts, the multipart's depth, and the line."""
        depths, prefix = self._depths, self._open[-1].prefix
        while self._misses < FALSE_BOUNDARIES:
            start = data.find(prefix, at)
            if not 0 <= start < before:
                return None
            end = data.find(b"\n", start + 1, start + LINE_BYTES)
            line = data[start : end if end > 0 else start + LINE_BYTES].rstrip()
            if line in depths:
                return start, depths[line], line
            if line.endswith(b"--") and line[:-2] in depths:
                return start, depths[line[:-2]], line
            at = start + 1
            self._misses += 1
        self.reshaped = True
        start = data.find(self._open[0].delimiter + b"\n", at)
        return (start, 0, self._open[0].delimiter) if 0 <= start < before else None

    def _end_head(self, head: bytes) -> None:
        if self._window or len(head) > PART_HEAD_BYTES:
            head = self._bounded(head)
        if self._seen:
            self._part_head, fields = head + b"\n", content_fields(head)
        else:
            self.head, self.first = as_sent(head, self._tags)
            fields = self.first
        self._seen += 1
        content_type = fields.get(b"content-type", b"")
        declared = _TYPE.match(content_type)
        kind = declared[1].lower() if declared else b"text/plain"
        if self._seen > READ_PARTS:
            self._section = Part(kind, fields, -1, True)
            return
        if kind.startswith(b"text/"):
            is_text = self._parent < 0 or fields.get(b"content-disposition", b"")[:10].lower() != b"attachment"
        elif is_text := kind.startswith(b"multipart/"):  # its preamble is read if no boundary follows
            self._open_multipart(parameter(content_type, b"boundary"))
        self._section = Part(kind, fields, self._parent, is_text)
        if kind == b"message/rfc822" and fields.get(b"content-transfer-encoding", b"").lower() != b"base64":
            self._end_body(self._section, b"")
            self._section, self._delimiter, self._parent = None, b"", len(self.parts) - 1

    def _open_multipart(self, boundary: bytes) -> None:
        if 0 < len(boundary) <= 200:
            delimiter = b"\n--" + boundary
            prefix = (os.path.commonprefix([self._open[-1].prefix, delimiter]) or b"") if self._open else delimiter
            self._open.append(_Multipart(delimiter, prefix, len(self.parts), self._depths.get(delimiter)))
            self._depths[delimiter] = len(self._open) - 1

    def _end_body(self, part: Part, body: bytes) -> None:
        if self._window or len(body) > (LEAST_TEXT_BYTES if part.is_text else ATTACHMENT_BYTES):
            body = self._bounded(body)
        if body.find(b">From") >= 0:  # an mbox escapes such lines, and its copy must be the same message
            body = _ESCAPED_FROM.sub(b"\nFrom ", body)
        if len(self.parts) < KEPT_PARTS:
            self.kept += self._delimiter, self._part_head, body
            self._kept_bytes += len(body)
            if part is not _EPILOGUE:
                part.body = body
                self.parts.append(part)
            return
        self.reshaped |= part is not _EPILOGUE
        if part.is_text and body.strip():
            # Its own multipart may be gone, so hang it on the outermost.
            lead = (self._open[0].delimiter if self._open else b"") + self._part_head
            part.parent, part.body = -1, body
            self._late.append((lead, part))
            self._kept_bytes += len(body)
            if len(self._late) > 2 * LATE_TEXTS:
                del self._late[LATE_TEXTS]

    def _start_part(self, depth: int, line: bytes) -> None:
        multipart = self._open[depth]
        closes = line != multipart.delimiter
        while len(self._open) > depth + (not closes):
            inner = self._open.pop()
            if inner.shadowed is None:
                del self._depths[inner.delimiter]
            else:
                self._depths[inner.delimiter] = inner.shadowed
        if closes:
            self._section, self._delimiter, self._part_head = _EPILOGUE, line, b""
        else:
            self._section, self._delimiter, self._parent = None, line, multipart.place
