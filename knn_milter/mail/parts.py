"""Cut a stream of mail into its head and a flat list of MIME parts, each of bounded size.

MIME libraries want the whole message in memory and refuse some real mail. This only finds where sections start and
end, accepts anything, and gives the same result however the stream is chunked.
"""

import functools
import os.path
import re
from collections.abc import Mapping
from dataclasses import dataclass

from knn_milter.mail.attachments import OTHER, Document, document_in, file_name
from knn_milter.mail.fields import CLIP_MARK, CONTENT_FIELDS, IDENTITY_FIELDS, LAST_TYPE, as_sent, content_fields
from knn_milter.mail.headers import parameter
from knn_milter.mail.windows import LINE_BYTES, BodyWindow, HeadWindow
from knn_milter.native import chars

HEAD_BYTES = 192 << 10
PART_HEAD_BYTES = 4096
TEXT_BYTES = 512 << 10  # of one part; 5/8 from its start, 1/8 from its middle and 1/4 from its end
ALL_TEXT_BYTES = 1 << 20  # each part gets half of what is left, but at least LEAST_TEXT_BYTES
LEAST_TEXT_BYTES = 8 << 10
ALL_DOCUMENT_BYTES = 1536 << 10  # the same for attachments whose content is read
ATTACHMENT_BYTES = 512  # of any other
KEPT_PARTS = 200
LATE_TEXTS = 100  # beyond KEPT_PARTS, this many text parts are kept from the start, and as many from the end
READ_PARTS = 20_000  # beyond these only the start and the end of the rest are split
FALSE_BOUNDARIES = 200_000  # lines that only start like one; beyond these just the outermost multipart is followed

_REST_BYTES = 32 << 10
_TOP_FIELDS = (*CONTENT_FIELDS, *IDENTITY_FIELDS, b"reply-to")
_LATE_FIELD_BYTES = 100
_LOOK_AHEAD = 2100  # enough of a line for the patterns below to tell what it is
# A head goes on while mail servers say that it does. A name too long to see the end of is taken for a field's.
_FIELD_START = rb"[!-9;-~]{1,1000}+(?:[ \t]{0,1000}+:|[!-9;-~]|[ \t]{1001})"
_HEAD_END = re.compile(rb"\n(?![ \t]|%b)" % _FIELD_START)
# Mail clients also pass over other lines in a part's head, such as a forwarded message's mbox line.
_JUNK = rb"From |(?>(?!--)[^\n]{1,200}+\n){1,3}?(?i:content-t[a-z-]{1,30}+|%b):" % CLIP_MARK
_PART_HEAD_END = re.compile(rb"\n(?![ \t]|(?!--)%b|%b)" % (_FIELD_START, _JUNK))
_FIELD = re.compile(rb"\n" + _FIELD_START)
_TOKEN = re.compile(rb"[\w.:-]{1,40}")
_ENCODED = (b"base64", b"quoted-printable")
_ESCAPED_FROM = re.compile(rb"\n>++From ")
_TYPE = re.compile(rb"\"?([\w.+-]{1,60}/[\w.+-]{1,100})")


@dataclass(slots=True)
class Part:
    fields: Mapping[bytes, bytes]  # at least its CONTENT_FIELDS
    parent: int  # the place in the list of the part that holds it, or -1
    type: bytes  # in lower case
    is_text: bool  # to be read, as opposed to an attachment
    charset: bytes = b""  # in lower case, like the next
    encoding: bytes = b""
    name: bytes = b""  # of its file
    document: Document | None = None  # what it is read as, if not as plain text
    body: bytes = b""  # still in its transfer encoding


@dataclass(slots=True)
class _Multipart:
    delimiter: bytes  # the line end, the dashes and the boundary
    prefix: bytes  # what it shares with those of all multiparts around it, so that one search finds any of them
    place: int  # in the list of parts
    shadowed: int | None  # the depth of an outer multipart with the same boundary


