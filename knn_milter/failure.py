"""The service's one catch-all: no bug may stop the mail."""

import os
import traceback
from collections.abc import Callable
from typing import Literal, NamedTuple

from knn_milter.errors import UserError

_FRAMES = 6


class Failure(NamedTuple):
    reason: Literal["error", "deadline", "overload"]
    detail: str = ""


def failure_from(error: BaseException) -> Failure:
    """A bug is told by its type and the calls that led to it. Its own text is left out, since it may quote mail."""
    if isinstance(error, UserError):
        return Failure("error", str(error))
    frames = traceback.extract_tb(error.__traceback__)[-_FRAMES:]
    calls = " < ".join(f"{os.path.basename(frame.filename)}:{frame.lineno}" for frame in reversed(frames))
    return Failure("error", f"{type(error).__name__} at {calls}")


def guarded[T](task: Callable[..., T], *arguments: object) -> T | Failure:
    try:
        return task(*arguments)
    except Exception as error:
        return failure_from(error)
