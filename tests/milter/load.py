"""Steady mail through a real mail server, with an account of what became of each message."""

import itertools
import math
import re
import smtplib
import threading
import time
from collections import Counter

from tests.servers.process import wait_for

MESSAGES_PER_SESSION = 10
TRICKLE_SECONDS = 2


class Load:
    """Sends `mail` round and round, until `total` are sent or the block ends. Delivered copies are read and removed."""

    def __init__(self, mta, mail: list[bytes], connections: int, total: int | None = None, pause: float = 0.0):
        self.mta, self.mail, self.pause = mta, mail, pause
        self.accepted: set[int] = set()
        self.refused: list[str] = []
        self.outcomes: dict[int, str] = {}  # judged, unscanned, untouched or doubled
        self.slowest = 0.0
        self.slow_after = math.inf  # later messages trickle
        self._numbers = itertools.count() if total is None else iter(range(total))
        self._sending = self._reading = True
        self._senders = [threading.Thread(target=self._send) for _ in range(connections)]
        self._reader = threading.Thread(target=self._read)

    def __enter__(self):
        for thread in (*self._senders, self._reader):
            thread.start()
        return self

    def __exit__(self, error, *_):
        self._sending = False
        for thread in self._senders:
            thread.join()
        delivered = -1
        while not error and self.lost and delivered < len(self.outcomes):
            delivered, patience = len(self.outcomes), time.monotonic() + 30
            while self.lost and time.monotonic() < patience:
                time.sleep(0.2)  # counting is slow, and holds the reader up
        self._reading = False
        self._reader.join()

    @property
    def sending(self) -> bool:
        return any(thread.is_alive() for thread in self._senders)

    @property
    def lost(self) -> int:
        return len(self.accepted) - len(self.accepted.intersection(self.outcomes))

    @property
    def tally(self) -> Counter:
        return Counter(list(self.outcomes.values()))

    def wait_for_verdicts(self, count: int = 30) -> None:
        """Until that many more messages have been judged, or none are left to send."""
        enough = self.tally["judged"] + count
        wait_for(lambda: self.tally["judged"] >= enough or not self.sending, "verdicts", 300)

    def _send(self) -> None:
        while self._sending:
            try:
                with self.mta.connect() as smtp:
                    for _ in range(MESSAGES_PER_SESSION):
                        if not self._sending or (number := next(self._numbers, None)) is None:
                            return
                        started = time.monotonic()
                        self.mta.send(b"X-Sequence: %d\n%b" % (number, self.mail[number % len(self.mail)]), smtp=smtp)
                        self.accepted.add(number)
                        self.slowest = max(self.slowest, time.monotonic() - started)
                        time.sleep(TRICKLE_SECONDS if number > self.slow_after else self.pause)
            except (smtplib.SMTPException, OSError) as error:
                self.refused.append(repr(error))
                time.sleep(0.1)

    def _read(self) -> None:
        while self._reading:
            for path in self.mta.delivered():
                head = path.read_bytes().partition(b"\n\n")[0]
                path.unlink()
                if found := re.search(rb"^X-Sequence: (\d+)", head, re.MULTILINE):
                    self.outcomes[int(found[1])] = _outcome(head)
            time.sleep(0.05)


def _outcome(head: bytes) -> str:
    statuses = head.count(b"\nX-Spam-Status:")
    if statuses != 1:
        return "doubled" if statuses else "untouched"
    return "unscanned" if b"verdict=unscanned" in head else "judged"
