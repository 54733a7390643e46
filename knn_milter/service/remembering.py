"""Keeping the history, the signals of scanned mail and the notes on outgoing mail, without making either wait."""

import collections
import logging
import threading
import time

from knn_milter.config import Config
from knn_milter.failure import guarded
from knn_milter.mail.envelope import Envelope
from knn_milter.mail.message import Message
from knn_milter.mail.signals import Note, Signals
from knn_milter.service.recording import kept_of
from knn_milter.service.scan import Scan
from knn_milter.signals.notes import notes_on
from knn_milter.store.history import own_history
from knn_milter.store.recent import RecentMail

log = logging.getLogger(__name__)

Scanned = tuple[float, str, Message, Envelope, Scan]  # with its time and its queue id

_WRITE_SECONDS, _EXPIRY_SECONDS = 0.2, 60
_BATCH_SECONDS = 0.5  # between writes of scanned mail, since a larger batch costs less a message
_MOST_WAITING = 20_000  # if the disk stalls, the oldest are dropped
_MOST_WAITING_BYTES = 64 << 20
_MOST_RECIPIENTS = 10  # that are kept of an envelope


def _taken[T](waiting: collections.deque[T]) -> list[T]:
    """Another thread may append meanwhile."""
    return [waiting.popleft() for _ in range(len(waiting))]


class Rememberer:
    """A thread of its own does the writing."""

    def __init__(self, config: Config) -> None:
        self._settings, self._recent = config.recent, RecentMail(config.state_dir, config.recent, writes=True)
        self._arrivals: collections.deque[tuple[str, Signals]] = collections.deque(maxlen=_MOST_WAITING)
        self._notes: collections.deque[Note] = collections.deque(maxlen=_MOST_WAITING)
        self._config, self._history = config, own_history(config)
        self._scans: collections.deque[Scanned] = collections.deque(maxlen=_MOST_WAITING)
        self._scanned_bytes = 0  # since the writer last took them
        self._is_closing = threading.Event()
        self._thread = threading.Thread(target=self._write, daemon=True)
        self._thread.start()

    def scanned(self, message: Message) -> None:
        if self._settings.signal_days and (envelope := message.signals.envelope):
            envelope = envelope._replace(recipients=envelope.recipients[:_MOST_RECIPIENTS])
            self._arrivals.append((message.id, message.signals._replace(envelope=envelope)))

    def judged(self, queue_id: str, message: Message, envelope: Envelope, scan: Scan) -> None:
        """If the disk stalls, the history has a gap."""
        if self._config.history.days and self._scanned_bytes < _MOST_WAITING_BYTES:
            self._scanned_bytes += len(message.body)
            self._scans.append((time.time(), queue_id, message, envelope, scan))

    def sent(self, message: Message, envelope: Envelope) -> None:
        if self._settings.correspondent_days:
            self._notes.extend(notes_on(message, envelope))

    def close(self, wait: float = 1) -> None:
        """What is waiting gets so many seconds to be written."""
        self._is_closing.set()
        self._thread.join(wait)

    def _write(self) -> None:
        next_expiry, next_batch, is_last = 0.0, 0.0, False
        while not is_last:
            is_last = self._is_closing.wait(_WRITE_SECONDS)
            is_due = bool(self._arrivals or self._scans) and (is_last or time.monotonic() >= next_batch)
            if is_due:
                next_batch = time.monotonic() + _BATCH_SECONDS
            arrivals = _taken(self._arrivals) if is_due else []
            notes = _taken(self._notes)  # these cannot wait: a bounce may come at once
            if arrivals or notes:
                guarded(self._recent.add, arrivals, notes)
            if is_due and self._scans and (failure := guarded(self._add_history)):
                log.error("some verdicts are missing from the history: %s", failure.detail)
            if time.monotonic() >= next_expiry:
                next_expiry = time.monotonic() + _EXPIRY_SECONDS
                guarded(self._recent.expire)
                guarded(self._history.expire)
        self._recent.close()
        self._history.close()

    def _add_history(self) -> None:
        self._scanned_bytes, scans = 0, _taken(self._scans)
        self._history.add([kept_of(self._config, *scanned) for scanned in scans])
