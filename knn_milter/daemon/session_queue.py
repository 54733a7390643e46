"""Open SMTP sessions on their way from a worker that leaves to one that serves.

The queue is a socket pair, and an entry is a session's connection with its saved state. So the sessions stay open for
as long as any process holds the pair, even while there is no worker at all.
"""

import socket
from typing import NamedTuple

_LARGEST_STATE = 128 << 10
_ROOM_BYTES = 8 << 20  # the system grants at most twice net.core.wmem_max


class SessionQueue(NamedTuple):
    entrance: socket.socket
    exit: socket.socket

    @classmethod
    def open(cls, entrance: socket.socket | None, exit: socket.socket | None) -> SessionQueue:
        """The inherited one, or else a new one."""
        if entrance is None or exit is None:
            entrance, exit = socket.socketpair(type=socket.SOCK_SEQPACKET)
        entrance.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _ROOM_BYTES)
        entrance.setblocking(False)
        exit.setblocking(False)
        return cls(entrance, exit)

    def put(self, connection: socket.socket, state: bytes) -> bool:
        """False if there is no room. Otherwise the caller closes its own descriptor."""
        if len(state) > _LARGEST_STATE:
            return False
        try:
            socket.send_fds(self.entrance, [state], [connection.fileno()])
        except OSError:
            return False
        return True

    def take(self) -> tuple[socket.socket, bytes] | None:
        try:
            state, descriptors, _, _ = socket.recv_fds(self.exit, _LARGEST_STATE, 1)
        except BlockingIOError:  # another worker was quicker
            return None
        return (socket.socket(fileno=descriptors[0]), state) if descriptors else None
