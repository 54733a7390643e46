"""Being one of Dovecot's services, in the place of its program `script`.

`script` starts several processes for each message, which makes a move of 500 take 6 to 14 s on a busy machine.
"""

import contextlib
import os
import re
import socket
import struct
from collections.abc import Iterator
from typing import NamedTuple

from knn_milter.errors import UserError

STATUS_PIPE, LIFELINE = 5, 6  # pipes to Dovecot's master process, which closes them when we are to end
ACCEPTED, REFUSED = b"+\n", b"-\n"

_LATER_DESCRIPTORS = range(LIFELINE + 1, 32)  # which of them is the listener varies with Dovecot's version
_VERSION = b"VERSION\tscript\t4\t"
_LINE_BYTES, _MOST_LINES = 8192, 64
_MESSAGE_BYTES = 128 << 20  # the rest of a larger message is left out
_CHUNK_BYTES = 120 << 10
_ESCAPED = re.compile(rb"\x01.", re.S)  # a tab or a line end


class Call(NamedTuple):
    """What Sieve's `execute :pipe` sends."""

    arguments: list[str]
    message: list[bytes]


def join_dovecot() -> socket.socket:
    """Tell the master process that we are ready. It keeps the listener open, so a restart loses no connection."""
    listener = next(_inherited_listeners(), None)
    if "GENERATION" not in os.environ or not listener:
        raise UserError("only Dovecot can run `dovecot receive`; see docs/dovecot.md")
    free_connections = 1
    os.write(STATUS_PIPE, struct.pack("iII", os.getpid(), int(os.environ["GENERATION"]), free_connections))
    return listener


def _inherited_listeners() -> Iterator[socket.socket]:
    for descriptor in _LATER_DESCRIPTORS:
        with contextlib.suppress(OSError):  # it is closed, or no socket
            candidate = socket.socket(fileno=descriptor)
            if candidate.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
                yield candidate
            else:
                candidate.detach()


def read_call(connection: socket.socket) -> Call | None:
    """None if the caller hung up at once, as Sieve does when connecting takes it over 5 ms."""
    with connection.makefile("rb") as stream:
        version = stream.readline(_LINE_BYTES)
        if not version:
            return None
        if not version.startswith(_VERSION):
            raise ValueError(f"Dovecot speaks {version[:40]!r}, which is not known")
        lines: list[bytes] = []
        while (line := stream.readline(_LINE_BYTES)) != b"\n":
            if not line.endswith(b"\n") or len(lines) == _MOST_LINES:
                raise ValueError("its arguments do not end")
            lines.append(line[:-1])
        message, size = [], 0
        while chunk := stream.read(_CHUNK_BYTES):
            size += len(chunk)
            if size <= _MESSAGE_BYTES:
                message.append(chunk)
    arguments = lines[lines.index(b"-") + 1 :]  # environment variables come first
    return Call([_ESCAPED.sub(b" ", each).decode(errors="replace") for each in arguments], message)
