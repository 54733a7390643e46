"""One worker process: an event loop that runs the front ends, and a thread that follows the store.

A scan runs on the loop, since handing it to a thread would cost more than most of its steps. What waits, such as a
look-up on the network, is awaited before it.
"""

import asyncio
import faulthandler
import logging
import math
import signal
import socket
import time
from collections.abc import Callable
from typing import Any

import uvloop

from knn_milter.daemon import systemd
from knn_milter.daemon.acceptor import Acceptor
from knn_milter.daemon.channel import LONGEST_CAUSE, Heartbeat, Order, hang_seconds, receive_order, send_heartbeat
from knn_milter.daemon.follower import Follower
from knn_milter.daemon.metrics import Counts
from knn_milter.daemon.scanning import LoadedModel, Setup
from knn_milter.daemon.sockets import Sockets
from knn_milter.daemon.time_limit import TimeLimit
from knn_milter.failure import Failure, failure_from, guarded
from knn_milter.front.judging import Judge
from knn_milter.knn.arrays import MakeIndex
from knn_milter.mail.content import Content
from knn_milter.mail.envelope import Envelope
from knn_milter.mail.message import Message
from knn_milter.mail.mime import read_content
from knn_milter.milter.front_end import MilterFrontEnd
from knn_milter.policy import Ruling
from knn_milter.signals.health import Trouble
from knn_milter.signals.inquiry import Inquirer
from knn_milter.spamd.front_end import SAVED, SpamdFrontEnd

log = logging.getLogger(__name__)

STOP_SECONDS = 5  # that open connections get when the service stops or restarts
_RETIRE_SECONDS = 60  # besides the deadline, for a message that is arriving when another worker takes over
_HEARTBEAT_SECONDS = 0.2
_LEAVING_TICK_SECONDS = 0.02


