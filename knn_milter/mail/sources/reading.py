"""From an item to its messages, a chunk at a time."""

import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import BinaryIO, NamedTuple

from knn_milter.errors import UserError
from knn_milter.mail.addresses import address
from knn_milter.mail.message import Collector, Message, read_message
from knn_milter.mail.sources import compression, marks, mbox
from knn_milter.mail.sources.items import Item, chunks
from knn_milter.mail.sources.owners import HEAD_BYTES, owners_of

_SMALL_BYTES = 120 << 10  # a larger buffer would cost a system call to allocate
_MAIL = re.compile(rb"(?:\xef\xbb\xbf)?\s*+(?:[\w.-]++[ \t]*+:|>?From[ \t])")
_MAIL_AFTER_JUNK = re.compile(rb"[^\0]{0,2000}?\n(?:Received|From|Subject|Message-ID):", re.I)
# MMDF, Babyl, and an mbox whose lines end in CR alone. Each would pass for one message.
_OTHER_MAILBOX = re.compile(rb"\x01{4}\r?\n|BABYL OPTIONS:|From [^\r\n]*+\r[^\n]*+\Z")


class Mail(NamedTuple):
    source: str  # the item's name, with `:N` in an mbox
    message: Message
    is_named: bool  # someone picked this very message, rather than a folder or an mbox that holds it
    forwarder: str = ""  # who sent it in as an attachment
    raw: bytes = b""  # every byte of it, if that was asked for
    start: bytes = b""  # its first bytes, as they were delivered
    path: str = ""

    @property
    def owners(self) -> tuple[str, ...]:
        return owners_of(self.path, self.start)


def read(
    item: Item, subject_tags: Sequence[str] = (), attached: bool = False, keep_raw: bool = False
) -> Iterator[Mail]:
    """The item's messages. With `attached`, the messages that they forward as attachments instead."""
    if item.problem:
        raise UserError(item.problem)
    try:
        if attached:
            yield from _forwarded(item, subject_tags)
            return
        for name, pieces in _messages(item):
            collector, raw = Collector(subject_tags), b"".join(pieces) if keep_raw else b""
            start, is_named = b"", name == item.name and not (item.in_folder or item.span)
            for piece in [raw] if keep_raw else pieces:
                start = start or piece[:HEAD_BYTES]
                collector.feed(piece)
            yield Mail(name, collector.finish(), is_named, raw=raw, start=start, path=item.path)
    except OSError as error:
        raise UserError(f"cannot read {item.name}: {error.strerror or error}") from None
    except compression.Damaged as error:
        raise UserError(f"cannot read {item.name}: its compressed data is damaged ({error})") from None


def _forwarded(item: Item, subject_tags: Sequence[str]) -> Iterator[Mail]:
    from knn_milter.mail.sources.forwarded import REPORT_BYTES, attachments  # the email package is slow to import

    problems = []
    for name, pieces in _messages(item):
        report = bytearray()
        for piece in pieces:
            if len(report) <= REPORT_BYTES:
                report += piece
        if len(report) > REPORT_BYTES:
            problems.append(f"{name} is over {REPORT_BYTES >> 20} MB; save its attachments and name those")
        elif found := attachments(bytes(report)):
            forwarder = address(read_message(bytes(report)).header(b"from")).decode(errors="replace")
            for number, raw in enumerate(found, 1):
                yield Mail(f"{name}#{number}", read_message(raw, subject_tags), True, forwarder or "unknown")
        else:
            problems.append(f"{name} has no attached message; forward mail as an attachment, not inline")
    if problems:
        raise UserError("\n".join(problems))


