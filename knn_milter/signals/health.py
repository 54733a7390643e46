"""Trouble with DNS that the administrator should hear of, but not with every message."""

import logging
import time
from collections.abc import Callable
from typing import NamedTuple

log = logging.getLogger(__name__)


class Trouble(NamedTuple):
    text: str  # one of a few, with nothing of a message in it
    quiet_seconds: float  # for which it is not logged again


Warn = Callable[[Trouble], None]


class TroubleLog:
    def __init__(self) -> None:
        self._quiet_until: dict[str, float] = {}

    def warn(self, trouble: Trouble) -> None:
        now = time.monotonic()
        if now >= self._quiet_until.get(trouble.text, now):
            self._quiet_until[trouble.text] = now + trouble.quiet_seconds
            log.warning("%s", trouble.text)
