"""One worker process. Its main thread reports to the supervisor and decides when to leave."""

import contextlib
import math
import os
import pickle
import select
import signal
import socket
import time
from dataclasses import dataclass, field
from typing import Any

from knn_milter.knn.arrays import MakeIndex
from knn_milter.milter import heap, libmilter, log
from knn_milter.milter.callbacks import Callbacks
from knn_milter.milter.knowledge import Knowledge, Setup
from knn_milter.milter.metrics import Counts
from knn_milter.milter.scanner import Failure, guarded

TICK = 0.2
STOP_SECONDS = 5  # that open connections get when the service stops
RETIRE_SECONDS = 3600  # that they get when another worker takes over
RETIRE = b"retire"
_HANG_MARGIN = 2


def hang_seconds(deadline: float) -> float:
    """A worker that is silent for this long is hung."""
    return deadline + _HANG_MARGIN


@dataclass
class Report:
    counts: Counts = field(default_factory=Counts)  # since the last report
    connections: int = 0
    model: dict[str, Any] | None = None
    stale: bool = False
    leaving: bool = False
    failure: str = ""  # why it could not start


def run(setup: Setup, with_store: bool, make_index: MakeIndex, listener: socket.socket, channel: socket.socket) -> int:
    """Serve until told to leave, or until `channel` closes. Returns the exit status."""
    # While this thread can take a signal, libmilter's signal thread does not get it and cannot abandon mail.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    heap.share()
    _wake_politely()
    worker = guarded(lambda: _Worker(setup, Knowledge(setup.config, with_store, make_index), listener, channel))
    if isinstance(worker, Failure):
        channel.send(pickle.dumps(Report(failure=worker.detail)))
        return 1
    worker.loop()
    return 0


def _wake_politely() -> None:
    """Keep a woken thread from displacing the one that woke it, which holds the interpreter's lock that it needs."""
    with contextlib.suppress(OSError):
        if os.sched_getscheduler(0) == os.SCHED_OTHER:  # else the administrator has chosen
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


class _Worker:
    def __init__(self, setup: Setup, knowledge: Knowledge, listener: socket.socket, channel: socket.socket) -> None:
        self._knowledge, self._channel = knowledge, channel
        self._alarm = math.ceil(2 * hang_seconds(setup.config.milter.deadline))
        self._counts = Counts()
        self._leave_by = math.inf
        self._dismissed = False
        tcp = listener.family != socket.AF_UNIX
        self._callbacks = Callbacks(setup.config, setup.policy, lambda: knowledge.classifier, tcp)
        signal.signal(signal.SIGTERM, self._dismiss)
        self._server = libmilter.Server(listener, self._callbacks)

    def _dismiss(self, *_: object) -> None:
        self._dismissed = True

    def loop(self) -> None:
        # A connection is counted only once it has spoken, so one quiet moment does not show that none is left.
        quiet = 0
        while quiet < 3 and time.monotonic() < self._leave_by and self._server.running:
            signal.alarm(self._alarm)  # ends a hung worker even if its supervisor is gone
            self._report()
            self._wait()
            if self._callbacks.scanner.stuck and self._leave_by == math.inf:
                log.error("a scan is stuck; its worker makes way for another")
                self._leave(RETIRE_SECONDS)
            quiet = quiet + 1 if self._leave_by < math.inf and not libmilter.connections() else 0
        self._report()
        if left := libmilter.connections():
            log.warning(f"a worker leaves {left} open connections to the mail server's default action")

    def _wait(self) -> None:
        if self._dismissed:
            self._leave(STOP_SECONDS)
            time.sleep(TICK)
        elif select.select([self._channel], [], [], TICK)[0]:
            try:
                self._dismissed = self._channel.recv(len(RETIRE)) != RETIRE
            except ConnectionError:
                self._dismissed = True
            self._leave(RETIRE_SECONDS)

    def _leave(self, seconds: float) -> None:
        if self._leave_by == math.inf:
            self._server.stop_accepting()
        self._leave_by = min(self._leave_by, time.monotonic() + seconds)

    def _report(self) -> None:
        self._counts.take(self._callbacks.finished)
        model, stale = self._knowledge.model, self._knowledge.stale
        report = Report(self._counts, libmilter.connections(), model, stale, leaving=self._leave_by < math.inf)
        try:
            self._channel.send(pickle.dumps(report), socket.MSG_DONTWAIT)
        except OSError:
            return  # the supervisor is busy or gone
        self._counts = Counts()
