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
    def __init__(self, state_dir: Path, refresh: Callable[[], None]) -> None:
        self.has_lost_store = False  # the model in memory still serves, but another worker should open it afresh
        self._file, self._refresh = state_dir / "data.mdb", refresh
        self._last_seen = self._look()
        threading.Thread(target=self._follow, daemon=True).start()

    def _follow(self) -> None:
        while not self.has_lost_store:
            time.sleep(_REFRESH_SECONDS)
            if change := self._change_of_file():
                log.warning("%s %s", self._file, change)
                self.has_lost_store = True
            elif isinstance(failure := guarded(self._refresh), Failure):
                log.error("cannot follow the store: %s", failure.detail)
                self.has_lost_store = True

    def _change_of_file(self) -> str:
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
