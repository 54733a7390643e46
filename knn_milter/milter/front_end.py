"""A worker's milter: its connections, and each message's way from its end to the answer."""

import asyncio
import logging
import socket
import time
from collections.abc import Callable

from knn_milter.config import Config
from knn_milter.config.entries import parse_network
from knn_milter.failure import Failure, guarded
from knn_milter.front.judging import Arrived, Count, Judge, Scan
from knn_milter.log import log_line
from knn_milter.mail.envelope import Envelope
from knn_milter.mail.message import Message
from knn_milter.mail.networks import Networks
from knn_milter.mail.signals import Signals
from knn_milter.milter import protocol
from knn_milter.milter.answer import answer
from knn_milter.milter.arriving import Arriving
from knn_milter.milter.connection import Connection, HandOver
from knn_milter.milter.session import Received, Session, State
from knn_milter.policy import Action, Ruling
from knn_milter.signals.inquiry import Inquirer, Inquiry

log = logging.getLogger(__name__)

IDLE_SECONDS = 7210

NoteOutgoing = Callable[[Message, Envelope], None]  # for mail from a client that logged in. It may have no body.


class MilterFrontEnd:
    def __init__(
        self, config: Config, scan: Scan, count: Count, note_outgoing: NoteOutgoing, inquirer: Inquirer | None = None
    ) -> None:
        """Without `inquirer`, nothing is looked up."""
        self._config, self._settings, self._inquirer = config, config.milter, inquirer
        self._judge = Judge(scan, count, config.milter.deadline)
        self._count, self._note_outgoing = count, note_outgoing
        self._skipped_networks = Networks(map(parse_network, config.milter.skip_networks))
        self._connections: set[Connection] = set()

    @property
    def connections(self) -> int:
        return len(self._connections)

    def open(self, peer: socket.socket, saved: bytes = b"") -> None:
        """Serve a new connection, or one that another worker has handed over."""
        is_extra = len(self._connections) >= self._settings.max_connections
        session = Session(
            lambda state: self._begin(state, is_extra),
            self._settings.max_recipients,
            saved,
            lambda state: None if is_extra else self._inquire(state),
        )
        self._connections.add(Connection(peer, session, self._answer, self._connections.remove))

    def move_sessions(self, hand_over: HandOver) -> None:
        for connection in list(self._connections):
            connection.move(hand_over)

    def close_idle(self) -> None:
        long_ago = time.monotonic() - IDLE_SECONDS
        for connection in [each for each in self._connections if each.last_heard < long_ago]:
            connection.close()

    def _inquire(self, state: State) -> Inquiry | None:
        if not self._inquirer or state.logged_in or state.client_ip in self._skipped_networks:
            return None
        return self._inquirer.begin(state.envelope)

    def _begin(self, state: State, is_extra: bool) -> Arriving:
        mail = Arriving(self._config, bool(state.flags & protocol.LEADING_SPACE))
        mail.is_outgoing = state.logged_in
        if self._settings.skip_authenticated and state.logged_in:
            mail.exempt = "authenticated"
        elif state.client_ip in self._skipped_networks:
            mail.exempt = "network"
        elif is_extra:
            mail.failure = Failure("overload")
        return mail

    async def _answer(self, received: Received, ended: float) -> bytes:
        if received.mail.exempt:
            log_line(f"{received.queue_id}: verdict=skipped reason={received.mail.exempt}")
            self._count(None, 0.0)
            if received.mail.is_outgoing:
                self._note_after_answer(received, received.mail.finish)
            return protocol.CONTINUE
        message = received.mail.finish()
        if isinstance(message, Message):
            message.signals = Signals(envelope=received.envelope)
        arrived = Arrived(message, received.envelope, received.queue_id, received.mail.inquiry, ended)
        outcome, lacked, results = await self._judge.judge(arrived)
        is_refused = isinstance(outcome, Ruling) and outcome.action is Action.REJECT
        if received.mail.is_outgoing and not is_refused:
            self._note_after_answer(received, lambda: message)
        return answer(received, outcome, self._settings, lacked, results)

    def _note_after_answer(self, received: Received, read: Callable[[], Message | Failure]) -> None:
        def note() -> None:
            message = read()
            done = guarded(self._note_outgoing, message, received.envelope) if isinstance(message, Message) else message
            if done:
                log.error("%s: its recipients were not noted: %s", received.queue_id, done.detail or done.reason)

        asyncio.get_running_loop().call_soon(note)
