"""The bounded copy of a message that is stored and judged, and its id.

Delivery adds headers, perhaps a subject tag, quotes round a name, and other line ends. None of that changes the id or
the features, so that a copy from a mailbox teaches the model exactly what the milter saw.
"""

import hashlib
import itertools
import re
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from knn_milter.mail.content import Content
from knn_milter.mail.fields import (
    IDENTITY_FIELDS,
    MADE_UP_FIELDS,
    MAIN_FIELDS,
    Field,
    all_fields,
    first_value,
    is_verdict_header,
)
from knn_milter.mail.parts import Part, Splitter
from knn_milter.mail.signals import NO_SIGNALS, Signals

__all__ = ["Collector", "Message", "is_verdict_header", "read_message"]

_PIECE_BYTES = 256 << 10
_REREADINGS = 4
_ABSENT = itertools.repeat(b"")
_FILE_START = re.compile(rb"(?:\xef\xbb\xbf)?(?:\n{0,100}From (?![ \t]{0,20}:).{0,2000}(?:\n|\Z))?")


@dataclass(slots=True)
class Message:
    head: bytes  # each field after a line end, as it was sent
    first: dict[bytes, bytes]  # the first value of each of MAIN_FIELDS
    parts: list[Part]
    body: bytes
    short_body: bytes  # with only the start of each attachment. The id is made of it.
    signals: Signals = field(default=NO_SIGNALS, compare=False)  # whoever looks them up sets them
    content: Content | None = field(default=None, compare=False)  # set by whoever must read it before the scan
    _id: str = field(default="", compare=False)

    def header(self, name: bytes) -> bytes:
        """The first value of a header, by its lower-case name, unfolded but still encoded."""
        return self.first.get(name, b"") if name in MAIN_FIELDS else first_value(self.head, name)

    def values(self, names: Iterable[bytes]) -> tuple[bytes, ...]:
        """As `header`, for several of MAIN_FIELDS."""
        return tuple(map(self.first.get, names, _ABSENT, strict=False))

    @property
    def fields(self) -> list[Field]:
        return all_fields(self.head)

    @property
    def id(self) -> str:
        if not self._id:
            identity = b"\n".join(self.values(IDENTITY_FIELDS)).translate(None, b' "')
            self._id = hashlib.sha256(identity + self.short_body).hexdigest()[:32]
        return self._id

    @property
    def lacked(self) -> str:
        """The fields that delivery may make up. If an X-Spam-Lacked header names them, the copy keeps this id."""
        return ", ".join([name.decode() for name in MADE_UP_FIELDS if name not in self.first])

    @property
    def raw(self) -> bytes:
        """A message that reads back as this one."""
        # With no head at all, a body that starts with "From " would pass for an mbox. Reading drops this field.
        return b"%b\n%b" % (self.head[1:] or b"Status:", self.body)

    @property
    def size(self) -> int:
        return len(self.head) + len(self.body)

    def without_body(self, stored_id: str) -> Message:
        """All that is wanted of it once its content has been read."""
        return Message(self.head, self.first, [replace(self.parts[0], body=b"")], b"", b"", self.signals, _id=stored_id)

    def arrival(self) -> float:
        """When it came, by the newest Received header or else its Date, and never later than now."""
        import email.utils  # slow to import, and not needed inline

        now = time.time()
        for value in (self.header(b"received").rpartition(b";")[2], self.header(b"date")):
            try:
                if date := email.utils.parsedate_tz(value[:100].decode("latin-1")):
                    return max(0, min(now, email.utils.mktime_tz(date)))
            except ValueError, OverflowError, IndexError:
                continue
        return now


class Collector:
    """Takes a message of any size in chunks, in bounded memory."""

    def __init__(self, subject_tags: Sequence[str] = ()) -> None:
        self._splitter = Splitter(tuple(subject_tags))
        self._chunks: list[bytes] = []
        self._size = 0
        self._started = False
        self._line_ends = 0  # held back, since those that end a message vary with how it was stored

    def feed(self, chunk: bytes) -> None:
        if len(chunk) > _PIECE_BYTES:
            for at in range(0, len(chunk), _PIECE_BYTES):
                self.feed(chunk[at : at + _PIECE_BYTES])
            return
        self._chunks.append(chunk)
        self._size += len(chunk)
        if self._size >= _PIECE_BYTES:
            self._drain(last=False)

    def finish(self) -> Message:
        """Call it once, after the last chunk."""
        message, reshaped = self._close()
        # Leaving parts out changes the structure, and the stored copy must give the features that were seen inline.
        for _ in range(_REREADINGS if reshaped else 0):
            collector, raw = Collector(), message.raw
            del message  # it may be megabytes
            collector.feed(raw)
            message, reshaped = collector._close()
            if not reshaped or message.raw == raw:
                break
        return message

    def _drain(self, last: bool) -> None:
        data = b"".join(self._chunks).replace(b"\r", b"")
        self._chunks, self._size = [], 0
        if not self._started and (start := _FILE_START.match(data)):
            self._started, data = True, data[start.end() :]
        text = data.rstrip(b"\n")
        held = self._line_ends if text else 0
        self._line_ends += len(data) - len(text) - held
        while held > _PIECE_BYTES:
            self._splitter.feed(b"\n" * _PIECE_BYTES, False)
            held -= _PIECE_BYTES
        self._splitter.feed(b"\n" * held + text + b"\n" * last, last)

    def _close(self) -> tuple[Message, bool]:
        self._drain(last=True)
        splitter = self._splitter
        del self._splitter
        body = short_body = _joined(splitter.kept)
        if splitter.starts:
            short_body = _joined([splitter.starts.get(at, piece) for at, piece in enumerate(splitter.kept)])
        return Message(splitter.head, splitter.first, splitter.parts, body, short_body), splitter.reshaped


def _joined(pieces: list[bytes]) -> bytes:
    return b"".join(pieces).rstrip(b"\n") + b"\n"


def read_message(raw: bytes, subject_tags: Sequence[str] = ()) -> Message:
    collector = Collector(subject_tags)
    collector.feed(raw)
    return collector.finish()
