"""What an account's folders say about their mail. Only what a person did counts, never what a filter did."""

import re
import time
from collections.abc import Iterable, Iterator

from knn_milter.config import Config
from knn_milter.extract.message import Collector, Message
from knn_milter.imap.account import FILED, Account, Entry, Listing
from knn_milter.imap.memory import Folder, Memory, Sighting, Status

_FILED = FILED.lower().encode()
_HEADER_END = re.compile(rb"\n\r?\n")
_MARK = re.compile(rb"^x-(?:spam|knn)(?:-flag|-status)?:[ \t]*(?:yes|true)", re.I | re.M)


def collect(chunks: Iterable[bytes], config: Config) -> tuple[Message, bool]:
    """The message, and whether a filter's header calls it spam."""
    collector, marked = Collector(config.subject_tags), False
    for number, chunk in enumerate(chunks):
        if not number:
            marked = _MARK.search(_HEADER_END.split(chunk, 1)[0]) is not None
        collector.feed(chunk)
    return collector.finish(), marked


def by_key(listing: Listing) -> dict[str, Entry]:
    return {f"{listing.validity}/{entry.uid}": entry for entry in listing.entries}


class Survey:
    """Running through `examples` fills `moves` and brings the memory up to date. True is spam."""

    def __init__(self, account: Account, memory: Memory, config: Config) -> None:
        self._account, self._memory, self._config = account, memory, config
        self._reviewed_before = time.time() - config.imap.review_days * 86_400
        # Both are listed before any download, so that they show nearly the same moment.
        self.inbox, self._junk = account.listing(account.inbox), account.listing(account.junk)
        self.moves: list[tuple[Message, bool]] = []

    def examples(self) -> Iterator[tuple[Message, bool]]:
        memory = self._memory
        was_in_inbox, was_in_junk = _statuses(memory.inbox), _statuses(memory.junk)
        renumbered = _statuses({k: v for k, v in memory.inbox.items() if k.split("/")[0] != self.inbox.validity})
        memory.inbox, memory.junk = _remaining(memory.inbox, self.inbox), _remaining(memory.junk, self._junk)
        left_inbox = was_in_inbox.keys() - _statuses(memory.inbox).keys()

        for key, entry, message, marked in self._unsettled(True, self._junk, memory.junk):
            id, status = message.id, was_in_junk.get(message.id)
            if was_in_inbox.get(id) == "filed":
                status = "filed"
            elif not status and id in left_inbox and id not in renumbered:
                self.moves.append((message, True))
                status = "learned"
            elif not status:
                # Unless a filter owns up to it, the user put it here.
                status = "filed" if _FILED in entry.flags else "marked" if marked else "new"
            if self._is_reviewed(True, status, entry):
                yield message, True
                status = "learned"
            memory.junk[key] = Sighting(id, status)

        in_junk = _statuses(memory.junk)
        for key, entry, message, marked in self._unsettled(False, self.inbox, memory.inbox):
            id = message.id
            status = memory.inbox[key].status if key in memory.inbox else renumbered.get(id)
            was_junked = id in was_in_junk or was_in_inbox.get(id) == "filed" or _FILED in entry.flags
            if not status and was_junked and id not in in_junk:
                self.moves.append((message, False))
                status = "learned"
            elif id in in_junk and status in (None, "new"):
                status = "marked"  # a second copy of junk is no rescue
            elif not status:
                status = "marked" if marked else "new"
            if self._is_reviewed(False, status, entry):
                yield message, False
                status = "learned"
            memory.inbox[key] = Sighting(id, status)

    def _unsettled(self, junk: bool, listing: Listing, known: Folder) -> Iterator[tuple[str, Entry, Message, bool]]:
        """The messages that were not seen before, or have been reviewed since."""
        keys = {
            entry: key
            for key, entry in by_key(listing).items()
            if key not in known or self._is_reviewed(junk, known[key].status, entry)
        }
        for entry, chunks in self._account.download(self._account.junk if junk else self._account.inbox, keys):
            yield keys[entry], entry, *collect(chunks, self._config)

    def _is_reviewed(self, junk: bool, status: Status, entry: Entry) -> bool:
        # Reading alone is not enough: people open spam, and delete or move it a little later.
        read_and_kept = b"\\seen" in entry.flags and entry.arrived <= self._reviewed_before
        if junk:
            return status == "new" or (status == "marked" and read_and_kept)
        if status not in ("new", "marked") or entry.flags & {b"$junk", b"junk"}:
            return False
        return b"\\answered" in entry.flags or (status == "new" and read_and_kept)


def _statuses(folder: Folder) -> dict[str, Status]:
    return {sighting.id: sighting.status for sighting in folder.values()}


def _remaining(folder: Folder, listing: Listing) -> Folder:
    return {key: folder[key] for key in by_key(listing) if key in folder}
