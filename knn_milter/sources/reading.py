"""From an item to its messages, a chunk at a time."""

import io
import os
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import NamedTuple

from knn_milter.errors import UserError
from knn_milter.extract.headers import address
from knn_milter.extract.message import Collector, Message, read_message
from knn_milter.sources import mbox
from knn_milter.sources.finding import Item, chunks

_SMALL_BYTES = 120 << 10  # a larger buffer would cost a system call to allocate
_MAIL = re.compile(rb"(?:\xef\xbb\xbf)?\s*+(?:[\w.-]++[ \t]*+:|>?From )")
_MAIL_AFTER_JUNK = re.compile(rb"[^\0]{0,2000}?\n(?:Received|From|Subject|Message-ID):", re.I)


class Mail(NamedTuple):
    source: str  # the item's name, with `:N` in an mbox
    message: Message
    is_named: bool  # someone picked this very message, rather than a folder or an mbox that holds it
    forwarder: str = ""  # who sent it in as an attachment


def read(item: Item, subject_tags: Sequence[str] = (), attached: bool = False) -> Iterator[Mail]:
    """The item's messages. With `attached`, the messages that they forward as attachments instead."""
    if item.problem:
        raise UserError(item.problem)
    try:
        if attached:
            yield from _forwarded(item, subject_tags)
            return
        for name, pieces in _messages(item):
            collector = Collector(subject_tags)
            for piece in pieces:
                collector.feed(piece)
            yield Mail(name, collector.finish(), is_named=name == item.name and not (item.in_folder or item.span))
    except OSError as error:
        raise UserError(f"cannot read {item.name}: {error.strerror or error}") from None
    except (EOFError, zlib.error) as error:
        raise UserError(f"cannot read {item.name}: its compressed data is damaged ({error})") from None


def _forwarded(item: Item, subject_tags: Sequence[str]) -> Iterator[Mail]:
    from knn_milter.sources.forwarded import REPORT_BYTES, attachments  # the email package is slow to import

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
        yield from _split(item, item.data, iter(()))
        return
    descriptor = os.open(item.path, os.O_RDONLY)
    try:
        if item.span:
            yield item.name, map(mbox.unescaped, _lines(descriptor, *item.span))
            return
        data = os.read(descriptor, _SMALL_BYTES)
        if len(data) == _SMALL_BYTES:
            data += os.read(descriptor, mbox.CHUNK_BYTES - _SMALL_BYTES)
        if data[:2] == b"\x1f\x8b":
            os.lseek(descriptor, 0, os.SEEK_SET)
            yield from _split(item, *_gunzipped(io.FileIO(descriptor, closefd=False)))
        else:
            yield from _split(item, data, chunks(descriptor))
    finally:
        os.close(descriptor)


def _gunzipped(file: io.FileIO | io.BytesIO) -> tuple[bytes, Iterator[bytes]]:
    import gzip

    stream = gzip.GzipFile(fileobj=file, mode="rb")
    return stream.read(mbox.CHUNK_BYTES), iter(lambda: stream.read(mbox.CHUNK_BYTES), b"")


def _lines(descriptor: int, start: int, end: int) -> Iterator[bytes]:
    """These bytes of the file, cut before line ends where there are any."""
    while piece := os.pread(descriptor, min(end - start, mbox.CHUNK_BYTES), start):
        if len(piece) == mbox.CHUNK_BYTES and (line := piece.rfind(b"\n")) > 0:
            piece = piece[:line]
        start += len(piece)
        yield piece


def _split(item: Item, data: bytes, more: Iterator[bytes]) -> Iterable[tuple[str, Iterable[bytes]]]:
    """`data` is the first chunk, and all there is if it is short."""
    if data is item.data and data[:2] == b"\x1f\x8b":
        data, more = _gunzipped(io.BytesIO(data))
    if not (_MAIL.match(data) or _MAIL_AFTER_JUNK.match(data)):
        raise UserError(f"{item.name} is " + ("not mail: it starts with no header" if data.strip() else "empty"))
    is_whole = len(data) < mbox.CHUNK_BYTES
    if item.form == "message" or not mbox.starts_like_mbox(data):
        return [(item.name, (data,) if is_whole else chain((data,), more))]
    if is_whole and item.form != "mbox":
        alone = mbox.only_quotes_mail(data) if item.form == "listed" else not mbox.has_separator(data)
        if alone or len(list(mbox.pieces(data, more))) == 1:
            return [(item.name, (data,))]  # nothing shows that it was ever escaped
    return _numbered(item.name, mbox.pieces(data, more))


def _numbered(name: str, pieces: Iterator[tuple[int, bytes]]) -> Iterator[tuple[str, Iterable[bytes]]]:
    for number, group in groupby(pieces, key=lambda pair: pair[0]):
        yield f"{name}:{number}", (mbox.unescaped(piece) for _, piece in group)
