"""Keeps a process running beside the workers. Nothing that happens to it touches the mail."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable

from knn_milter.config import Config
from knn_milter.daemon.children import ending, fork
from knn_milter.daemon.follower import Follower
from knn_milter.failure import Failure, guarded

log = logging.getLogger(__name__)

Work = Callable[[Config, Callable[[], None]], object]  # it gets the settings, and a way to have the service reload

_FIRST_OWN_FILE = 3
_LONGEST_PAUSE = 60  # seconds before it is started again
_WATCH_SECONDS = 0.5


class SideProcess:
    def __init__(self, name: str, is_wanted: Callable[[Config], object], work: Work) -> None:
        self._name, self._is_wanted, self._work, self._pid = name, is_wanted, work, 0
        self._config: Config | None = None
        self._began = self._next_start = self._pause = 0.0

    def tend(self, config: Config) -> None:
        """A reload that changes no setting is only passed on, so that the console's logins last."""
        if config is not self._config and config != self._config:
            self.stop()
            self._next_start = self._pause = 0.0
        elif config is not self._config and self._pid:
            os.kill(self._pid, signal.SIGHUP)
        self._config, now = config, time.monotonic()
        if self._pid and (ended := os.waitpid(self._pid, os.WNOHANG))[0]:
            self._pid = 0
            if status := os.waitstatus_to_exitcode(ended[1]):
                self._pause = 1 if now - self._began > _LONGEST_PAUSE else min(2 * self._pause + 1, _LONGEST_PAUSE)
                self._next_start = now + self._pause
                log.error("%s ended (%s), and starts again in %d s", self._name, ending(status), self._pause)
        if self._is_wanted(config) and not self._pid and now >= self._next_start:
            supervisor, self._began, self._next_start = os.getpid(), now, now + 1
            try:
                self._pid = fork(lambda: self._run(config, supervisor))
            except OSError as error:
                log.error("cannot start %s: %s", self._name, error.strerror)

    def stop(self) -> None:
        """It holds nothing that must be saved. A change that it has begun goes on in its own process."""
        if self._pid:
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)
            self._pid = 0

    def _run(self, config: Config, supervisor: int) -> int:
        os.closerange(_FIRST_OWN_FILE, os.sysconf("SC_OPEN_MAX"))
        for for_the_supervisor in (signal.SIGHUP, signal.SIGINT, signal.SIGUSR2):
            signal.signal(for_the_supervisor, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        threading.Thread(target=_watch, args=(Follower(config.state_dir), supervisor), daemon=True).start()
        if isinstance(failure := guarded(self._work, config, lambda: os.kill(supervisor, signal.SIGHUP)), Failure):
            log.error("%s cannot run: %s", self._name, failure.detail)
        return 1


def _watch(follower: Follower, supervisor: int) -> None:
    """It ends with the supervisor, and makes way for one that opens a replaced store."""
    while os.getppid() == supervisor and not follower.change_of_file():
        time.sleep(_WATCH_SECONDS)
    os._exit(0)
