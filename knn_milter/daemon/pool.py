"""Keeps the right workers running: enough of them, on the current settings, and with the store if it can be read.

Only workers open the store, because a damaged one can crash its reader. While it is unusable they run without it,
and now and then one more is started to try it again.
"""

import contextlib
import gc
import os
import pickle
import selectors
import signal
import socket
import sys
import time
import traceback
from dataclasses import dataclass, field

from knn_milter.errors import UserError
from knn_milter.knn.arrays import MakeIndex
from knn_milter.milter import log, worker
from knn_milter.milter.knowledge import Setup
from knn_milter.milter.metrics import Counts

_START_SECONDS = 600  # with no cache, a worker may have to compile kernels
_RESPAWN_SECONDS = 0.5
_STORE_RETRY_SECONDS = 3


@dataclass(eq=False)
class _Child:
    pid: int
    channel: socket.socket
    setup: Setup
    with_store: bool
    expires: float  # when its silence becomes a hang
    report: worker.Report = field(default_factory=worker.Report)
    ready: bool = False
    leaving: bool = False


class Pool:
    def __init__(
        self, setup: Setup, listener: socket.socket, selector: selectors.BaseSelector, make_index: MakeIndex
    ) -> None:
        self.setup = setup
        self.counts = Counts()
        self.store_trouble = ""
        self._listener, self._selector, self._make_index = listener, selector, make_index
        self._children: list[_Child] = []
        self._has_served = False
        self._next_spawn = self._next_trial = 0.0

    def __len__(self) -> int:
        return len(self._children)

    @property
    def serving(self) -> list[worker.Report]:
        return [child.report for child in self._children if child.ready and not child.leaving]

    @property
    def connections(self) -> int:
        return sum(child.report.connections for child in self._children)

    def tend(self) -> bool:
        """Start and retire workers as needed. True if all that serve are up to date, and enough."""
        self.kill_hung()
        now, wanted = time.monotonic(), self.setup.config.milter.workers
        staying = [child for child in self._children if not child.leaving]
        suitable = [child for child in staying if self._suits(child)]
        if len(suitable) < wanted and now >= self._next_spawn:
            self._next_spawn = now + _RESPAWN_SECONDS
            for _ in range(wanted - len(suitable)):
                self._spawn(with_store=not self.store_trouble)
        elif self.store_trouble and now >= self._next_trial and all(child.ready for child in staying):
            self._next_trial = now + _STORE_RETRY_SECONDS
            self._spawn(with_store=True)
        newest = [child for child in suitable if child.ready][-wanted:]
        if len(newest) < wanted:
            return False
        for child in staying:
            if child.ready and child not in newest:
                child.leaving = True
                with contextlib.suppress(OSError):
                    child.channel.send(worker.RETIRE)
        return True

    def kill_hung(self) -> None:
        for child in self._children:
            if time.monotonic() > child.expires:
                log.error(f"worker {child.pid} is hung; killing it")
                child.expires = float("inf")
                os.kill(child.pid, signal.SIGKILL)

    def dismiss(self) -> None:
        """Have every worker finish its connections and exit."""
        for child in self._children:
            child.leaving = True
            os.kill(child.pid, signal.SIGTERM)
            child.channel.shutdown(socket.SHUT_WR)
            if not child.ready:
                child.expires = min(child.expires, time.monotonic() + worker.STOP_SECONDS)

    def _suits(self, child: _Child) -> bool:
        return child.setup is self.setup and bool(self.store_trouble or (child.with_store and not child.report.stale))

    def _spawn(self, with_store: bool) -> None:
        gc.freeze()  # a collection in the worker would write to, and so copy, the pages that it shares
        try:
            ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            pid = os.fork()
        except OSError as error:
            log.error(f"cannot start a worker: {error.strerror}")
            return
        if not pid:
            self._become_worker(with_store, ours, theirs)
        gc.unfreeze()
        theirs.close()
        child = _Child(pid, ours, self.setup, with_store, time.monotonic() + _START_SECONDS)
        self._children.append(child)
        self._selector.register(ours, selectors.EVENT_READ, lambda: self._hear(child))

    def _become_worker(self, with_store: bool, ours: socket.socket, theirs: socket.socket) -> None:
        status = 1
        try:
            for inherited in (ours, *(key.fileobj for key in self._selector.get_map().values())):
                if isinstance(inherited, socket.socket):
                    inherited.close()
            status = worker.run(self.setup, with_store, self._make_index, self._listener, theirs)
        finally:
            if sys.exception():
                traceback.print_exc()
            os._exit(status)

    def _hear(self, child: _Child) -> None:
        try:
            data = child.channel.recv(1 << 16)
        except ConnectionError:
            data = b""
        if not data:
            self._bury(child)
            return
        child.report = pickle.loads(data)
        if child.report.failure:
            return
        self.counts.add(child.report.counts)
        child.leaving |= child.report.leaving
        child.expires = time.monotonic() + worker.hang_seconds(child.setup.config.milter.deadline)
        if not child.ready:
            child.ready = self._has_served = True
            log.line(f"worker {child.pid} is ready" + ("" if child.with_store else ", without the store"))
            if child.with_store and self.store_trouble:
                log.line("the store can be read again")
                self.store_trouble = ""

    def _bury(self, child: _Child) -> None:
        self._selector.unregister(child.channel)
        child.channel.close()
        self._children.remove(child)
        status = os.waitstatus_to_exitcode(os.waitpid(child.pid, 0)[1])
        stopped = status in (-signal.SIGTERM, -signal.SIGKILL)
        if child.leaving and (status == 0 or (stopped and not child.ready)):
            return
        cause = f"killed by {signal.strsignal(-status)!r}" if status < 0 else f"exit status {status}"
        if child.ready or stopped:
            self.counts.events["errors", "worker"] += 1
            log.error(f"worker {child.pid} died: {cause}")
        elif child.with_store:
            cause = child.report.failure or f"a worker that opened {child.setup.config.state_dir} died: {cause}"
            self._next_spawn, self._next_trial = 0.0, time.monotonic() + _STORE_RETRY_SECONDS
            if cause != self.store_trouble:
                self.counts.events["errors", "store"] += 1
                log.error(f"mail flows without the store: {cause}")
            self.store_trouble = cause
        elif self._has_served:
            log.error(f"a worker could not start: {child.report.failure or cause}")
        else:
            raise UserError(f"a worker could not start: {child.report.failure or cause}")
