"""An example's stored copy: its mail in Zstandard, after a skippable frame with its signals in JSON, if it has any."""

import struct
from compression import zstd

import msgspec

from knn_milter import packing
from knn_milter.mail.message import Message, read_message
from knn_milter.mail.signals import NO_SIGNALS, Signals

_SKIPPABLE = b"\x50\x2a\x4d\x18"
_FRAME_HEAD = struct.Struct("<4sI")  # that mark, and the size of what follows


def pack(message: Message) -> bytes:
    mail = packing.compress(message.raw)
    if message.signals == NO_SIGNALS:
        return mail
    signals = msgspec.json.encode(message.signals)
    return _FRAME_HEAD.pack(_SKIPPABLE, len(signals)) + signals + mail


def _mail_at(copy: bytes) -> int:
    return _FRAME_HEAD.size + int(_FRAME_HEAD.unpack_from(copy)[1]) if copy.startswith(_SKIPPABLE) else 0


def unpack(copy: bytes) -> bytes:
    """A stored copy as mail. Needs no store, so other processes can be handed the compressed form."""
    return zstd.decompress(copy[_mail_at(copy) :])


def signals_in(copy: bytes) -> Signals:
    end = _mail_at(copy)
    return msgspec.json.decode(copy[_FRAME_HEAD.size : end], type=Signals) if end else NO_SIGNALS


def message_in(copy: bytes | None) -> Message:
    """An example that has gone reads as an empty message."""
    if not copy:
        return read_message(b"")
    message = read_message(unpack(copy))
    message.signals = signals_in(copy)
    return message
