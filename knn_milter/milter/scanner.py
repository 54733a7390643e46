"""The hand-off from libmilter's threads to one that Python started.

libmilter moves a connection from thread to thread, while pymilter keeps one Python thread state for it. Numba and
Hyperscan deadlock or crash on such a thread, so they run here, and only plain values go back.
"""

import queue
import threading
import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from knn_milter.errors import UserError
from knn_milter.milter import log
from knn_milter.policy import Ruling


class Failure(NamedTuple):
    reason: str  # error, deadline or overload
    detail: str = ""


T = TypeVar("T")
Task = Callable[[], Ruling]


class _Job:
    __slots__ = ("done", "outcome", "task")

    def __init__(self, task: Task) -> None:
        self.task: Task | None = task
        self.outcome: Ruling | Failure = Failure("deadline")
        self.done = threading.Lock()
        self.done.acquire()


class Scanner:
    def __init__(self, deadline: float) -> None:
        self._deadline = deadline
        self._jobs: queue.SimpleQueue[_Job] = queue.SimpleQueue()
        self._busy_since = [0.0]
        self._start_thread()

    def run(self, task: Task) -> Ruling | Failure:
        job = _Job(task)
        self._jobs.put(job)
        job.done.acquire(timeout=self._deadline)
        job.task = None
        return job.outcome

    def replace_if_stuck(self) -> bool:
        """Start another thread if one message has held this one past the deadline. A thread cannot be stopped."""
        since = self._busy_since[0]
        if stuck := 0 < since < time.monotonic() - self._deadline:
            self._busy_since = [0.0]
            self._start_thread()
        return stuck

    def _start_thread(self) -> None:
        threading.Thread(target=self._work, args=(self._busy_since,), daemon=True).start()

    def _work(self, busy_since: list[float]) -> None:
        while busy_since is self._busy_since:
            job = self._jobs.get()
            busy_since[0] = time.monotonic()
            if task := job.task:
                job.outcome = guarded(task)
            busy_since[0] = 0.0
            job.done.release()


def guarded(task: Callable[..., T], *arguments: object) -> T | Failure:
    """The one catch-all: no bug may stop the mail."""
    try:
        return task(*arguments)
    except UserError as error:
        return Failure("error", str(error))
    except Exception as bug:
        return Failure("error", log.whereabouts(bug))