def run(setup: Setup, with_store: bool, make_index: MakeIndex, sockets: Sockets, channel: socket.socket) -> int:
    """Serve until told to leave, or until `channel` closes. Returns the exit status."""
    for for_the_supervisor in (signal.SIGHUP, signal.SIGINT, signal.SIGUSR2):
        signal.signal(for_the_supervisor, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    follower = Follower(setup.config.state_dir)
    model = guarded(LoadedModel, setup, with_store, make_index)
    if isinstance(model, Failure):
        send_heartbeat(channel, Heartbeat(start_failure=model.detail[:LONGEST_CAUSE]))
        return 1
    if with_store:
        follower.start(model.refresh)
    # Not uvloop.run, which would wait for the scans that are left to be cancelled.
    uvloop.new_event_loop().run_until_complete(_Worker(setup, model, follower, sockets, channel).serve())
    model.close()
    return 0


class _Worker:
    def __init__(
        self, setup: Setup, model: LoadedModel, follower: Follower, sockets: Sockets, channel: socket.socket
    ) -> None:
        self._model, self._follower, self._channel = model, follower, channel
        self._sessions = sockets.sessions
        self._deadline = setup.config.milter.deadline
        self._time_limit = TimeLimit(self._deadline)
        self._troubles: set[Trouble] = set()
        self._inquirer = Inquirer(setup.config, self._troubles.add, self._read) if setup.config.dns.enabled else None
        self._milter = MilterFrontEnd(setup.config, self._scan, self._count, model.note_outgoing, self._inquirer)
        advice = Judge(self._advise, self._count, self._deadline)
        self._spamd = SpamdFrontEnd(setup.config, advice, self._inquirer, self._start_accepting)
        self._acceptors = [Acceptor(sockets.milter.socket, self._milter.open)]
        if sockets.spamd:
            self._acceptors.append(Acceptor(sockets.spamd.socket, self._spamd.open, lambda: self._spamd.is_full))
        self._counts = Counts()
        self._next_heartbeat = self._next_watchdog = 0.0
        self._leave_by = math.inf
        self._hands_over = False

    @property
    def _is_leaving(self) -> bool:
        return self._leave_by < math.inf

    @property
    def _connections(self) -> int:
        return self._milter.connections + self._spamd.connections

    async def serve(self) -> None:
        loop = asyncio.get_running_loop()
        loop.set_exception_handler(_log_bug)
        loop.add_signal_handler(signal.SIGTERM, self._obey, Order.STOP)
        loop.add_reader(self._channel, self._hear_supervisor)
        loop.add_reader(self._sessions.exit, self._adopt)
        self._start_accepting()
        while not self._is_leaving:
            self._beat_if_due()
            self._milter.close_idle()
            self._spamd.close_idle()
            await asyncio.sleep(_HEARTBEAT_SECONDS)
        while self._connections and time.monotonic() < self._leave_by:
            self._beat_if_due()
            self._move_sessions()
            await asyncio.sleep(_LEAVING_TICK_SECONDS)
        self._beat()
        if left := self._connections:
            log.warning("a worker leaves %d open connections to the mail server's default action", left)

    def _scan(self, message: Message, envelope: Envelope, queue_id: str) -> Ruling:
        return self._in_time(self._model.scan, message, envelope, queue_id)

    def _advise(self, message: Message, envelope: Envelope, queue_id: str) -> Ruling:
        """A scan for a client that decides by itself what becomes of the mail."""
        return self._in_time(lambda: self._model.scan(message, envelope, queue_id, can_act=False))

    def _read(self, message: Message, authserv_ids: tuple[str, ...]) -> Content:
        return self._in_time(read_content, message, authserv_ids)

    def _in_time[T](self, work: Callable[..., T], *arguments: object) -> T:
        self._beat_if_due()  # a run of slow scans is not a hang
        try:
            return self._time_limit.run(work, *arguments)
        finally:
            if self._time_limit.was_passed and not self._is_leaving:
                log.error("a scan is stuck; its worker makes way for another")
                self._obey(Order.RETIRE)

    def _count(self, outcome: Ruling | Failure | None, seconds: float) -> None:
        self._counts.count_message(outcome, seconds)

    def _start_accepting(self) -> None:
        for acceptor in self._acceptors:
            acceptor.start()

    def _adopt(self) -> None:
        if session := self._sessions.take():
            peer, saved = session
            if saved == SAVED:
                self._spamd.open(peer)
            else:
                self._milter.open(peer, saved)

    def _hear_supervisor(self) -> None:
        order = receive_order(self._channel)
        if order is Order.STOP:
            asyncio.get_running_loop().remove_reader(self._channel)
        self._obey(order)

    def _obey(self, order: Order) -> None:
        if not self._is_leaving:
            asyncio.get_running_loop().remove_reader(self._sessions.exit)
            for acceptor in self._acceptors:
                acceptor.close()
        seconds = _RETIRE_SECONDS + self._deadline if order is Order.RETIRE else STOP_SECONDS
        self._leave_by = min(self._leave_by, time.monotonic() + seconds)
        # To systemd a restart is a stop and a start, so under it there may always be a successor.
        self._hands_over |= order is not Order.STOP or systemd.keeps_sockets()
        self._move_sessions()
        self._beat()

    def _move_sessions(self) -> None:
        if self._hands_over:
            self._milter.move_sessions(self._sessions.put)
            self._spamd.move_sessions(self._sessions.put)

    def _beat_if_due(self) -> None:
        if time.monotonic() >= self._next_heartbeat:
            self._beat()

    def _beat(self) -> None:
        self._next_heartbeat = time.monotonic() + _HEARTBEAT_SECONDS
        self._put_off_watchdog()
        if self._inquirer:
            self._counts.lookups.update(self._inquirer.resolver.counts)
            self._inquirer.resolver.counts.clear()
        heartbeat = Heartbeat(
            self._counts,
            self._connections,
            self._model.figures,
            has_lost_store=self._follower.has_lost_store,
            is_leaving=self._is_leaving,
            troubles=frozenset(self._troubles),
        )
        if send_heartbeat(self._channel, heartbeat):
            self._counts = Counts()
            self._troubles.clear()

    def _put_off_watchdog(self) -> None:
        """It ends a hung worker even if the supervisor is gone. Each call starts a thread, so not at every beat."""
        now, patience = time.monotonic(), hang_seconds(self._deadline)
        if now >= self._next_watchdog:
            self._next_watchdog = now + patience
            faulthandler.dump_traceback_later(3 * patience, exit=True)


def _log_bug(_: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    error = context.get("exception")
    log.error("in a worker: %s", failure_from(error).detail if error else context["message"])
