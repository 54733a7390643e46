"""The thread that keeps a worker's model up with the store."""

import logging
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path

from knn_milter.failure import Failure, guarded

log = logging.getLogger(__name__)

_REFRESH_SECONDS = 0.2


class Follower:
    """Make it before the store is opened, so that it notices a store that is replaced while the model loads."""

    def __init__(self, state_dir: Path) -> None:
        self.has_lost_store = False  # the model in memory still serves, but another worker should open it afresh
        self._file = state_dir / "data.mdb"
        self._last_seen = self._look()

    def start(self, refresh: Callable[[], None]) -> None:
        self._last_seen = self._last_seen or self._look()  # opening it may have created it
        threading.Thread(target=self._follow, args=(refresh,), daemon=True).start()

    def _follow(self, refresh: Callable[[], None]) -> None:
        while not self.has_lost_store:
            time.sleep(_REFRESH_SECONDS)
            if change := self.change_of_file():
                log.warning("%s %s", self._file, change)
                self.has_lost_store = True
            elif isinstance(failure := guarded(refresh), Failure):
                log.error("cannot follow the store: %s", failure.detail)
                self.has_lost_store = True

    def change_of_file(self) -> str:
        before, now = self._last_seen, self._look()
        self._last_seen = now
        if (before and before.st_ino) != (now and now.st_ino):
            return "was created, removed or replaced"
        if before and now and now.st_size < before.st_size:  # reading it would kill this process, and its sessions
            return "was cut short"
        return ""

    def _look(self) -> os.stat_result | None:
        try:
            return self._file.stat()
        except OSError:
            return None
