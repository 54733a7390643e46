"""What the history holds, and what can be asked of it."""

import datetime
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol

from msgspec import Struct

from knn_milter.mail.envelope import Envelope
from knn_milter.verdict import Verdict

MESSAGE_ID = re.compile(r"[0-9a-fA-F]{32}")


class Entry(Struct, array_like=True, gc=False):
    """One scan. It is stored as a list, so add fields only at the end, with defaults."""

    time: float
    id: str  # of the message, which may have come more than once
    queue_id: str
    envelope: Envelope
    author: str  # the From header, decoded
    author_address: str  # empty unless it names exactly one
    subject: str
    verdict: Verdict
    action: str  # accept, hold or reject
    signals: frozenset[str]
    verified: tuple[str, ...]


class Kept(NamedTuple):
    entry: Entry
    evidence: bytes  # as `service/recording.py` packs it
    copy: bytes | None  # the bounded copy


class Found(NamedTuple):
    key: str  # for `History.get`, and to go on from
    entry: Entry


class Query(NamedTuple):
    """All that is given must match."""

    text: str = ""  # words of the subject and the addresses, a whole address, an id or a queue id
    sender: str = ""  # an address, or a domain with its subdomains; of the envelope or of From
    recipient: str = ""
    verdict: str = ""
    action: str = ""
    since: float | None = None
    until: float | None = None
    after: str = ""  # a key: only what is listed after it


class DayCounts(NamedTuple):
    day: datetime.date  # local
    domain: str  # of a recipient
    ham: int
    unsure: int
    spam: int


class History(Protocol):
    """A fault in writing or reading is logged, and costs only history. For one thread at a time."""

    def add(self, batch: Sequence[Kept]) -> None: ...

    def expire(self) -> None: ...

    def search(self, query: Query) -> Iterator[Found]:
        """The newest first, read as they are needed."""

    def get(self, key: str) -> Kept | None: ...

    def counts(self) -> list[DayCounts]:
        """A day and domain may come more than once."""

    def erase(self, is_wanted: Callable[[Kept], bool], dry_run: bool) -> int:
        """Remove those, to the last byte, or raise UserError. Returns how many."""

    def trouble(self) -> str:
        """Why nothing is being added, if that can be told."""

    def close(self) -> None: ...
