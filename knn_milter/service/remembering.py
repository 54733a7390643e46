"""Keeping the signals of scanned mail and the notes on outgoing mail, without making either wait."""

import collections
import threading
import time

from knn_milter.config import Config
from knn_milter.failure import guarded
from knn_milter.mail.envelope import Envelope
from knn_milter.mail.message import Message
from knn_milter.mail.signals import Note, Signals
from knn_milter.signals.notes import notes_on
from knn_milter.store.recent import RecentMail

_WRITE_SECONDS, _EXPIRY_SECONDS = 0.2, 60
_MOST_WAITING = 20_000  # if the disk stalls, the oldest are dropped
_MOST_RECIPIENTS = 10  # that are kept of an envelope


class Rememberer:
    """A thread of its own does the writing."""

    def __init__(self, config: Config) -> None:
        self._settings, self._recent = config.recent, RecentMail(config.state_dir, config.recent, writes=True)
        self._arrivals: collections.deque[tuple[str, Signals]] = collections.deque(maxlen=_MOST_WAITING)
        self._notes: collections.deque[Note] = collections.deque(maxlen=_MOST_WAITING)
        self._is_closing = threading.Event()
        self._thread = threading.Thread(target=self._write, daemon=True)
        self._thread.start()

    def scanned(self, message: Message) -> None:
        if self._settings.signal_days and (envelope := message.signals.envelope):
            envelope = envelope._replace(recipients=envelope.recipients[:_MOST_RECIPIENTS])
            self._arrivals.append((message.id, message.signals._replace(envelope=envelope)))

    def sent(self, message: Message, envelope: Envelope) -> None:
        if self._settings.correspondent_days:
            self._notes.extend(notes_on(message, envelope))

    def close(self) -> None:
        """What is waiting gets a moment to be written."""
        self._is_closing.set()
        self._thread.join(1)

    def _write(self) -> None:
        next_expiry, is_last = 0.0, False
        while not is_last:
            is_last = self._is_closing.wait(_WRITE_SECONDS)
            arrivals = [self._arrivals.popleft() for _ in range(len(self._arrivals))]
            notes = [self._notes.popleft() for _ in range(len(self._notes))]
            if arrivals or notes:
                guarded(self._recent.add, arrivals, notes)
            if time.monotonic() >= next_expiry:
                next_expiry = time.monotonic() + _EXPIRY_SECONDS
                guarded(self._recent.expire)
        self._recent.close()
