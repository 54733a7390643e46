"""The hand-off from libmilter's threads to one that Python started.

libmilter moves a connection from thread to thread, while pymilter keeps one Python thread state for it. Numba and
Hyperscan deadlock or crash on such a thread, so they run here, and only plain values go back.
"""

import math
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
        self._due = math.inf  # the deadline of the scan in progress
        threading.Thread(target=self._work, daemon=True).start()

    @property
    def stuck(self) -> bool:
        """A thread cannot be stopped, so the only cure is another worker."""
        return time.monotonic() > self._due

    def run(self, task: Task) -> Ruling | Failure:
        job = _Job(task)
        if not self.stuck:
            self._jobs.put(job)
            job.done.acquire(timeout=self._deadline)
        job.task = None
        return job.outcome

    def _work(self) -> None:
        while True:
            job = self._jobs.get()
            self._due = time.monotonic() + self._deadline
            if task := job.task:
                job.outcome = guarded(task)
            self._due = math.inf
            job.done.release()


def guarded(task: Callable[..., T], *arguments: object) -> T | Failure:
    """The one catch-all: no bug may stop the mail."""
    try:
        return task(*arguments)
    except UserError as error:
        return Failure("error", str(error))
    except Exception as bug:
        return Failure("error", log.whereabouts(bug))
