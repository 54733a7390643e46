"""One message on its way in from the mail server."""

from knn_milter.failure import Failure, guarded
from knn_milter.mail.message import Collector, Message, is_verdict_header
from knn_milter.milter import headers
from knn_milter.milter.protocol import NUL

MAX_DELETIONS = 500  # each costs Postfix a pass over the whole header
_WAITING_BYTES = 64 << 10
_LINE_COST = 50  # bytes that Python needs to hold a header, besides its text


class Arriving:
    """Headers come one at a time and wait in a list, since taking them together costs far less."""

    def __init__(self, collector: Collector, shadow: bool) -> None:
        self.old_verdicts: dict[bytes, int] = {}  # the verdict headers that it arrived with, and how many of each
        self.subject: bytes | None = None
        self.exempt = ""  # why it passes untouched
        self.is_outgoing = False  # a client that logged in sent it, so its head is wanted even if it is exempt
        self.failure: Failure | None = None
        self._collector, self._shadow = collector, shadow
        self._waiting: list[bytes] = []
        self._room = _WAITING_BYTES
        self._in_body = False

    def take_header(self, payload: bytes) -> None:
        name, _, value = payload.removesuffix(NUL).partition(NUL)
        lower = name.lower()
        if lower.startswith(b"x-") and (lower.startswith(b"x-knn-") if self._shadow else is_verdict_header(lower)):
            self._count_old_verdict(lower)
            return
        if lower == b"subject" and self.subject is None:
            self.subject = value
        self._waiting.append(b"%b: %b\n" % (name, value))
        self._room -= len(payload) + _LINE_COST
        if self._room < 0:
            self._feed_waiting()

    def take_body(self, chunk: bytes) -> None:
        if not self._in_body:
            self._in_body = True
            self._waiting.append(b"\n")
            self._feed_waiting()
        if not self.exempt:
            self._feed(chunk)

    def finish(self) -> Message | Failure:
        self._feed_waiting()
        return self.failure or guarded(self._collector.finish)

    def _count_old_verdict(self, name: bytes) -> None:
        if len(self.old_verdicts) < MAX_DELETIONS or name in headers.NAMES:
            self.old_verdicts[name] = self.old_verdicts.get(name, 0) + 1

    def _feed_waiting(self) -> None:
        if self._waiting:
            self._feed(b"".join(self._waiting))
            self._waiting, self._room = [], _WAITING_BYTES

    def _feed(self, data: bytes) -> None:
        if not self.failure and (self.is_outgoing or not self.exempt):
            self.failure = guarded(self._collector.feed, data)
