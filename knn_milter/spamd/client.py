"""One client's connection: reading its request and writing to it, within the limits on size and time."""

import asyncio
import contextlib
import socket
import time
import zlib
from collections.abc import AsyncIterator

from knn_milter.config.spamd import Spamd
from knn_milter.spamd import protocol
from knn_milter.spamd.protocol import Command, Refusal, Request, Status

PIECE_BYTES = 64 << 10
_REQUEST_BYTES = 16 << 10  # before the message
_SILENCES = 10  # a whole exchange may take as long as so many
_LINGER_SECONDS = 1


class Client:
    """A client that is too slow raises TimeoutError."""

    def __init__(self, peer: socket.socket, settings: Spamd) -> None:
        self.peer, self._loop = peer, asyncio.get_running_loop()
        self.is_cut = False  # its message was over the limit, and only the start was read
        self._idle_seconds, self._room = settings.idle_seconds, settings.max_megabytes << 20
        self._ends_by = time.monotonic() + _SILENCES * settings.idle_seconds
        self._unread, self._request_bytes = b"", 0

    async def request(self) -> Request | None:
        """None if it left without a word, as a health check does."""
        self._unread = await self._receive()
        if not self._unread:
            return None
        request = protocol.parse_line(await self._line())
        while request.command not in (Command.PING, Command.SKIP) and (line := (await self._line()).strip()):
            name, value = protocol.parse_field(line)
            request.fields[name] = value
        return request

    async def message(self, request: Request) -> AsyncIterator[bytes]:
        """In pieces. What lies beyond the limit is read and dropped, without being decompressed."""
        inflater = zlib.decompressobj() if request.is_compressed else None
        async for sent in self._sent(request.length):
            while not self.is_cut and (piece := _inflated(inflater, sent) if inflater else sent):
                sent = inflater.unconsumed_tail if inflater else b""
                self.is_cut = len(piece) > self._room
                yield piece[: self._room]
                self._room -= len(piece)
                if len(piece) == PIECE_BYTES:
                    await asyncio.sleep(0)  # other clients get their turn
        if inflater and not (inflater.eof or self.is_cut):
            raise Refusal(Status.EX_DATAERR, "the compressed message is incomplete")

    async def send(self, data: bytes) -> None:
        try:
            sent = self.peer.send(data)  # most replies fit at once, and a timer costs more than the call
        except BlockingIOError:
            sent = 0
        if sent < len(data):
            async with asyncio.timeout(self._patience()):
                await self._loop.sock_sendall(self.peer, data[sent:])

    def excuse(self, seconds: float) -> None:
        """It had to wait that long for us."""
        self._ends_by += seconds

    async def part(self, is_early: bool) -> None:
        """Closing with bytes unread would reset the connection, and the client might lose the reply."""
        with contextlib.suppress(OSError):
            self.peer.shutdown(socket.SHUT_WR)
            if not is_early:
                self._ends_by = time.monotonic() + _LINGER_SECONDS
            while await self._receive():
                await asyncio.sleep(0)

    async def _line(self) -> bytes:
        while True:
            line, has_ended, rest = self._unread.partition(b"\n")
            if self._request_bytes + len(line) > _REQUEST_BYTES:
                raise Refusal(Status.EX_PROTOCOL, "the request's fields are too long")
            if has_ended:
                self._unread = rest
                self._request_bytes += len(line) + 1
                return line
            if not (more := await self._receive()):
                raise Refusal(Status.EX_PROTOCOL, "the request ends before its message")
            self._unread += more

    async def _sent(self, length: int | None) -> AsyncIterator[bytes]:
        unread, self._unread = self._unread, b""
        while length != 0 and (data := unread or await self._receive()):
            unread, data = b"", data[:length]
            length = None if length is None else length - len(data)
            yield data
            if length != 0:
                await asyncio.sleep(0)
        if length:
            raise Refusal(Status.EX_PROTOCOL, "the message is shorter than its Content-length")

    async def _receive(self) -> bytes:
        patience = self._patience()
        try:
            return self.peer.recv(PIECE_BYTES)
        except BlockingIOError:
            async with asyncio.timeout(patience):
                return await self._loop.sock_recv(self.peer, PIECE_BYTES)

    def _patience(self) -> float:
        if (left := self._ends_by - time.monotonic()) <= 0:
            raise TimeoutError
        return min(left, self._idle_seconds)


def _inflated(inflater: zlib._Decompress, data: bytes) -> bytes:
    try:
        return b"" if inflater.eof else inflater.decompress(data, PIECE_BYTES)
    except zlib.error:
        raise Refusal(Status.EX_DATAERR, "the compressed message is damaged") from None
