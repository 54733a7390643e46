"""Keeps the right workers running: enough of them, on the current settings, and with the store if it can be read.

Only workers open the store, because a damaged one can crash its reader. While it is unusable they run without it,
and now and then one more is started to try it again.
"""

import contextlib
import gc
import logging
import math
import os
import selectors
import signal
import socket
import time
from dataclasses import dataclass, field

from knn_milter.cluster.presence import seconds_since_in_step
from knn_milter.daemon import worker
from knn_milter.daemon.channel import Heartbeat, Order, hang_seconds, receive_heartbeat
from knn_milter.daemon.children import ending, fork
from knn_milter.daemon.metrics import Counts, Readings
from knn_milter.daemon.scanning import Setup
from knn_milter.daemon.sockets import Sockets
from knn_milter.errors import UserError
from knn_milter.knn.arrays import MakeIndex
from knn_milter.signals.health import TroubleLog
from knn_milter.store.troubles import note_trouble

log = logging.getLogger(__name__)

_START_SECONDS = 600  # with no cache, a worker may have to compile
_RESPAWN_SECONDS = 0.5
_STORE_RETRY_SECONDS = 3
_NOTE_SECONDS = 60


@dataclass(eq=False)
class _Worker:
    pid: int
    channel: socket.socket
    setup: Setup
    with_store: bool
    hung_at: float  # if it stays silent until then
    heartbeat: Heartbeat = field(default_factory=Heartbeat)  # the latest
    is_ready: bool = False
    is_leaving: bool = False

    def send_away(self, order: Order) -> None:
        self.is_leaving = True
        with contextlib.suppress(OSError):
            if order is not Order.STOP:
                self.channel.send(order.value)
            if order is not Order.RETIRE:
                self.channel.shutdown(socket.SHUT_WR)
        if not self.is_ready:  # it is not listening yet
            os.kill(self.pid, signal.SIGTERM)
            self.hung_at = min(self.hung_at, time.monotonic() + worker.STOP_SECONDS)


