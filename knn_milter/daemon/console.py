"""Keeps the console's process running. Nothing that happens to it touches the mail."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable
from pathlib import Path

from knn_milter.config import Config, load
from knn_milter.daemon.children import ending, fork
from knn_milter.daemon.follower import Follower
from knn_milter.daemon.sockets import Listener
from knn_milter.failure import Failure, guarded
from knn_milter.policy import Policy

log = logging.getLogger(__name__)

_FIRST_OWN_FILE = 3
_LONGEST_PAUSE = 60  # seconds before it is started again
_WATCH_SECONDS = 0.5


class ConsoleProcess:
    def __init__(self, config_path: Path | None) -> None:
        self._config_path, self._pid = config_path, 0
        self._config: Config | None = None
        self._began = self._next_start = self._pause = 0.0

    def tend(self, config: Config) -> None:
        """A reload that changes no setting is only passed on, so that the logins last."""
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
                log.error("the console ended (%s), and starts again in %d s", ending(status), self._pause)
        if config.web.socket and not self._pid and now >= self._next_start:
            supervisor, self._began, self._next_start = os.getpid(), now, now + 1
            try:
                self._pid = fork(lambda: _run(config, self._config_path, supervisor))
            except OSError as error:
                log.error("cannot start the console: %s", error.strerror)

    def stop(self) -> None:
        """It holds nothing that must be saved. A change that it has begun goes on in its own process."""
        if self._pid:
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)
            self._pid = 0


def _run(config: Config, config_path: Path | None, supervisor: int) -> int:
    os.closerange(_FIRST_OWN_FILE, os.sysconf("SC_OPEN_MAX"))
    for for_the_supervisor in (signal.SIGHUP, signal.SIGINT, signal.SIGUSR2):
        signal.signal(for_the_supervisor, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_watch, args=(Follower(config.state_dir), supervisor), daemon=True).start()

    def reload() -> None:
        Policy(load(config_path))  # so that a fault is told to whoever pressed the button
        os.kill(supervisor, signal.SIGHUP)

    if isinstance(failure := guarded(_serve, config, reload), Failure):
        log.error("the console cannot run: %s", failure.detail)
    return 1


def _serve(config: Config, reload: Callable[[], None]) -> None:
    from knn_milter.web import console  # its libraries are slow to import

    listener = Listener("web.socket", config.web.socket)
    listener.set_access(config.web.socket_mode, config.web.socket_group)
    listener.socket.listen()
    log.info("the console is on %s", config.web.socket)
    console.serve(config, listener.socket, reload)


def _watch(follower: Follower, supervisor: int) -> None:
    """It ends with the supervisor, and makes way for one that opens a replaced store."""
    while os.getppid() == supervisor and not follower.change_of_file():
        time.sleep(_WATCH_SECONDS)
    os._exit(0)