_EPILOGUE = Part({}, -1, b"", False)  # what follows a closing delimiter is not shown to the reader


@functools.lru_cache(128)
def _described(
    content_type: bytes, transfer: bytes, disposition: bytes, is_whole_message: bool
) -> tuple[bytes, bool, bytes, bytes, bytes, Document | None]:
    """What a part's head says, as in `Part`. Most mail words that in one of a few ways."""
    declared, encoding, lower = _TYPE.match(content_type), _token(transfer), (content_type + disposition).lower()
    charset = _token(parameter(content_type, b"charset")) if b"charset" in lower else b""
    kind = declared[1].lower() if declared else b"text/plain"
    if kind.startswith(b"multipart/"):  # its preamble is read if no boundary follows
        return kind, True, charset, encoding, b"", None
    is_text = kind.startswith(b"text/") and (is_whole_message or disposition[:10].lower() != b"attachment")
    name = file_name(content_type, disposition) if b"name" in lower else b""
    return kind, is_text, charset, encoding, name, document_in(kind, b"" if is_text else name)


def _token(value: bytes) -> bytes:
    found = _TOKEN.search(value) if value else None
    return found[0].lower() if found else b""


def _new_part(fields: Mapping[bytes, bytes], parent: int, is_late: bool) -> Part:
    content_type, disposition = fields.get(b"content-type", b""), fields.get(b"content-disposition", b"")
    if is_late:  # it is kept only if it is text, so its name is not worth the time
        content_type, disposition = content_type[:_LATE_FIELD_BYTES], disposition[:_LATE_FIELD_BYTES]
    transfer = fields.get(b"content-transfer-encoding", b"")
    part = Part(fields, parent, *_described(content_type, transfer, disposition, parent < 0))
    if LAST_TYPE in fields and not (part.is_text or part.document):
        part.document = OTHER if fields[LAST_TYPE].lower().startswith((b"text/", b"multipart/")) else None
    return part


