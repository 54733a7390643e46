"""One message on its way in. Its start stays in memory; the rest goes to a file, and only if it must be sent back."""

import contextlib
import re
import tempfile
import time
from collections.abc import Iterator
from typing import IO

from knn_milter.config import Config
from knn_milter.failure import Failure, guarded
from knn_milter.front.judging import Arrived
from knn_milter.front.rewriting import Head
from knn_milter.mail.envelope import Envelope
from knn_milter.mail.message import Collector, Message
from knn_milter.mail.signals import Signals
from knn_milter.signals.inquiry import Inquirer, Inquiry
from knn_milter.spamd.client import PIECE_BYTES
from knn_milter.spamd.protocol import Command, Refusal, Status
from knn_milter.spamd.trace import Trace, read_trace

START_BYTES = 1 << 20
NO_QUEUE_ID = "spamd"
# Where spamc joins its own copy of the body to the reply to HEADERS. With mixed line ends, that is past the head.
_JOINT = re.compile(rb"\r\n\r\n|\n\n")
_LONGEST_JOINT = 4


class Intake:
    """`take` each piece, then `finish`, and at last `close`."""

    head: Head  # once it is finished

    def __init__(self, config: Config, command: Command, user: str, inquirer: Inquirer | None) -> None:
        self._config, self._command, self._user, self._inquirer = config, command, user, inquirer
        self._collector = Collector(config.subject_tags)
        self._failure: Failure | None = None
        self._pieces: list[bytes] = []
        self._start: bytes | None = None  # once the pieces are joined
        self._rest: IO[bytes] | None = None
        self._has_lost_rest = False
        self._size, self._last_bytes = 0, b""
        self._joint: int | None = None
        self._trace: Trace | None = None
        self._inquiry: Inquiry | None = None

    def take(self, piece: bytes) -> None:
        self._failure = self._failure or guarded(self._collector.feed, piece)
        if self._start is None:
            self._pieces.append(piece)
        else:
            self._take_rest(piece)
        if self._command is Command.HEADERS and self._joint is None:
            window = self._last_bytes + piece
            if joint := _JOINT.search(window):
                self._joint = self._size - len(self._last_bytes) + joint.end()
            self._last_bytes = window[-_LONGEST_JOINT:]
        self._size += len(piece)
        if self._start is None and self._size >= START_BYTES:
            self._read_start(is_whole=False)

    def finish(self, is_cut: bool) -> Arrived:
        ended = time.monotonic()
        if self._start is None:
            self._read_start(is_whole=True)
        self._has_lost_rest |= is_cut and self._joint is None
        message: Message | Failure = self._failure or guarded(self._collector.finish)
        envelope = self._envelope()
        if self._trace and isinstance(message, Message):
            message.signals = Signals(envelope=envelope)
        queue_id = self._trace.queue_id if self._trace else ""
        # A signature on part of a message would seem broken.
        return Arrived(message, envelope, queue_id or NO_QUEUE_ID, None if is_cut else self._inquiry, ended)

    def after_head(self) -> tuple[int, Iterator[bytes]]:
        """What is sent back unchanged, with its length."""
        if self._has_lost_rest:
            raise Refusal(Status.EX_TEMPFAIL, "the message is over spamd.max_megabytes, or the disk is full")
        length = max((self._joint or self._size) - self.head.end, 0)
        return length, self._read_back(length)

    def close(self) -> None:
        if self._inquiry:
            self._inquiry.cancel()
        if self._rest:
            with contextlib.suppress(OSError):
                self._rest.close()

    def _envelope(self) -> Envelope:
        """A user with a domain is the recipient. Exim names one such as `nobody`, and lists the real ones."""
        envelope = self._trace.envelope if self._trace else Envelope()
        if self._user and ("@" in self._user or not envelope.recipients):
            return envelope._replace(recipients=(full_name(self._user, self._config),))
        return envelope._replace(recipients=envelope.recipients[: self._config.milter.max_recipients + 1])

    def _read_start(self, is_whole: bool) -> None:
        self._start, self._pieces = b"".join(self._pieces), []
        self.head = Head(self._start, is_whole)
        if self._config.spamd.trust_received and self._command is not Command.TELL:
            self._trace = read_trace(self.head.fields)
        if self._trace and self._inquirer:
            self._inquiry = self._inquirer.begin(self._trace.envelope, self._trace.knows_sender)
            self._failure = self._failure or guarded(self._inquiry.take_message, self._start)

    def _take_rest(self, piece: bytes) -> None:
        if self._inquiry:
            self._failure = self._failure or guarded(self._inquiry.take_body, piece)
        if self._command.returns_mail and self._joint is None and not self._has_lost_rest:
            try:
                self._rest = self._rest or tempfile.TemporaryFile()  # noqa: SIM115
                self._rest.write(piece)
                self._rest.flush()
            except OSError:
                self._has_lost_rest = True

    def _read_back(self, length: int) -> Iterator[bytes]:
        piece = (self._start or b"")[self.head.end : self.head.end + length]
        yield piece
        if self._rest:
            self._rest.seek(0)
            while (length := length - len(piece)) and (piece := self._rest.read(min(length, PIECE_BYTES))):
                yield piece


def full_name(user: str, config: Config) -> str:
    domain = config.spamd.domain.lstrip("@")
    return f"{user}@{domain}" if domain and "@" not in user else user
