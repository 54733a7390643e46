"""From an id, as the log or the history gives it, to its message."""

import contextlib
import os
import re

from knn_milter.config import Config
from knn_milter.errors import UserError
from knn_milter.mail.decoding import decoded
from knn_milter.mail.message import Message, read_message
from knn_milter.mail.signals import Signals
from knn_milter.store import Store
from knn_milter.store.history import Kept, Query, open_history
from knn_milter.store.history.entries import MESSAGE_ID

_QUEUE_ID = re.compile(r"[0-9A-Za-z]{6,30}")
_MOST_SCANS = 100  # of one message, that are searched for a copy


def is_name(config: Config, word: str) -> bool:
    """Whether a command's argument is an id, or a queue id that the history has. A file of that name comes first."""
    return not os.path.lexists(word) and bool(MESSAGE_ID.fullmatch(word.removeprefix("id=")) or find(config, word))


def find(config: Config, name: str, with_copy: bool = False) -> Kept | None:
    """The latest scan with this id or queue id; `with_copy`, the latest that has a copy, if any has."""
    name, latest = name.removeprefix("id=").removesuffix(":"), None
    if not (MESSAGE_ID.fullmatch(name) or _QUEUE_ID.fullmatch(name)):
        return None
    with contextlib.closing(open_history(config)) as history:
        for _, (key, entry) in zip(range(_MOST_SCANS), history.search(Query(name)), strict=False):
            if (entry.id == name.lower() or entry.queue_id == name) and (kept := history.get(key)):
                if kept.copy or not with_copy:
                    return kept
                latest = latest or kept
    return latest


def message_of(store: Store, kept: Kept) -> Message | None:
    """With the signals that it came with. It may be an example, if the history has no copy."""
    entry = kept.entry
    if message := read_message(kept.copy) if kept.copy else store.message(entry.id):
        message.signals = Signals(entry.signals, entry.verified, entry.envelope._replace(recipients=()))
    return message


def named_message(config: Config, store: Store, name: str) -> tuple[Message, tuple[str, ...]]:
    """The message of an id, and its recipients if they are known."""
    kept = find(config, name, with_copy=True)
    if kept and (message := message_of(store, kept)):
        return message, kept.entry.envelope.recipients
    if kept:
        raise UserError(
            f"the history has no copy of {name}, which was judged {kept.entry.verdict.verdict}; "
            "name the message's file instead. With `history.copies: all`, it keeps every copy"
        )
    if MESSAGE_ID.fullmatch(name := name.removeprefix("id=")) and (message := store.message(name)):
        return message, ()
    raise UserError(f"{name} is no file, and is neither in the last {config.history.days} days' history nor an example")


def subject_of(message: Message) -> str:
    return decoded(message.header(b"subject")[:2000]).decode(errors="replace")
