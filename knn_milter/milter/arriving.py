"""One message on its way in from the mail server."""

from knn_milter.extract.message import Collector, is_verdict_header
from knn_milter.milter import headers
from knn_milter.milter.scanner import Failure, guarded

MAX_DELETIONS = 500  # each costs Postfix a pass over the whole header
_WAITING_BYTES = 64 << 10


class Arriving:
    """Headers come one at a time and wait in a list, since taking them together costs far less."""

    def __init__(self, collector: Collector, sender: bytes, shadow: bool) -> None:
        self.collector, self.sender = collector, sender
        self.recipients: list[bytes] = []
        self.waiting: list[tuple[str, bytes]] = []
        self.room = _WAITING_BYTES  # when it runs out, call `take_headers`
        self.stale: dict[str, int] = {}  # the verdict headers that it arrived with, and how many of each
        self.subject: bytes | None = None
        self.exempt = ""  # why it passes untouched
        self.id = ""  # once it has been judged
        self.failure: Failure | None = None
        self._shadow, self._in_body = shadow, False

    def take_headers(self) -> None:
        lines: list[bytes] = []
        for name, value in self.waiting:
            written = name.encode()
            lower = written.lower()
            if lower[:2] == b"x-" and (lower[:6] == b"x-knn-" if self._shadow else is_verdict_header(lower)):
                self._count_stale(name.lower())
                continue
            if lower == b"subject" and self.subject is None:
                self.subject = value
            lines += written, b": ", value, b"\n"
        self.waiting, self.room = [], _WAITING_BYTES
        if lines:
            self._feed(b"".join(lines))

    def take_body(self, chunk: bytes) -> None:
        if not self._in_body:
            self._in_body = True
            self.take_headers()
            chunk = b"\n" + chunk
        self._feed(chunk)

    def _count_stale(self, name: str) -> None:
        if len(self.stale) < MAX_DELETIONS or name in headers.NAMES:
            self.stale[name] = self.stale.get(name, 0) + 1

    def _feed(self, data: bytes) -> None:
        if not (self.exempt or self.failure):
            self.failure = guarded(self.collector.feed, data)
