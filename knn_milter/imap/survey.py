"""What an account's folders say about their mail. Only what a person did counts, never what a filter did."""

import hashlib
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from knn_milter.config import Config
from knn_milter.imap.account import FILED, Account, Entry
from knn_milter.imap.memory import Departure, Failure, Memory, Place, Sighting, Status
from knn_milter.mail.message import Collector, Message

_DAY = 86_400
_DEPARTURE_DAYS = 30  # a message may pass through other folders on its way
_FILED = FILED.lower().encode()
_HEADER_END = re.compile(rb"\n\r?\n")
_MARK = re.compile(rb"^x-(?:spam|knn)(?:-flag|-status)?:[ \t]*(?:yes|true)", re.I | re.M)
_OTHER: dict[Place, Place] = {"inbox": "junk", "junk": "inbox"}


class Download(NamedTuple):
    message: Message
    is_marked: bool  # a filter's header calls it spam

    @property
    def delivery(self) -> str:
        """The top Received header is the recipient's server's, so a sender cannot repeat it."""
        received = b"".join(self.message.header(b"received").split())
        return hashlib.sha256(received).hexdigest()[:12] if received else ""


def collect(chunks: Iterable[bytes], config: Config) -> Download:
    collector, is_marked = Collector(config.subject_tags), False
    for number, chunk in enumerate(chunks):
        if not number:
            is_marked = _MARK.search(_HEADER_END.split(chunk, 1)[0]) is not None
        collector.feed(chunk)
    return Download(collector.finish(), is_marked)


