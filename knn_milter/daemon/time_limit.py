"""A limit on work that holds the event loop, where asyncio's own time-outs cannot reach."""

import signal
from collections.abc import Callable


class _Interrupted(BaseException):
    """Not an Exception, so that the work cannot catch it by accident."""


class TimeLimit:
    """For the main thread. It takes over SIGALRM."""

    def __init__(self, seconds: float) -> None:
        self.was_passed = False  # work was then broken off at any point, so this process should not go on for long
        self._seconds = seconds
        self._is_running = False
        signal.signal(signal.SIGALRM, self._interrupt)

    def run[T](self, work: Callable[..., T], *arguments: object) -> T:
        """Raises TimeoutError. Native code is broken off only once it returns; the supervisor deals with a hang."""
        try:
            self._is_running = True
            signal.setitimer(signal.ITIMER_REAL, self._seconds)
            try:
                return work(*arguments)
            finally:
                self._is_running = False
                signal.setitimer(signal.ITIMER_REAL, 0)
        except _Interrupted:
            self.was_passed = True
            raise TimeoutError from None

    def _interrupt(self, *_: object) -> None:
        if self._is_running:
            self._is_running = False
            raise _Interrupted