class Splitter:
    """Feed it the message with LF line ends. Sections begin with the line end that comes before them."""

    def __init__(self, subject_tags: tuple[str, ...]) -> None:
        self.head = b""
        self.first: dict[bytes, bytes] = {}
        self.parts: list[Part] = []
        self.kept: list[bytes] = []  # all that follows the head, within the limits
        self.starts: dict[int, bytes] = {}  # of each document, by its place in `kept`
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
        self._seen = self._misses = self._kept_bytes = self._document_bytes = 0

    def feed(self, more: bytes, last: bool) -> None:
        data = self._unread + more
        safe, at = len(data) if last else len(data) - _LOOK_AHEAD, 0
        while True:
            if self._section is None:
                if (end := self._head_end(data, at, safe)) >= safe:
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

    def _head_end(self, data: bytes, at: int, before: int) -> int:
        """Where the head ends, or `before`. A line such as `--a:b` is a field unless it is a delimiter."""
        while (found := (_PART_HEAD_END if self._seen else _HEAD_END).search(data, at)) and found.start() < before:
            start = found.start()
            is_field = data.startswith(b"\n--", start) and _FIELD.match(data, start)
            if not is_field or self._misses >= FALSE_BOUNDARIES or self._delimiter_at(data, start):
                return start
            at = start + 1
            self._misses += 1
        return before

    def _opened_window(self) -> HeadWindow | BodyWindow:
        """Most sections are small and come in one piece, and need none."""
        if self._window:
            return self._window
        if self._section is None:
            self._window = HeadWindow(*((PART_HEAD_BYTES, CONTENT_FIELDS) if self._seen else (HEAD_BYTES, _TOP_FIELDS)))
        elif self._seen > READ_PARTS:
            self._window = BodyWindow(_REST_BYTES, 0, _REST_BYTES)
        elif self._section.is_text or self._section.document:
            size = self._room_for(self._section)
            self._window = BodyWindow(size * 5 // 8, size // 8, size // 4)
        else:
            self._window = BodyWindow(ATTACHMENT_BYTES)
        return self._window

    def _room_for(self, part: Part) -> int:
        if self._seen > READ_PARTS:
            return LEAST_TEXT_BYTES
        if part.is_text:
            return max(min(TEXT_BYTES, (ALL_TEXT_BYTES - self._kept_bytes) // 2), LEAST_TEXT_BYTES)
        if part.document:
            return max((ALL_DOCUMENT_BYTES - self._document_bytes) // 2, LEAST_TEXT_BYTES)
        return ATTACHMENT_BYTES

    def _bounded(self, rest: bytes) -> bytes:
        """What is kept of the section that ends with `rest`."""
        kept, self._window = self._opened_window().close(rest), None
        return kept

    def _next_boundary(self, data: bytes, at: int, before: int) -> tuple[int, int, bytes] | None:
        """Where the next line that is an open multipart's delimiter starts, the multipart's depth, and the line."""
        prefix = self._open[-1].prefix
        while self._misses < FALSE_BOUNDARIES:
            start = data.find(prefix, at)
            if not 0 <= start < before:
                return None
            if delimiter := self._delimiter_at(data, start):
                return delimiter
            at = start + 1
            self._misses += 1
        self.reshaped = True
        start = data.find(self._open[0].delimiter + b"\n", at)
        return (start, 0, self._open[0].delimiter) if 0 <= start < before else None

    def _delimiter_at(self, data: bytes, start: int) -> tuple[int, int, bytes] | None:
        end = data.find(b"\n", start + 1, start + LINE_BYTES)
        line = data[start : end if end > 0 else start + LINE_BYTES].rstrip()
        if line in self._depths:
            return start, self._depths[line], line
        if line.endswith(b"--") and line[:-2] in self._depths:
            return start, self._depths[line[:-2]], line
        return None

    def _end_head(self, head: bytes) -> None:
        if self._window or len(head) > (PART_HEAD_BYTES if self._seen else HEAD_BYTES):
            head = self._bounded(head)
        if self._seen:
            self._part_head, fields = head + b"\n", content_fields(head)
        else:
            self.head, self.first = as_sent(head, self._tags)
            fields = self.first
        self._seen += 1
        if self._seen > READ_PARTS:
            self._section = _new_part(fields, -1, is_late=True)
            self._section.is_text = True
            return
        self._section = part = _new_part(fields, self._parent, is_late=len(self.parts) >= KEPT_PARTS)
        if part.type.startswith(b"multipart/"):
            self._open_multipart(parameter(fields[b"content-type"], b"boundary"))
        elif part.type == b"message/rfc822" and part.encoding not in _ENCODED:
            part.document = None  # it is split here and now
            self._end_body(part, b"")
            self._section, self._delimiter, self._parent = None, b"", len(self.parts) - 1

    def _open_multipart(self, boundary: bytes) -> None:
        if 0 < len(boundary) <= 200:
            delimiter = b"\n--" + boundary
            prefix = (os.path.commonprefix([self._open[-1].prefix, delimiter]) or b"") if self._open else delimiter
            self._open.append(_Multipart(delimiter, prefix, len(self.parts), self._depths.get(delimiter)))
            self._depths[delimiter] = len(self._open) - 1

    def _end_body(self, part: Part, body: bytes) -> None:
        if self._window or (len(body) > ATTACHMENT_BYTES and len(body) > self._room_for(part)):
            body = self._bounded(body)
        if (
            chars.GREATER_THAN in body and body.find(b">From") >= 0
        ):  # an mbox escapes such lines, and its copy must be the same message
            body = _ESCAPED_FROM.sub(b"\nFrom ", body)
        if len(self.parts) < KEPT_PARTS:
            self.kept += self._delimiter, self._part_head, body
            start = body
            if part.document and not part.is_text:
                start = self.starts[len(self.kept) - 1] = BodyWindow(ATTACHMENT_BYTES).close(body)
                self._document_bytes += len(body)
            self._kept_bytes += len(start)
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
