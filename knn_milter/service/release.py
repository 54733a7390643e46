"""Releasing a held message: it is learned as ham, and goes on without what would file it as spam."""

import functools
import re
from collections.abc import Sequence

from knn_milter.config import Config
from knn_milter.mail.message import is_verdict_header, read_message
from knn_milter.mta.held import held
from knn_milter.service.learn import teach
from knn_milter.service.lessons import Lesson
from knn_milter.store import Store
from knn_milter.verdict import REQUIRED

_RELEASED = f"X-Spam-Status: No, score=0.0 required={REQUIRED} tests=none\n reason=released\n".encode()
_KEPT = (b"x-spam-checker-version", b"x-spam-lacked")


def release(config: Config, store: Store, queue_id: str) -> None:
    """It is learned first, so that a milter that sees it again lets it pass."""
    message = held(queue_id.rstrip("!:"))  # as `mailq` and the log write it
    teach(config, store, [Lesson(read_message(message.raw, config.subject_tags), spam=False)])
    message.send_on(functools.partial(_unflagged, config.subject_tags))


def _unflagged(tags: Sequence[str], field: bytes) -> bytes:
    name = field.partition(b":")[0].strip().lower()
    if name == b"x-spam-status":
        return _RELEASED
    if name == b"subject" and tags:
        tag = b"|".join(re.escape(each.encode()) for each in sorted(tags, key=len, reverse=True))
        return re.sub(rb"\A([^:]*:\s*)(?:%b) ?" % tag, rb"\1", field)
    return b"" if is_verdict_header(name) and name not in _KEPT else field