class Pool:
    def __init__(self, setup: Setup, sockets: Sockets, selector: selectors.BaseSelector, make_index: MakeIndex) -> None:
        self.setup = setup
        self.counts = Counts()
        self._sockets, self._selector, self._make_index = sockets, selector, make_index
        self._workers: list[_Worker] = []
        self._store_trouble = ""
        self._troubles = TroubleLog()
        self._next_notes: dict[str, float] = {}
        self._has_served = False
        self._next_spawn = self._next_store_trial = 0.0

    def __len__(self) -> int:
        return len(self._workers)

    def readings(self) -> Readings:
        serving = [each for each in self._workers if each.is_ready and not each.is_leaving]
        config = self.setup.config
        return Readings(
            self.counts,
            workers=len(serving),
            connections=sum(each.heartbeat.connections for each in self._workers),
            store_up=not self._store_trouble,
            model=serving[-1].heartbeat.model if serving else None,
            cluster_lag=seconds_since_in_step(config.state_dir) if config.cluster.database else None,
        )

    def tend(self) -> bool:
        """Start and retire workers as needed. True if all that serve are up to date, and enough."""
        self.kill_hung()
        now, wanted = time.monotonic(), self.setup.config.milter.workers
        staying = [each for each in self._workers if not each.is_leaving]
        suitable = [each for each in staying if self._suits(each)]
        if len(suitable) < wanted and now >= self._next_spawn:
            self._next_spawn = now + _RESPAWN_SECONDS
            for _ in range(wanted - len(suitable)):
                self._spawn(with_store=not self._store_trouble)
        elif self._store_trouble and now >= self._next_store_trial and all(each.is_ready for each in staying):
            self._next_store_trial = now + _STORE_RETRY_SECONDS
            self._spawn(with_store=True)
        newest = [each for each in suitable if each.is_ready][-wanted:]
        if len(newest) < wanted:
            return False
        for each in staying:
            if each.is_ready and each not in newest:
                each.send_away(Order.RETIRE)
        return True

    def kill_hung(self) -> None:
        for each in self._workers:
            if time.monotonic() > each.hung_at:
                log.error("worker %d is hung; killing it", each.pid)
                each.hung_at = math.inf
                os.kill(each.pid, signal.SIGKILL)

    def dismiss(self, order: Order) -> None:
        for each in self._workers:
            each.send_away(order)

    def _suits(self, candidate: _Worker) -> bool:
        follows_store = candidate.with_store and not candidate.heartbeat.has_lost_store
        return candidate.setup is self.setup and (follows_store or bool(self._store_trouble))

    def _spawn(self, with_store: bool) -> None:
        def work() -> int:
            for inherited in (ours, *(key.fileobj for key in self._selector.get_map().values())):
                if isinstance(inherited, socket.socket):
                    inherited.close()
            return worker.run(self.setup, with_store, self._make_index, self._sockets, theirs)

        gc.freeze()  # a collection in the worker would write to, and so copy, the pages that it shares
        try:
            ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            with theirs:
                pid = fork(work)
        except OSError as error:
            log.error("cannot start a worker: %s", error.strerror)
            return
        finally:
            gc.unfreeze()
        started = _Worker(pid, ours, self.setup, with_store, time.monotonic() + _START_SECONDS)
        self._workers.append(started)
        self._selector.register(ours, selectors.EVENT_READ, lambda: self._hear(started))

    def _hear(self, sender: _Worker) -> None:
        heartbeat = receive_heartbeat(sender.channel)
        if heartbeat is None:
            self._remove(sender)
            return
        sender.heartbeat = heartbeat
        if heartbeat.start_failure:
            return
        self.counts.add(heartbeat.counts)
        for trouble in heartbeat.troubles:
            self._troubles.warn(trouble)
            self._note(trouble.text)
        sender.is_leaving |= heartbeat.is_leaving
        sender.hung_at = time.monotonic() + hang_seconds(sender.setup.config.milter.deadline)
        if not sender.is_ready:
            sender.is_ready = self._has_served = True
            log.info("worker %d is ready%s", sender.pid, "" if sender.with_store else ", without the store")
            if sender.with_store and self._store_trouble:
                log.info("the store can be read again")
                self._store_trouble = ""

    def _note(self, trouble: str) -> None:
        """For the console and `doctor`."""
        if time.monotonic() >= self._next_notes.get(trouble, 0):
            self._next_notes[trouble] = time.monotonic() + _NOTE_SECONDS
            with contextlib.suppress(OSError):
                note_trouble(self.setup.config.state_dir, trouble)

    def _remove(self, ended: _Worker) -> None:
        self._selector.unregister(ended.channel)
        ended.channel.close()
        self._workers.remove(ended)
        status = os.waitstatus_to_exitcode(os.waitpid(ended.pid, 0)[1])
        was_killed = status in (-signal.SIGTERM, -signal.SIGKILL)
        if ended.is_leaving and (status == 0 or not ended.is_ready):
            return
        failure = ended.heartbeat.start_failure
        if ended.is_ready or was_killed:
            self.counts.errors["worker"] += 1
            log.error("worker %d died: %s", ended.pid, ending(status))
        elif ended.with_store:
            self._do_without_store(
                failure or f"a worker that opened {self.setup.config.state_dir} died: {ending(status)}"
            )
        elif self._has_served:
            log.error("a worker could not start: %s", failure or ending(status))
        else:
            raise UserError(f"a worker could not start: {failure or ending(status)}")

    def _do_without_store(self, cause: str) -> None:
        self._next_spawn, self._next_store_trial = 0.0, time.monotonic() + _STORE_RETRY_SECONDS
        if cause != self._store_trouble:
            self.counts.errors["store"] += 1
            log.error("mail flows without the store: %s", cause)
        self._store_trouble = cause
