"""The milter protocol, versions 2 to 6, as Postfix and Sendmail speak it.

A packet is its length in four bytes, a letter, and a payload. Numbers are big-endian, and each string ends in a NUL.
"""

import functools
import struct
from typing import Final, NamedTuple

Packet = tuple[int, bytes]  # the letter and the payload

# What the mail server sends.
NEGOTIATE: Final = ord("O")
MACROS: Final = ord("D")  # the letter of the event that they go with, then names and values
CONNECT: Final = ord("C")
HELO: Final = ord("H")
MAIL: Final = ord("M")
RECIPIENT: Final = ord("R")
DATA: Final = ord("T")
HEADER: Final = ord("L")
END_OF_HEADERS: Final = ord("N")
BODY: Final = ord("B")
END_OF_MESSAGE: Final = ord("E")  # it may carry the last of the body
UNKNOWN_COMMAND: Final = ord("U")
ABORT: Final = ord("A")
QUIT: Final = ord("Q")
NEXT_CLIENT: Final = ord("K")  # as QUIT, but another SMTP session follows on this connection

# What a filter may do.
MAY_ADD_HEADERS: Final = 0x01
MAY_CHANGE_HEADERS: Final = 0x10
MAY_QUARANTINE: Final = 0x20
_MAY_CHOOSE_MACROS = 0x100

# For each event that is answered by default, the flag with which a filter asks not to answer.
NO_REPLY: Final = {
    CONNECT: 0x1000,
    HELO: 0x2000,
    MAIL: 0x4000,
    RECIPIENT: 0x8000,
    DATA: 0x10000,
    HEADER: 0x80,
    END_OF_HEADERS: 0x40000,
    BODY: 0x80000,
    UNKNOWN_COMMAND: 0x20000,
}
# For each event that we have no use for, the flag with which a filter asks not to get it.
_NOT_SENT = {DATA: 0x200, END_OF_HEADERS: 0x40, UNKNOWN_COMMAND: 0x100}
# Header values keep the space after their colon, in both directions. DKIM signs it.
LEADING_SPACE: Final = 0x100000

_OLDEST_VERSION, _VERSION = 2, 6
_ACTIONS = MAY_ADD_HEADERS | MAY_CHANGE_HEADERS | MAY_QUARANTINE | _MAY_CHOOSE_MACROS
_FLAGS = sum(NO_REPLY.values()) | sum(_NOT_SENT.values()) | LEADING_SPACE
_AT_MAIL, _AT_END_OF_MESSAGE = 2, 5
_WANTED_MACROS = {_AT_MAIL: b"i {auth_authen}", _AT_END_OF_MESSAGE: b"i"}  # Sendmail gives the queue id early
_WITH_WANTED_MACROS = frozenset((MAIL, DATA, END_OF_MESSAGE))
_INTERNET_FAMILIES = (b"4", b"6")
_LARGEST_PACKET = 1 << 20
_NUMBER = struct.Struct("!I")
_LENGTH_BYTES = _NUMBER.size
_OPTIONS = struct.Struct("!III")
NUL: Final = b"\0"


class ProtocolError(Exception):
    """The peer is no mail server, or has sent more than we take. Its text holds nothing of a message."""


class Options(NamedTuple):
    version: int
    actions: int
    flags: int


def take_packets(data: bytes) -> tuple[list[Packet], int]:
    """The whole packets at the start of `data`, and the bytes that they fill. Macros of no use are left out."""
    packets, start, size = [], 0, len(data)
    while start + _LENGTH_BYTES <= size:
        (length,) = _NUMBER.unpack_from(data, start)
        if not 0 < length <= _LARGEST_PACKET:
            raise ProtocolError(f"a packet claims {length} bytes")
        letter = start + _LENGTH_BYTES
        if letter + length > size:
            break
        start = letter + length
        # Postfix sends macros before each header, which would double the packets.
        if data[letter] != MACROS or (length > 1 and data[letter + 1] in _WITH_WANTED_MACROS):
            packets.append((data[letter], data[letter + 1 : start]))
    return packets, start


@functools.lru_cache(1)  # a mail server makes the same offer each time
def agree(offer: bytes) -> tuple[Options, bytes]:
    """Ask for as few events and replies as will do. Returns the options and the packet that asks for them."""
    if len(offer) < _OPTIONS.size:
        raise ProtocolError("the negotiation is cut short")
    offered = Options(*_OPTIONS.unpack_from(offer))
    if offered.version < _OLDEST_VERSION:
        raise ProtocolError(f"protocol {offered.version} is too old")
    options = Options(min(offered.version, _VERSION), offered.actions & _ACTIONS, offered.flags & _FLAGS)
    payload = _OPTIONS.pack(*options)
    if options.actions & _MAY_CHOOSE_MACROS:
        payload += b"".join(_NUMBER.pack(stage) + names + NUL for stage, names in _WANTED_MACROS.items())
    return options, _packet(b"O", payload)


def macros(payload: bytes) -> dict[bytes, bytes]:
    """By name, without its braces."""
    words = payload[1:].split(NUL)
    return {name.strip(b"{}"): value for name, value in zip(words[::2], words[1::2], strict=False)}


def client_address(payload: bytes) -> str:
    """CONNECT holds a host name, a letter for the family, a port in two bytes, and the address."""
    rest = payload.partition(NUL)[2]
    family, address = rest[:1], rest[3:]
    return first_string(address).lower().removeprefix("ipv6:") if family in _INTERNET_FAMILIES else ""


def first_string(payload: bytes) -> str:
    return payload.partition(NUL)[0].decode(errors="replace")


def mailbox(payload: bytes) -> str:
    """The address in MAIL or RECIPIENT, less its brackets and any source route."""
    address = first_string(payload).strip("<> ")
    return address.partition(":")[2] if address.startswith("@") else address


def _packet(letter: bytes, payload: bytes = b"") -> bytes:
    return _NUMBER.pack(len(payload) + 1) + letter + payload


CONTINUE: Final = _packet(b"c")


@functools.lru_cache(64)  # most of ours are the same each time
def append_header(name: bytes, value: bytes) -> bytes:
    return _packet(b"h", name + NUL + value + NUL)


def prepend_header(name: bytes, value: bytes) -> bytes:
    return _packet(b"i", _NUMBER.pack(0) + name + NUL + value + NUL)


def change_header(name: bytes, instance: int, value: bytes) -> bytes:
    """Instances count from 1. An empty value deletes the header."""
    return _packet(b"m", _NUMBER.pack(instance) + name + NUL + value + NUL)


def quarantine(reason: str) -> bytes:
    return _packet(b"q", reason.encode() + NUL)


def refuse(smtp_reply: str) -> bytes:
    return _packet(b"y", smtp_reply.encode() + NUL)