class Survey:
    """Running through `examples` fills `moves` and brings the memory up to date. True is spam."""

    def __init__(self, account: Account, memory: Memory, config: Config) -> None:
        self._account, self._memory, self._config, self._now = account, memory, config, time.time()
        self._names: dict[Place, str] = {"inbox": account.inbox, "junk": account.junk}
        # Both are listed before any download, so that they show nearly the same moment.
        self._listings = {place: account.listing(name) for place, name in self._names.items()}
        self.inbox = self._listings["inbox"].entries
        self.moves: list[tuple[Message, bool]] = []
        self._departed: defaultdict[str, list[Departure]] = defaultdict(list)  # these two by id
        self._present: defaultdict[str, dict[tuple[Place, str], Sighting]] = defaultdict(dict)
        self._earlier: set[tuple[Place, str]] = set()  # what was in its place before this visit
        self._recall()

    def examples(self) -> Iterator[tuple[Message, bool]]:
        place: Place
        for place in ("junk", "inbox"):
            known = self._memory.folder(place)
            entries = [entry for entry in self._listings[place].entries if self._is_unsettled(place, entry)]
            for entry, download in self._account.download(self._names[place], entries, self._collect):
                if entry.key in known:
                    sighting = known[entry.key]._replace(delivery=download.delivery)
                    has_moved = self._has_lost_original(place, sighting)
                else:
                    sighting, has_moved = self._newcomer(place, entry, download)
                if has_moved:
                    self._take_departure(_OTHER[place], sighting)
                    self.moves.append((download.message, place == "junk"))
                    sighting = sighting._replace(status="learned", is_copy=False)
                elif self._is_reviewed(place, sighting, entry):
                    yield download.message, place == "junk"
                    sighting = sighting._replace(status="learned")
                if b"\\seen" not in entry.flags:
                    sighting = sighting._replace(unread_at=self._now)
                known[entry.key] = self._present[sighting.id][place, entry.key] = sighting
            if place == "junk":
                self._mark_copies_of_junk()
        self._keep_departures()

    def note_failures(self) -> list[str]:
        """Remember the messages that the server withheld. Returns a line on each that is new."""
        there = {f"{self._names[place]} {key}" for place, listing in self._listings.items() for key in listing.keys}
        failures = self._memory.failures = {name: old for name, old in self._memory.failures.items() if name in there}
        lines = []
        for (folder, key), why in self._account.failures.items():
            if not (old := failures.get(f"{folder} {key}")):
                lines.append(f"leaving out the message with UID {key.partition('/')[2]} in {folder} for now: {why}")
            failures[f"{folder} {key}"] = Failure(old.first if old else self._now, self._now)
        return lines

    def is_due(self, place: Place, entry: Entry) -> bool:
        failure = self._memory.failures.get(f"{self._names[place]} {entry.key}")
        return not failure or failure.is_due(self._now)

    def keyworded(self) -> list[int]:
        """The UIDs in the inbox whose keyword has told all that it can."""
        return [entry.uid for entry in self.inbox if _FILED in entry.flags and entry.key in self._memory.inbox]

    def _collect(self, chunks: Iterable[bytes]) -> Download:
        return collect(chunks, self._config)

    def _recall(self) -> None:
        """Sort what the last visit saw into what is still there and what has left."""
        for departure in self._memory.departures:
            self._departed[departure.sighting.id].append(departure)
        for place, listing in self._listings.items():
            known = self._memory.folder(place)
            unread = {entry.key for entry in listing.entries if b"\\seen" not in entry.flags}
            for key, sighting in list(known.items()):
                if key not in listing.keys:
                    self._departed[sighting.id].append(Departure(place, self._now, known.pop(key)))
                    continue
                if place == "inbox" and sighting.status == "filed":  # our move failed, so the next one is the user's
                    sighting = sighting._replace(status="marked", judged=False)
                if key in unread:
                    sighting = sighting._replace(unread_at=self._now)
                known[key] = self._present[sighting.id][place, key] = sighting
                self._earlier.add((place, key))

    def _mark_copies_of_junk(self) -> None:
        """So that they do not become ham by being read, even after Junk is emptied."""
        junk = {sighting.id for sighting in self._memory.junk.values()}
        for key, sighting in self._memory.inbox.items():
            if sighting.id in junk and sighting.status == "new":
                self._memory.inbox[key] = sighting._replace(status="marked")

    def _keep_departures(self) -> None:
        departures = sorted((each for same_id in self._departed.values() for each in same_id), key=lambda each: each.at)
        since = self._now - _DEPARTURE_DAYS * _DAY
        recent = [each for each in departures if each.at > since and each.sighting.delivery is not None]
        self._memory.departures = recent[-self._config.imap.max_messages :]

    def _is_unsettled(self, place: Place, entry: Entry) -> bool:
        """Whether the message has to be downloaded."""
        sighting = self._memory.folder(place).get(entry.key)
        if not self.is_due(place, entry):
            return False
        if not sighting or (place == "junk" and sighting.delivery is None):
            return True
        return self._has_lost_original(place, sighting) or self._is_reviewed(place, sighting, entry)

    def _newcomer(self, place: Place, entry: Entry, download: Download) -> tuple[Sighting, bool]:
        """What to remember of a message that was not here before, and whether the user moved it here."""
        sighting = Sighting(download.message.id, "marked" if download.is_marked else "new", delivery=download.delivery)
        was_filed = _FILED in entry.flags
        if back := self._take_departure(place, sighting):  # renumbered, undeleted, or back from a third folder
            if not (place == "inbox" and back.status == "filed"):
                return back._replace(delivery=sighting.delivery), False
            was_filed = True
        twins = self._twins(_OTHER[place], sighting)
        is_copy = any(where in self._earlier or twin.status == "filed" for where, twin in twins.items())

        if place == "junk":
            left = self._take_departure("inbox", sighting)
            if left and left.status != "filed":
                return sighting, True
            if left or was_filed:
                return sighting._replace(status="filed"), False
            return sighting._replace(is_copy=is_copy), False  # unless a filter owns up to it, the user put it here

        if not twins and (self._take_departure("junk", sighting) or was_filed):
            return sighting, True
        is_junk_too = any(where == "junk" for where, _ in self._present[sighting.id])
        status: Status = "marked" if is_junk_too or self._was_in_junk(sighting.id) else sighting.status
        return sighting._replace(status=status, is_copy=is_copy), False

    def _twins(self, place: Place, sighting: Sighting) -> dict[tuple[Place, str], Sighting]:
        """The copies of this very delivery that are in that folder now."""
        same_id = self._present[sighting.id].items()
        return {where: other for where, other in same_id if where[0] == place and other.may_be(sighting)}

    def _was_in_junk(self, id: str) -> bool:
        return any(each.place == "junk" or each.sighting.status == "filed" for each in self._departed[id])

    def _has_lost_original(self, place: Place, sighting: Sighting) -> bool:
        """Some clients move a message by saving a copy, and expunge the original later."""
        return sighting.is_copy and not self._twins(_OTHER[place], sighting)

    def _take_departure(self, place: Place, sighting: Sighting) -> Sighting | None:
        departures = self._departed[sighting.id]
        for departure in reversed(departures):
            if departure.place == place and departure.sighting.may_be(sighting):
                departures.remove(departure)
                return departure.sighting
        return None

    def _is_reviewed(self, place: Place, sighting: Sighting, entry: Entry) -> bool:
        # Reading alone is not enough: people open spam, and delete or move it a little later.
        kept_for = self._now - max(entry.arrived, sighting.unread_at)
        read_and_kept = b"\\seen" in entry.flags and kept_for >= self._config.imap.review_days * _DAY
        if place == "junk":
            return sighting.status == "new" or (sighting.status == "marked" and read_and_kept)
        if sighting.status not in ("new", "marked") or entry.flags & {b"$junk", b"junk"}:
            return False
        return b"\\answered" in entry.flags or (sighting.status == "new" and read_and_kept)