def _messages(item: Item) -> Iterator[tuple[str, Iterable[bytes]]]:
    if item.data is not None:
        if compression.is_compressed(item.data):
            yield from _split_compressed(item, item.data, io.BytesIO(item.data))
        else:
            yield from _split(item, item.data, iter(()))
        return
    descriptor = os.open(item.path, os.O_RDONLY)
    try:
        if item.span:
            yield from _unless_removed(item.name, _lines(descriptor, *item.span), is_first=item.span[0] == 0)
            return
        data = os.read(descriptor, _SMALL_BYTES)
        if compression.is_compressed(data):
            with open(descriptor, "rb", closefd=False) as file:
                file.seek(0)
                yield from _split_compressed(item, data, file)
            return
        if len(data) == _SMALL_BYTES:
            data += os.read(descriptor, mbox.CHUNK_BYTES - _SMALL_BYTES)
        yield from _split(item, data, chunks(descriptor))
    finally:
        os.close(descriptor)


def _lines(descriptor: int, start: int, end: int) -> Iterator[bytes]:
    """These bytes of the file, cut before line ends where there are any."""
    while piece := os.pread(descriptor, min(end - start, mbox.CHUNK_BYTES), start):
        if len(piece) == mbox.CHUNK_BYTES and (line := piece.rfind(b"\n")) > 0:
            piece = piece[:line]
        start += len(piece)
        yield piece


def _split_compressed(item: Item, start: bytes, file: BinaryIO) -> Iterable[tuple[str, Iterable[bytes]]]:
    unpacked = compression.unpacked(start, file, mbox.CHUNK_BYTES)
    return _split(item, next(unpacked, b""), unpacked)


def _split(item: Item, data: bytes, more: Iterator[bytes]) -> Iterable[tuple[str, Iterable[bytes]]]:
    """`data` is the first chunk, and all there is if it is short."""
    if item.form != "message" and _OTHER_MAILBOX.match(data):
        raise UserError(f"{item.name} is a kind of mailbox that cannot be read; save it as an mbox or a Maildir")
    if not (_MAIL.match(data) or _MAIL_AFTER_JUNK.match(data)):
        raise UserError(f"{item.name} is " + ("not mail: it starts with no header" if data.strip() else "empty"))
    is_whole = len(data) < mbox.CHUNK_BYTES
    if not mbox.starts_like_mbox(data):
        return [(item.name, (data,) if is_whole else chain((data,), more))]
    data = mbox.with_usual_start(data)
    if item.form == "message":
        return [(item.name, chain((data,), more))]
    if item.form == "lone" or (is_whole and item.form != "mbox" and _is_alone(item, data)):
        # Nothing shows that it was ever escaped.
        return [] if _is_removed_and_alone(item, data) else [(item.name, chain((data,), more))]
    return _numbered(item.name, mbox.pieces(data, more))


def _is_alone(item: Item, whole: bytes) -> bool:
    if mbox.only_quotes_mail(whole) if item.form == "listed" else not mbox.has_separator(whole):
        return True
    return len(list(mbox.pieces(whole, iter(())))) == 1


def _is_removed_and_alone(item: Item, data: bytes) -> bool:
    """A sender can write these marks too, and must not escape a verdict by them."""
    if marks.is_folder_data(data):
        return not item.is_piped
    if item.is_piped or (item.form == "listed" and not item.in_folder) or not marks.is_deleted(data):
        return False
    if not item.in_folder:
        raise UserError(f"{item.name} holds only a message that is marked as deleted; pipe it in to read it")
    return True


def _numbered(name: str, pieces: Iterator[tuple[int, bytes]]) -> Iterator[tuple[str, Iterable[bytes]]]:
    for number, group in groupby(pieces, key=lambda pair: pair[0]):
        yield from _unless_removed(f"{name}:{number}", (piece for _, piece in group), is_first=number == 1)


def _unless_removed(name: str, pieces: Iterator[bytes], is_first: bool) -> Iterator[tuple[str, Iterable[bytes]]]:
    """One message of an mbox."""
    start = next(pieces, b"")
    if not (marks.is_deleted(start) or (is_first and marks.is_folder_data(start))):
        yield name, map(mbox.unescaped, chain((mbox.with_usual_start(start),), pieces))
