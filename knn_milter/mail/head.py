"""The head of a message as features and rules see it."""

from collections.abc import Sequence

import numpy as np

from knn_milter.mail.content import Fact
from knn_milter.mail.decoding import decoded
from knn_milter.mail.fields import CLIP_MARK
from knn_milter.mail.fold import clipped, folded
from knn_milter.mail.headers import is_trusted
from knn_milter.mail.message import Message
from knn_milter.mail.usual import usual_fields
from knn_milter.native import chars
from knn_milter.native.bytewise import Bytes, append, as_bytes, is_continuation, literal, peek, skip_to, spells
from knn_milter.native.jit import kernel
from knn_milter.native.parts import inlined

NAME_BYTES = 100
VALUE_BYTES = 1000
HEAD_LINES = 200
SUBJECT_BYTES = 16 << 10  # before decoding, which may remove a lot of padding

_CLIPPED = Fact.CLIPPED.value
_MARK = b"\0"  # on both sides of a line that needs more than its white space collapsed
_RESULTS = b"authentication-results"
_AFTER_NAME = literal(b": ")
_LONGEST_CHARACTER = 4
# A milter never sees the Received header that its own mail server adds, and a delivered copy does not say which
# that is. Postfix removes Bcc.
_RECEIVED, _RECEIVED_SPF, _BCC, _RESULTS_NAME = map(literal, (b"received", b"received-spf", b"bcc", _RESULTS))


@inlined
def _is_named(head: Bytes, start: int, end: int, name: Bytes) -> bool:
    return end - start == len(name) and spells(head, start, name)


@inlined
def _is_unseen(head: Bytes, start: int, end: int) -> bool:
    received = _is_named(head, start, end, _RECEIVED) or _is_named(head, start, end, _RECEIVED_SPF)
    return received or _is_named(head, start, end, _BCC)


@inlined
def _is_ordinary(byte: int) -> bool:
    """Whether it needs nothing but copying. A question mark may start an encoded word."""
    return (byte > chars.SPACE) & (byte < chars.NON_ASCII) & (byte != chars.QUESTION)


@inlined
def _field_end(head: Bytes, at: int) -> int:
    at = skip_to(head, at, len(head), chars.NEWLINE)
    while at + 1 < len(head) and peek(head, at + 1) <= chars.SPACE:
        at = skip_to(head, at + 1, len(head), chars.NEWLINE)
    return at


@inlined
def _write_value(head: Bytes, at: int, end: int, out: Bytes, size: int) -> tuple[int, bool]:
    """Append a value, clipped and with single spaces. Returns the new size, and whether it needs decoding."""
    limit, needs_decoding = size + VALUE_BYTES, False
    while at < end:
        start, stop = at, min(end, at + limit - size)
        while at < stop and _is_ordinary(head[np.uint64(at)]):
            out[np.uint64(size + at - start)] = head[np.uint64(at)]
            at += 1
        size += at - start
        byte, last = peek(head, at), peek(out, size - 1)
        finishes_character = is_continuation(byte) and size < limit + _LONGEST_CHARACTER - 1
        if at == end or (size >= limit and not finishes_character):
            break
        at += 1
        if byte > chars.SPACE or (byte != chars.NUL and last != chars.SPACE):
            needs_decoding |= byte >= chars.NON_ASCII or (last == chars.EQUALS and byte == chars.QUESTION)
            out[np.uint64(size)] = max(byte, chars.SPACE)
            size += 1
    return size - (peek(out, size - 1) == chars.SPACE), needs_decoding


@inlined
def _mark(out: Bytes, start: int, end: int) -> int:
    """Put _MARK on both sides of the last line. Returns the new size."""
    append(out, start, end, out, start + 1)
    out[start] = out[end + 1] = chars.NUL
    return end + 2


@inlined
def _write_lines(head: Bytes, out: Bytes) -> tuple[int, bool]:
    end, size, count = _field_end(head, 0), 0, 0
    while end < len(head):
        start = name_end = end + 1
        while peek(head, name_end) > chars.SPACE and peek(head, name_end) != chars.COLON:
            name_end += 1
        end = _field_end(head, name_end)
        if _is_unseen(head, start, name_end):
            continue
        if count == HEAD_LINES:
            return size, True
        line, count = size, count + 1
        size = append(head, start, min(name_end, start + NAME_BYTES), out, size)
        size = append(_AFTER_NAME, 0, len(_AFTER_NAME), out, size)
        size, needs_decoding = _write_value(head, skip_to(head, name_end, end, chars.COLON) + 1, end, out, size)
        if needs_decoding or _is_named(head, start, name_end, _RESULTS_NAME):
            size = _mark(out, line, size)
        out[size] = chars.NEWLINE
        size += 1
    return size, False


@kernel
def _lines(head: bytes) -> tuple[bytes, bool]:
    """A line for each field, unfolded and clipped, and whether fields were left over."""
    out = np.empty(len(head) + len("\0: \0") * HEAD_LINES + 1, np.uint8)
    size, more = _write_lines(head, out)
    return as_bytes(out[:size]), more


def read_head(message: Message, authserv_ids: Sequence[str]) -> tuple[bytes, bytes, int]:
    """The head and the subject as in `Content`, and the facts found."""
    head, more = _lines(message.head)
    facts = _CLIPPED if more or CLIP_MARK in message.first else 0
    if more:
        head = _lines(b"".join([b"\n" + field for field in usual_fields(message.head)]))[0] + head
    subject = message.first.get(b"subject", b"")[:SUBJECT_BYTES]
    plain_subject = decoded(subject) if subject.find(b"=?") >= 0 or not subject.isascii() else subject
    if _MARK[0] in head:
        pieces = head.split(_MARK)
        for at in range(1, len(pieces), 2):
            name, _, value = pieces[at].partition(b":")
            if name.lower() == _RESULTS and not (authserv_ids and is_trusted(value[1:], authserv_ids)):
                pieces[at], pieces[at + 1] = b"", pieces[at + 1][1:]
            else:
                plain = plain_subject if value[1:] == subject else decoded(value)
                pieces[at], found = folded(b"%b: %b" % (name, plain), False)
                facts |= found
        head = b"".join(pieces)
    return head, clipped(folded(plain_subject, False)[0], VALUE_BYTES), facts
