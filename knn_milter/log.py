"""Lines on standard error. A log that is full or not being read loses lines, never mail."""

import os
import select
import traceback

_STDERR = 2
_PATIENCE_MS = 1000
_lost = 0


def line(text: str) -> None:
    """One write a line, so that the lines of several workers do not mix. Control characters are escaped."""
    global _lost
    if not text.isprintable():
        text = text.encode("unicode_escape").decode()
    notice = f"warning: {_lost} log lines were lost\n" if _lost else ""
    writable = select.poll()
    writable.register(_STDERR, select.POLLOUT)
    try:
        if not writable.poll(0 if _lost else _PATIENCE_MS):
            raise BlockingIOError
        os.write(_STDERR, f"{notice}{text}\n".encode())
        _lost = 0
    except OSError:
        _lost += 1


def warning(text: str) -> None:
    line(f"warning: {text}")


def error(text: str) -> None:
    line(f"error: {text}")


def whereabouts(bug: BaseException) -> str:
    """An exception's type and the calls that led to it. Its own text is left out, since it may quote mail."""
    frames = traceback.extract_tb(bug.__traceback__)[-6:]
    return f"{type(bug).__name__} at " + " < ".join(f"{os.path.basename(f.filename)}:{f.lineno}" for f in frames[::-1])
