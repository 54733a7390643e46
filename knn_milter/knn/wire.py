"""What passes between the milter's workers and the process that owns the GPUs.

Every socket is one end of a packet socket pair, so there is no address to guard or clean up. All workers inherit one
that leads to the owner. To attach, a worker sends SHAPE through it with two descriptors: a new connection of its own,
and a file of references. On the connection it gets an empty reply once they are loaded. It then sends K and queries,
and gets their keys.
"""

import socket
import struct
import tempfile

import numpy as np

LARGEST_PACKET = 1 << 16
MOST_QUERIES = 64  # in one packet, so that a batch does not keep the other workers waiting
SHAPE = struct.Struct("qq")
K = struct.Struct("q")
START_SECONDS = 120  # to start CUDA, compile the kernels and load the references

_OK, _FAILED = b"+", b"-"


def pair() -> tuple[socket.socket, socket.socket]:
    return socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)


def attach(owner: socket.socket, references: np.ndarray) -> socket.socket:
    """Hand the owner some references in C order, and once they are loaded return a connection for searching them."""
    connection, far_end = pair()
    try:
        with far_end, tempfile.TemporaryFile() as file:
            file.write(references.data)
            file.flush()
            descriptors = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("ii", far_end.fileno(), file.fileno()))]
            owner.sendmsg([SHAPE.pack(*references.shape)], descriptors, socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)
        connection.settimeout(START_SECONDS)
        read_reply(connection)
    except OSError:
        connection.close()
        raise
    return connection


def reply(connection: socket.socket, outcome: bytes | Exception) -> None:
    if isinstance(outcome, Exception):
        packet = _FAILED + (str(outcome) or type(outcome).__name__).encode(errors="replace")[:1000]
    else:
        packet = _OK + outcome
    connection.send(packet, socket.MSG_NOSIGNAL)


def read_reply(connection: socket.socket) -> bytes:
    """The owner's answer. Its failures, and its absence, are raised as OSError."""
    packet = connection.recv(len(_OK) + LARGEST_PACKET)
    if not packet.startswith(_OK):
        raise OSError(packet[len(_FAILED) :].decode(errors="replace") or "the GPU process has ended")
    return packet[len(_OK) :]
