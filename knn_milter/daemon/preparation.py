"""Compiling ahead, in a child: the old workers serve meanwhile, and a compiler never gives its memory back."""

import contextlib
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from knn_milter.config import Config, load
from knn_milter.daemon.children import fork
from knn_milter.daemon.loading import load_setup
from knn_milter.daemon.scanning import compile_for_store
from knn_milter.failure import Failure, guarded

_FIRST_OWN_FILE = 3  # after the standard streams


class Preparation:
    """A child at work. Its exit status is 1 if the work failed; whoever then does it in earnest learns why."""

    def __init__(self, work: Callable[[], object]) -> None:
        def in_child() -> int:
            os.closerange(_FIRST_OWN_FILE, os.sysconf("SC_OPEN_MAX"))
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            return int(isinstance(guarded(work), Failure))

        self._pid = fork(in_child)

    def status(self) -> int | None:
        """None while it works. Once it has given a status, ask no more."""
        pid, status = os.waitpid(self._pid, os.WNOHANG)
        return os.waitstatus_to_exitcode(status) if pid else None

    def cancel(self) -> None:
        os.kill(self._pid, signal.SIGKILL)
        self.wait()

    def wait(self) -> None:
        os.waitpid(self._pid, 0)


def run_apart(work: Callable[[], object]) -> None:
    with contextlib.suppress(OSError):  # it only saves memory, or time later
        Preparation(work).wait()


def prepare(config: Config) -> None:
    """Check the lists and the rules, and compile all that `serve` would."""
    load_setup(config)
    run_apart(lambda: compile_for_store(config))  # a damaged store can crash its reader


def prepare_reload(config_path: Path | None) -> Preparation:
    return Preparation(lambda: prepare(load(config_path)))


def prepare_restart(command: list[str]) -> Preparation:
    """By the program as it is installed now, which logs any fault itself."""
    return Preparation(lambda: os.execv(command[0], [*command, "--prepare"]))


def own_command() -> list[str]:
    """How to start this service again. A script is run as such, since after an upgrade it names another Python."""
    is_script = sys.modules["__main__"].__spec__ is None and os.access(sys.argv[0], os.X_OK)
    return list(sys.argv) if is_script else [sys.executable, *sys.orig_argv[1:]]
