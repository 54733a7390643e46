"""Where the service's `logging` goes: lines on standard error. A log that nobody reads loses lines, never mail."""

import logging
import os
import select
import threading

_STDERR = 2
_PATIENCE_MS = 1000


def log_to_stderr() -> None:
    """The package's own news, and everyone's warnings."""
    logging.basicConfig(handlers=[_lines], force=True)
    logging.getLogger("knn_milter").setLevel(logging.INFO)


def log_line(text: str) -> None:
    """As `log.info`, for the line that every message gets: making a record would cost a tenth of its scan."""
    with _lines.lock:
        _lines.write(text)


class _Lines(logging.Handler):
    """One write a line, so that the lines of several workers do not mix.

    Control characters are escaped. An exception's text is left out, since it may quote mail.
    """

    def __init__(self) -> None:
        super().__init__()
        self.lock: threading.RLock
        self._lost = 0
        self._writable = select.poll()
        self._writable.register(_STDERR, select.POLLOUT)

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        if record.levelno >= logging.WARNING:
            text = f"{'warning' if record.levelno == logging.WARNING else 'error'}: {text}"
        self.write(text)

    def write(self, text: str) -> None:
        if not text.isprintable():
            text = text.encode("unicode_escape").decode()
        if self._lost:
            text = f"warning: {self._lost} log lines were lost\n{text}"
        try:
            if not self._writable.poll(0 if self._lost else _PATIENCE_MS):
                raise BlockingIOError
            os.write(_STDERR, f"{text}\n".encode())
            self._lost = 0
        except OSError:
            self._lost += 1


_lines = _Lines()
