"""The bounded copy of a message that is stored and judged, and its id.

Delivery adds headers, perhaps a subject tag, and other line ends. None of that changes the id or the features, so
that a copy from a mailbox teaches the model exactly what the milter saw.
"""

import hashlib
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass

from knn_milter.extract.parts import Part, Splitter

FIELD_BYTES = 64 << 10
_BATCH_BYTES = 256 << 10

# Added by the last mail server or by a mail store, or removed by Postfix before any milter runs.
_DELIVERY = frozenset(
    b"return-path delivered-to x-original-to envelope-to x-envelope-to x-envelope-from delivery-date resent-bcc "
    b"content-length lines status x-status x-keywords x-uid x-uidl x-imap x-imapbase x-tuid x-mozilla-status "
    b"x-mozilla-status2 x-mozilla-keys x-account-key x-gmail-labels x-gm-thrid x-sieve x-spamd-result x-spamd-bar "
    b"x-rspamd-queue-id x-rspamd-server x-rspamd-action x-bogosity x-virus-scanned x-virus-status".split()
)
_IDENTITY = (b"message-id", b"date", b"from", b"to", b"cc", b"subject")
_COMMON_TAGS = ("[SPAM]", "***SPAM***", "*** SPAM ***", "*****SPAM*****")
_MBOX_LINE = re.compile(rb"(?:\xef\xbb\xbf)?\n*(?:From (?![ \t]*:).*\n)?")

Field = tuple[bytes, bytes, bytes]  # lower-case name, name as written, unfolded value


def is_verdict_header(name: bytes) -> bool:
    """Whether a lower-case header name holds a spam filter's verdict, ours or another's."""
    return name == b"x-spam" or name.startswith((b"x-spam-", b"x-knn-"))


@dataclass(slots=True)
class Message:
    fields: list[Field]
    first: dict[bytes, bytes]  # the first value of each header, by lower-case name
    parts: list[Part]
    body: bytes

    def header(self, name: bytes) -> bytes:
        return self.first.get(name, b"")

    @property
    def id(self) -> str:
        identity = b"\n".join([self.first.get(name, b"") for name in _IDENTITY]).translate(None, b" \t")
        return hashlib.sha256(identity + self.body).hexdigest()[:32]

    @property
    def raw(self) -> bytes:
        """A message that reads back as this one."""
        return b"".join([b"%b: %b\n" % field[1:] for field in self.fields]) + self.body

    def arrival(self) -> float:
        """When it came, by the newest Received header or else its Date, and never later than now."""
        from email.utils import mktime_tz, parsedate_tz  # slow to import, and not needed inline

        now = time.time()
        for value in (self.header(b"received").rpartition(b";")[2], self.header(b"date")):
            try:
                if date := parsedate_tz(value[:100].decode("latin-1")):
                    return max(0, min(now, mktime_tz(date)))
            except (ValueError, OverflowError):
                continue
        return now


class Collector:
    """Takes a message of any size in chunks, in bounded memory."""

    def __init__(self, subject_tags: Sequence[str] = ()) -> None:
        self._tags = subject_tags
        self._splitter = Splitter()
        self._chunks: list[bytes] = []
        self._size = 0
        self._started = False

    def feed(self, chunk: bytes) -> None:
        self._chunks.append(chunk)
        self._size += len(chunk)
        if self._size >= _BATCH_BYTES:
            self._drain(last=False)

    def _drain(self, last: bool) -> None:
        data = b"".join(self._chunks)
        self._chunks, self._size = [], 0
        if b"\r" in data:
            data = data.translate(None, b"\r")
        if not self._started:
            self._started = True
            start = _MBOX_LINE.match(data)
            data = data[start.end() if start and start[0].strip(b"\n") else 0 :]
        self._splitter.feed(data, last)

    def finish(self) -> Message:
        self._drain(last=True)
        splitter = self._splitter
        fields = _fields(splitter.head, self._tags)
        first = {name: value for name, _, value in reversed(fields)}
        message = Message(fields, first, splitter.parts, b"".join(splitter.kept).rstrip(b"\n") + b"\n")
        # Dropping parts changes the structure, and the stored copy must give the features that were seen inline.
        return read_message(message.raw) if splitter.dropped else message


def read_message(raw: bytes, subject_tags: Sequence[str] = ()) -> Message:
    collector = Collector(subject_tags)
    for at in range(0, len(raw), _BATCH_BYTES):
        collector.feed(raw[at : at + _BATCH_BYTES])
    return collector.finish()


def _fields(head: bytes, tags: Sequence[str]) -> list[Field]:
    fields = []
    for line in head.replace(b"\t", b" ").replace(b"\n ", b" ").split(b"\n"):
        name, colon, value = line.partition(b":")
        name = name.strip()
        lower = name.lower()
        if not colon or not name or lower in _DELIVERY or (lower[0] == 120 and is_verdict_header(lower)):
            continue
        value = value[:FIELD_BYTES].strip()
        if lower == b"subject" and not (value := _untagged(value, tags)):
            continue
        fields.append((lower, name, value))
    return fields


def _untagged(subject: bytes, tags: Sequence[str]) -> bytes:
    known = tuple(tag.encode() for tag in (*tags, *_COMMON_TAGS) if tag)
    while subject.startswith(known):
        subject = subject[max(len(tag) for tag in known if subject.startswith(tag)) :].lstrip()
    return subject
