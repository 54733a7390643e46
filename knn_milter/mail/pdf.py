"""The text and the links of a PDF, from a process of its own (`pdf_reader`) that starts when the first one comes."""

import atexit
import contextlib
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from dataclasses import dataclass, field

from knn_milter.mail import pdf_reader
from knn_milter.mail.pdf_reader import DONE, FAILED, LENGTH, LINK, RECORD, TEXT

WAIT_SECONDS = 2.0  # for an answer. The reader limits its own CPU time, so only a frozen one takes this long.
_ANSWER_BYTES = 4 << 20
_HEADER_WITHIN = 1028


@dataclass
class Pdf:
    texts: list[bytes] = field(default_factory=list)
    links: list[bytes] = field(default_factory=list)
    is_whole: bool = True  # False if it crashed or stalled the reader


class _Reader:
    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            command, channel = [sys.executable, "-P", pdf_reader.__file__], theirs.fileno()
            self.process = subprocess.Popen(command, stdin=channel, stdout=channel, start_new_session=True)
        self.owner = os.getpid()

    def read(self, data: bytes, pdf: Pdf) -> None:
        """Raises OSError if the reader is of no further use."""
        deadline, room = time.monotonic() + WAIT_SECONDS, _ANSWER_BYTES
        self._socket.settimeout(WAIT_SECONDS)
        self._socket.sendall(LENGTH.pack(len(data)) + data, socket.MSG_NOSIGNAL)
        while True:
            kind, size = RECORD.unpack(self._receive(RECORD.size, deadline))
            room -= RECORD.size + size
            if kind not in (TEXT, LINK, DONE, FAILED) or room < 0:
                raise ConnectionError("the answer is garbled")
            if kind in (DONE, FAILED):
                pdf.is_whole = kind == DONE
                return
            (pdf.texts if kind == TEXT else pdf.links).append(self._receive(size, deadline))

    def _receive(self, size: int, deadline: float) -> bytes:
        data = b""
        while len(data) < size:
            self._socket.settimeout(max(deadline - time.monotonic(), 0))
            if not (more := self._socket.recv(size - len(data))):
                raise ConnectionError("the reader has ended")
            data += more
        return data

    def close(self) -> None:
        self._socket.close()
        if self.owner == os.getpid() and self.process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


_lock = threading.Lock()
_reader: _Reader | None = None


@atexit.register
def _close_reader() -> None:
    global _reader
    if _reader:
        _reader.close()
    _reader = None


def read_pdf(data: bytes) -> Pdf:
    """As much as could be read. Nothing raises."""
    global _reader
    pdf = Pdf()
    if b"%PDF" not in data[:_HEADER_WITHIN]:
        return pdf
    with _lock:
        if _reader and (_reader.owner != os.getpid() or _reader.process.poll() is not None):
            _close_reader()
        has_answered = False
        try:
            _reader = _reader or _Reader()
            _reader.read(data, pdf)
            has_answered = True
        except OSError:
            pdf.is_whole = False
        finally:
            if not has_answered:  # whatever broke it off, the rest of this answer must not pass for the next
                _close_reader()
    return pdf
