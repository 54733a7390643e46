"""Running a command that rewrites standard input, so that no fault of its own can lose the message.

The command runs in a child, since a damaged store can kill its reader. Nothing is written until it has succeeded, and
nothing goes to disk, which may be full.
"""

import contextlib
import io
import os
import signal
import sys
from collections.abc import Callable

from knn_milter.cli.output import FAILED, complain

PATIENCE_SECONDS = 240  # a first run compiles; maildrop gives up after 300
_STDOUT = 1


def pass_on(command: Callable[[], int]) -> int:
    """Write the command's output, or else its input. If that fails, the status has the sender try again."""
    try:
        message = sys.stdin.buffer.read()
        output = _output_of(command, message)
        if output is None:
            with contextlib.suppress(OSError):
                complain("the message is passed on unchanged")
        with open(_STDOUT, "wb", closefd=False) as out:
            out.write(message if output is None else output)
    except (OSError, MemoryError) as error:
        complain(f"cannot pass the message on: {str(error) or 'out of memory'}")
        return os.EX_TEMPFAIL
    return 0


def _output_of(command: Callable[[], int], message: bytes) -> bytes | None:
    sys.stderr = sys.stderr or io.StringIO()  # if the caller closed it, `print` would use standard output
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if the caller ignores it, there is no status to wait for
    try:
        reading, writing = os.pipe()
        if not (child := os.fork()):
            os.close(reading)
            _be_child(command, message, writing)
        os.close(writing)
        with open(reading, "rb") as pipe:
            output = pipe.read()
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status < 0:
            complain("the scan took too long" if status == -signal.SIGALRM else f"the scan died of signal {-status}")
    except OSError, MemoryError:
        return None
    return None if status else output


def _be_child(command: Callable[[], int], message: bytes, output: int) -> None:
    """It never returns."""
    status = FAILED
    try:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(PATIENCE_SECONDS)
        sys.stdin, sys.stdout = io.TextIOWrapper(io.BytesIO(message)), open(output, "w")  # noqa: SIM115
        if output != _STDOUT:  # a library's stray words must not reach the mail
            os.dup2(os.open(os.devnull, os.O_WRONLY), _STDOUT)
        status = command()
    finally:
        os._exit(status)
