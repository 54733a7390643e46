"""What a user meant by a move. Where that is not plain, it teaches nothing."""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from knn_milter.dovecot.queue import Report
from knn_milter.files import create_shared
from knn_milter.mail.message import Message
from knn_milter.mail.sources import names
from knn_milter.model.example import last_words
from knn_milter.store import Store

UNDO_SECONDS = 600


def lessons(store: Store, reports: Iterable[Report]) -> list[tuple[Message, bool]]:
    """One user's last word on each message, in order. True is spam."""
    said: dict[str, tuple[Message, bool]] = {}
    for report in reports:
        name = report.message.id
        if not (report.message.head or report.message.body.strip()):
            continue
        if report.event == "spam":
            _note_origin(report)
        elif report.event == "moved" and not _is_undo(report):
            continue
        elif report.event == "saved":
            was_junked = said[name][1] if name in said else _has_junked(store, report.user, name)
            if not was_junked:
                continue
        said.pop(name, None)
        said[name] = report.message, report.event == "spam"
    return list(said.values())


def _origin(report: Report) -> Path:
    key = "\n".join((report.user, report.folder, report.message.id))
    return report.path.with_name(f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.origin")


def _note_origin(report: Report) -> None:
    if report.folder in ("", "INBOX") or any(map(names.hints_at_discarded, re.split("[./]", report.folder))):
        return
    with contextlib.suppress(FileExistsError):
        os.close(create_shared(_origin(report)))
    with contextlib.suppress(PermissionError):  # another user made it, in a run by hand
        os.utime(_origin(report), (report.at, report.at), follow_symlinks=False)


def _is_undo(report: Report) -> bool:
    """Whether the message went straight back to the folder from which it was reported."""
    try:
        return report.at - _origin(report).stat().st_mtime <= UNDO_SECONDS
    except FileNotFoundError:
        return False


def _has_junked(store: Store, user: str, name: str) -> bool:
    """Whether this user's last word on the message was spam."""
    words = (claim for example in store.examples([name]) for claim in last_words(example.claims))
    return any(claim.user == user and claim.spam for claim in words)
