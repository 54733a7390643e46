"""Forking, and telling how a child ended."""

import os
import signal
import traceback
from collections.abc import Callable


def fork(work: Callable[[], int]) -> int:
    """Returns the child's process id. The child exits with the status that `work` returns."""
    if pid := os.fork():
        return pid
    status = 1
    try:
        status = work()
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(status)


def ending(status: int) -> str:
    return f"killed by {signal.strsignal(-status)!r}" if status < 0 else f"exit status {status}"
