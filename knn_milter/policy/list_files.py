"""The entries of a list, indexed for asking, from the settings or from a file."""

import hashlib
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from knn_milter.config import entries
from knn_milter.config.serving import Lists
from knn_milter.config.text_files import COMMENT, decode, read_bytes
from knn_milter.errors import UserError
from knn_milter.mail.networks import Networks


class Senders:
    def __init__(self, senders: Iterable[entries.Sender]) -> None:
        self.names: dict[str, list[entries.Sender]] = {}
        networks = []
        for sender in senders:
            if isinstance(sender.name, str):
                self.names.setdefault(sender.name, []).append(sender)
            else:
                networks.append(sender.name)
        self.networks = Networks(networks)
        self.has_via = any(sender.via for named in self.names.values() for sender in named)

    def __bool__(self) -> bool:
        return bool(self.names or self.networks)


class Phrases:
    def __init__(self, phrases: Iterable[list[str]]) -> None:
        self.by_word: dict[str, list[str]] = defaultdict(list)  # under their longest word, which is likely the rarest
        for phrase in phrases:
            self.by_word[max(phrase, key=len)].append(f" {' '.join(phrase)} ")

    def __bool__(self) -> bool:
        return bool(self.by_word)


# Files that some list still uses, by their content. However many recipients share one, it is parsed and held once.
_sender_files: weakref.WeakValueDictionary[tuple[bytes, type[Lists]], Senders] = weakref.WeakValueDictionary()
_phrase_files: weakref.WeakValueDictionary[bytes, Phrases] = weakref.WeakValueDictionary()


def read_senders(lists: Lists) -> list[Senders]:
    """Those in the settings, and those of each file. None is empty."""
    found = [Senders(map(lists.parse_sender, lists.senders))]
    for path in lists.sender_files:
        data = read_bytes(path)
        key = hashlib.sha256(data).digest(), type(lists)  # an allow list has more kinds of entry
        senders = _sender_files.get(key)
        if senders is None:
            senders = _sender_files[key] = Senders(_entries(path, data, lists.parse_sender))
        found.append(senders)
    return [senders for senders in found if senders]


def read_phrases(lists: Lists) -> list[Phrases]:
    found = [Phrases(map(entries.parse_phrase, lists.phrases))]
    for path in lists.phrase_files:
        data = read_bytes(path)
        key = hashlib.sha256(data).digest()
        phrases = _phrase_files.get(key)
        if phrases is None:
            phrases = _phrase_files[key] = Phrases(_entries(path, data, entries.parse_phrase))
        found.append(phrases)
    return [phrases for phrases in found if phrases]


def _entries[T](path: Path, data: bytes, parse: Callable[[str], T]) -> Iterator[T]:
    for number, line in enumerate(decode(path, data).splitlines(), 1):
        if entry := COMMENT.sub("", line).strip():
            try:
                yield parse(entry)
            except ValueError as error:
                raise UserError(f"{path}:{number}: {error}") from None
