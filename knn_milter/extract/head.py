"""The head of a message as features and rules see it."""

from collections.abc import Sequence

import numpy as np

from knn_milter.extract.bytewise import Bytes, append, as_bytes, literal, signed, skip_to, spells
from knn_milter.extract.content import Fact
from knn_milter.extract.decoding import decoded
from knn_milter.extract.fields import CLIP_MARK
from knn_milter.extract.fold import clipped, folded
from knn_milter.extract.headers import is_trusted
from knn_milter.extract.message import Message
from knn_milter.knn.jit import helper, kernel

VALUE_BYTES = 1000
HEAD_LINES = 200
SUBJECT_BYTES = 16 << 10  # before decoding, which may remove a lot of padding

_CLIPPED = Fact.CLIPPED.value
_MARK = b"\0"  # on both sides of a line that needs more than its white space collapsed
_ALWAYS_READ = (b"From", b"To", b"Subject", b"Reply-To")
_RESULTS = b"authentication-results"
# A milter never sees the Received header that its own mail server adds, and a delivered copy does not say which
# that is. Postfix removes Bcc.
_RECEIVED, _RECEIVED_SPF, _BCC, _RESULTS_NAME = map(literal, (b"received", b"received-spf", b"bcc", _RESULTS))


@helper
def _is_named(head: Bytes, start: int, end: int, name: Bytes) -> bool:
    return end - start == len(name) and spells(head, start, name)


@helper
def _is_unseen(head: Bytes, start: int, end: int) -> bool:
    received = _is_named(head, start, end, _RECEIVED) or _is_named(head, start, end, _RECEIVED_SPF)
    return received or _is_named(head, start, end, _BCC)


@helper
def _is_ordinary(byte: int) -> bool:
    return (byte > 32) & (byte < 128) & (byte != 63)


@helper
def _field_end(head: Bytes, at: int) -> int:
    at = skip_to(head, at, len(head), 10)
    while at + 1 < len(head) and head[at + 1] <= 32:
        at = skip_to(head, at + 1, len(head), 10)
    return at


@helper
def _write_lines(head: Bytes, out: Bytes) -> tuple[int, bool]:
    at, size, count = _field_end(head, 0), 0, 0
    while at < len(head):
        start = at = at + 1
        while at < len(head) and head[at] > 32 and head[at] != 58:
            at += 1
        if _is_unseen(head, start, at):
            at = _field_end(head, at)
            continue
        if count == HEAD_LINES:
            return size, True
        count += 1
        line, marked = size, _is_named(head, start, at, _RESULTS_NAME)
        size, at = append(head, start, at, out, size), skip_to(head, at, len(head), 58)
        out[size], out[size + 1] = 58, 32
        at, size = at + 1, size + 2
        limit = size + VALUE_BYTES
        while at < len(head):
            stop, start = min(len(head), at + limit - size), at
            while at < stop and _is_ordinary(head[np.uint64(at)]):
                out[np.uint64(size + at - start)] = head[np.uint64(at)]
                at += 1
            size += at - start
            last = signed(out[size - 1])
            if at == len(head):
                break
            byte = signed(head[np.uint64(at)])
            if not 32 < byte < 128 or size >= limit:
                if byte == 10 and (at + 1 == len(head) or head[at + 1] > 32):
                    break
                if size >= limit and (byte & 0xC0 != 0x80 or size >= limit + 3):  # not inside a character
                    at = _field_end(head, at)
                    break
                if byte == 0 or (byte <= 32 and last == 32):
                    at += 1
                    continue
                marked |= byte >= 128
                byte = max(byte, 32)
            elif byte == 63 and last == 61:
                marked = True
            out[np.uint64(size)] = byte
            at, size = at + 1, size + 1
        size -= out[size - 1] == 32
        if marked:
            for i in range(size, line, -1):
                out[i] = out[i - 1]
            out[line] = out[size + 1] = 0
            size += 2
        out[size] = 10
        size += 1
    return size, False


@kernel
def _lines(head: bytes) -> tuple[bytes, bool]:
    """A line for each field, unfolded and clipped, and whether fields were left over."""
    out = np.empty(len(head) + 4 * HEAD_LINES, np.uint8)
    size, more = _write_lines(head, out)
    return as_bytes(out[:size]), more


def read_head(message: Message, authserv_ids: Sequence[str]) -> tuple[bytes, bytes, int]:
    """The head and the subject as in `Content`, and the facts found."""
    head, more = _lines(message.head)
    facts = _CLIPPED if more or CLIP_MARK in message.first else 0
    if more:
        values = ((name, message.header(name.lower())) for name in _ALWAYS_READ)
        head = _lines(b"".join([b"\n%b:%b" % (name, value) for name, value in values if value]))[0] + head
    if _MARK[0] in head:
        pieces = head.split(_MARK)
        for at in range(1, len(pieces), 2):
            name, _, value = pieces[at].partition(b":")
            if name.lower() == _RESULTS and not is_trusted(value[1:], authserv_ids):
                pieces[at], pieces[at + 1] = b"", pieces[at + 1][1:]
            else:
                pieces[at], found = folded(b"%b: %b" % (name, decoded(value)), False)
                facts |= found
        head = b"".join(pieces)
    subject = message.first.get(b"subject", b"")[:SUBJECT_BYTES]
    if subject.find(b"=?") >= 0 or not subject.isascii():
        subject = decoded(subject)
    return head, clipped(folded(subject, False)[0], VALUE_BYTES), facts
