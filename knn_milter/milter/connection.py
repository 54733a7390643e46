"""One connection from the mail server, on the worker's event loop."""

import asyncio
import logging
import socket
import time
from collections.abc import Awaitable, Callable

from knn_milter.failure import failure_from
from knn_milter.milter.protocol import ProtocolError
from knn_milter.milter.session import Received, Session

log = logging.getLogger(__name__)

_READ_BYTES = 64 << 10

Answer = Callable[[Received, float], Awaitable[bytes]]  # also takes the time at which the message ended
HandOver = Callable[[socket.socket, bytes], bool]  # takes a saved session; False if there is no room for it now


class Connection:
    """It reads as bytes come, and stops reading while a message is scanned or the peer is slow to take a reply."""

    def __init__(
        self, peer: socket.socket, session: Session, answer: Answer, on_close: Callable[[Connection], None]
    ) -> None:
        self.last_heard = time.monotonic()
        self._peer, self._session, self._answer, self._on_close = peer, session, answer, on_close
        self._descriptor = peer.fileno()
        self._is_tcp = peer.family != socket.AF_UNIX
        self._loop = asyncio.get_running_loop()
        self._busy: asyncio.Task[None] | None = None
        self._is_paused = False
        self._hand_over: HandOver | None = None
        peer.setblocking(False)
        self._loop.add_reader(self._descriptor, self._read)

    def move(self, hand_over: HandOver) -> None:
        """Pass the session to another worker, now or as soon as it is outside a message's content."""
        self._hand_over = hand_over
        saved = None if self._busy else self._session.save()
        if saved and hand_over(self._peer, saved):
            self.close()

    def close(self) -> None:
        if self._busy:
            self._busy.cancel()  # which closes it
            return
        self._loop.remove_reader(self._descriptor)
        self._peer.close()
        self._on_close(self)

    def _read(self) -> None:
        if self._busy:  # rare, since a mail server waits for its answer; pausing for each message would cost more
            self._is_paused = True
            self._loop.remove_reader(self._descriptor)
            return
        try:
            data = self._peer.recv(_READ_BYTES)
            if self._is_tcp:  # the mail server holds its next small packet back until this one is acknowledged
                self._peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if data:
            self.last_heard = time.monotonic()
            self._advance(data)
        else:
            self.close()

    def _advance(self, data: bytes) -> None:
        try:
            replies = self._session.advance(data)
            unsent = replies[self._send(replies) :] if replies else b""
        except Exception as error:
            _explain(error)
            self.close()
            return
        if self._session.is_over:
            self.close()
        elif unsent or self._session.received:
            self._busy = self._loop.create_task(self._catch_up(unsent))
        elif self._hand_over:
            self.move(self._hand_over)

    def _send(self, replies: bytes) -> int:
        try:
            return self._peer.send(replies)
        except BlockingIOError:
            return 0

    async def _catch_up(self, unsent: bytes) -> None:
        """Send what is due, and the answer to a message that has ended."""
        received = self._session.received
        try:
            answer = await self._answer(received, self.last_heard) if received else b""
            await self._loop.sock_sendall(self._peer, unsent + answer)
        except (Exception, asyncio.CancelledError) as error:
            if received and isinstance(error, OSError):
                log.warning("%s: the mail server did not take the answer", received.queue_id)
            _explain(error)
            self._busy = None
            self.close()
            return
        self._session.received = self._busy = None
        if self._is_paused:
            self._is_paused = False
            self._loop.add_reader(self._descriptor, self._read)
        self._advance(b"")


def _explain(error: BaseException) -> None:
    """Why a connection is closed. A peer that has gone is no news."""
    if isinstance(error, ProtocolError):
        log.warning("closing a connection that breaks the milter protocol: %s", error)
    elif not isinstance(error, OSError | asyncio.CancelledError):
        log.error("closing a connection: %s", failure_from(error).detail)
