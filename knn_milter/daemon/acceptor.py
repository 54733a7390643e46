"""A worker's share of a listening socket."""

import asyncio
import logging
import socket
from collections.abc import Callable

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1
_BACKLOG = 1024


class Acceptor:
    """While its front end is full, connections wait for another worker, or for the next `start`."""

    def __init__(
        self,
        listener: socket.socket,
        serve: Callable[[socket.socket], None],
        is_full: Callable[[], bool] = lambda: False,
    ) -> None:
        self._listener, self._serve, self._is_full = listener, serve, is_full
        self._is_accepting = self._is_closed = False

    def start(self) -> None:
        if not (self._is_accepting or self._is_closed):
            self._is_accepting = True
            self._listener.listen(_BACKLOG)
            asyncio.get_running_loop().add_reader(self._listener, self._accept)

    def close(self) -> None:
        self._pause()
        self._is_closed = True
        self._listener.close()

    def _pause(self) -> None:
        if self._is_accepting:
            self._is_accepting = False
            asyncio.get_running_loop().remove_reader(self._listener)

    def _accept(self) -> None:
        """One at a time, so that the workers share a burst."""
        if self._is_full():
            self._pause()
            return
        try:
            peer, _ = self._listener.accept()
        except BlockingIOError, ConnectionError:  # another worker was quicker, or the client has gone
            return
        except OSError as error:
            log.error("cannot take a connection: %s", error.strerror)
            self._pause()
            asyncio.get_running_loop().call_later(_RETRY_SECONDS, self.start)
            return
        self._serve(peer)
