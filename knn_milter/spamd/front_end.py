"""A worker's spamd: its connections, each of which carries one request."""

import asyncio
import contextlib
import logging
import socket
import time
from collections.abc import Callable

from knn_milter.config import Config
from knn_milter.failure import Failure, failure_from
from knn_milter.front.judging import Judge
from knn_milter.signals.inquiry import Inquirer
from knn_milter.spamd import protocol
from knn_milter.spamd.answer import answer
from knn_milter.spamd.client import Client
from knn_milter.spamd.intake import Intake
from knn_milter.spamd.protocol import Command, Refusal, Request, Status
from knn_milter.spamd.telling import Teller

log = logging.getLogger(__name__)

SAVED = b'{"spamd": true}'  # the state of a connection that is handed over, before its first byte


class SpamdFrontEnd:
    def __init__(self, config: Config, judge: Judge, inquirer: Inquirer | None, on_room: Callable[[], None]) -> None:
        """`on_room` is called when it is no longer full."""
        self._config, self._judge, self._inquirer, self._on_room = config, judge, inquirer, on_room
        self._teller = Teller(config)
        self._silent: dict[socket.socket, float] = {}  # since when
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def connections(self) -> int:
        return len(self._silent) + len(self._tasks)

    @property
    def is_full(self) -> bool:
        return self.connections >= self._config.spamd.max_connections

    def open(self, peer: socket.socket) -> None:
        peer.setblocking(False)
        self._silent[peer] = time.monotonic()
        asyncio.get_running_loop().add_reader(peer.fileno(), self._begin, peer)

    def move_sessions(self, hand_over: Callable[[socket.socket, bytes], bool]) -> None:
        """A request that has begun is finished here."""
        for peer in list(self._silent):
            if hand_over(peer, SAVED):
                self._drop(peer)

    def close_idle(self) -> None:
        long_ago = time.monotonic() - self._config.spamd.idle_seconds
        for peer in [peer for peer, since in self._silent.items() if since < long_ago]:
            self._drop(peer)

    def _drop(self, peer: socket.socket) -> None:
        was_full = self.is_full
        self._stop_waiting(peer)
        peer.close()
        if was_full:
            self._on_room()

    def _stop_waiting(self, peer: socket.socket) -> None:
        del self._silent[peer]
        asyncio.get_running_loop().remove_reader(peer.fileno())

    def _begin(self, peer: socket.socket) -> None:
        self._stop_waiting(peer)
        task = asyncio.create_task(self._serve(peer))
        self._tasks.add(task)
        task.add_done_callback(self._end)

    def _end(self, task: asyncio.Task[None]) -> None:
        was_full = self.is_full
        self._tasks.remove(task)
        if was_full:
            self._on_room()

    async def _serve(self, peer: socket.socket) -> None:
        client = Client(peer, self._config.spamd)
        with peer, contextlib.suppress(OSError):  # a client that has gone is no news
            try:
                if request := await client.request():
                    await self._obey(client, request)
                    await client.part(is_early=False)
            except Refusal as refusal:
                log.warning("spamd: refusing a request: %s", refusal)
                await client.send(refusal.reply)
                await client.part(is_early=True)
            except TimeoutError:
                log.warning("spamd: closing a connection that is slower than spamd.idle_seconds allows")
            except ConnectionError:
                pass
            except Exception as error:
                log.error("spamd: closing a connection: %s", failure_from(error).detail)

    async def _obey(self, client: Client, request: Request) -> None:
        if request.command is Command.PING:
            await client.send(protocol.PONG)
        if request.command in (Command.PING, Command.SKIP):
            return
        report = self._teller.admit(client.peer, request) if request.command is Command.TELL else None
        intake = Intake(self._config, request.command, request.fields.get("user", ""), self._inquirer)
        with contextlib.closing(intake):
            async for piece in client.message(request):
                intake.take(piece)
            arrived = intake.finish(client.is_cut)
            if report is None:
                pieces = answer(request, intake, await self._judge.judge(arrived), self._config)
            elif isinstance(arrived.message, Failure) or not arrived.message.head:
                raise Refusal(Status.EX_DATAERR, "this is not mail, so it is not learned")
            else:
                pieces = iter([protocol.success(request, await self._teller.tell(arrived.message, *report))])
            client.excuse(time.monotonic() - arrived.ended)
            for number, piece in enumerate(pieces):
                if number:
                    await asyncio.sleep(0)  # other clients get their turn
                await client.send(piece)
