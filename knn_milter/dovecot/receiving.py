"""Taking reports from Sieve. The mail client waits for this, so it only queues them, and another process learns."""

import atexit
import contextlib
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence

from knn_milter.dovecot import protocol, queue

_CALL_SECONDS = 5  # callers are served one at a time, which keeps their order
_POLL_MILLISECONDS = 200
_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 1, 60


class _Learner:
    """Keeps one process draining the queue for as long as it holds anything."""

    def __init__(self, writer: queue.Writer, command: Sequence[str]) -> None:
        self._writer, self._command = writer, command
        self._process: subprocess.Popen[bytes] | None = None
        self._not_before, self._delay = 0.0, _FIRST_RETRY_SECONDS
        self.is_needed = bool(queue.waiting(writer.folders))

    def tend(self) -> None:
        if self._process and (status := self._process.poll()) is not None:
            self._process, self.is_needed = None, bool(queue.waiting(self._writer.folders))
            if status:
                self._not_before = time.monotonic() + self._delay
            self._delay = min(2 * self._delay, _LAST_RETRY_SECONDS) if status else _FIRST_RETRY_SECONDS
        if self.is_needed and not self._process and time.monotonic() >= self._not_before:
            try:
                self._process = subprocess.Popen(self._command)
            except OSError:  # out of memory or processes, for now
                self._not_before = time.monotonic() + _FIRST_RETRY_SECONDS

    def stop(self) -> None:
        """What it has not stored stays in the queue, for our successor."""
        if self._process:
            self._process.terminate()


def receive(writer: queue.Writer, drain: Sequence[str], domain: str, complain: Callable[[str], None]) -> None:
    """Serve until Dovecot stops or reloads. `drain` is the command that learns the queue."""
    listener, learner = protocol.join_dovecot(), _Learner(writer, drain)
    atexit.register(learner.stop)
    listener.setblocking(False)  # after a reload, our successor may take the connection first
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: sys.exit())  # Sieve repeats a call that gets no answer
    events = select.poll()
    events.register(listener, select.POLLIN)
    events.register(protocol.STATUS_PIPE, select.POLLERR)
    events.register(protocol.LIFELINE, select.POLLERR)
    while True:
        learner.tend()
        ready = dict(events.poll(_POLL_MILLISECONDS if learner.is_needed else None))
        if protocol.STATUS_PIPE in ready or protocol.LIFELINE in ready:
            return
        try:
            connection, _ = listener.accept()
        except BlockingIOError:
            continue
        with connection:
            connection.settimeout(_CALL_SECONDS)
            try:
                learner.is_needed |= _queue_report(connection, writer, domain)
                answer = protocol.ACCEPTED
            except (OSError, ValueError) as error:
                complain(f"cannot queue a report: {error}")
                answer = protocol.REFUSED
            with contextlib.suppress(OSError):
                connection.sendall(answer)


def _queue_report(connection: socket.socket, writer: queue.Writer, domain: str) -> bool:
    call = protocol.read_call(connection)
    if call is None:
        return False
    event, user, folder = call.arguments
    if domain and "@" not in user:
        user += "@" + domain.removeprefix("@")
    writer.add(event, user, folder.removeprefix("in:"), call.message)
    return True
