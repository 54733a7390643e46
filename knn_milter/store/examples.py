"""The examples: the source of truth. Each method but `migrate` is one transaction."""

import contextlib
import itertools
import json
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal

import zstandard

from knn_milter.example import Claim, Example
from knn_milter.extract.message import Message, read_message
from knn_milter.store.database import FORMAT, Database, Transaction, number_key

Outcome = Literal["added", "flipped", "unchanged"]


class _Codecs(threading.local):
    """Making one costs as much as using it, and threads cannot share one."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(1, write_checksum=True).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


_codecs = _Codecs()


def pack(message: Message) -> bytes:
    return _codecs.compress(message.raw)


def unpack(copy: bytes) -> bytes:
    """A stored copy as mail. Needs no store, so other processes can be handed the compressed form."""
    return _codecs.decompress(copy)


def message_in(copy: bytes | None) -> Message:
    """An example that has gone reads as an empty message."""
    return read_message(unpack(copy) if copy else b"")


def _decoded(key: bytes, record: bytes) -> Example:
    change, added, arrival, claims = json.loads(record)
    return Example(key.hex(), change, arrival, tuple(map(Claim._make, claims)), added)


def _find(txn: Transaction, key: bytes) -> Example | None:
    record = txn.get("examples", key)
    return _decoded(key, record) if record else None


class _Editor:
    """Changes examples, and keeps the counts and the list of changes in step with them."""

    def __init__(self, txn: Transaction) -> None:
        self.txn, self.counts, self.change = txn, txn.meta("counts", [0, 0]), txn.meta("change")

    def write(self, key: bytes, old: Example | None, arrival: float, claims: Sequence[Claim]) -> None:
        """Without claims, the example is removed."""
        if old:
            self.counts[not old.spam] -= 1
            self.txn.delete("changes", number_key(old.change))
        self.change += 1
        self.txn.put("changes", number_key(self.change), key)
        if claims:
            self.counts[not claims[-1].spam] += 1
            self.txn.put(
                "examples", key, json.dumps([self.change, old.added if old else self.change, arrival, claims]).encode()
            )
        else:
            self.txn.delete("examples", key)
            self.txn.delete("copies", key)

    def rename(self, key: bytes, message: Message) -> None:
        """Move an example to the id of `message`. What was learned under that id counts as having come later."""
        if old := _find(self.txn, key):
            self.write(key, old, old.arrival, ())
            key, claims = bytes.fromhex(message.id), old.claims
            twin = _find(self.txn, key)
            for claim in twin.claims if twin else ():
                claims = _merged(claims, [claim], claim.is_report)
            self.txn.put("copies", key, pack(message))
            self.write(key, twin, old.arrival, claims)


class Examples(Database):
    @contextlib.contextmanager
    def _editing(self) -> Iterator[_Editor]:
        with self.transaction(write=True) as txn:
            editor = _Editor(txn)
            yield editor
            txn.set_meta(counts=editor.counts, change=editor.change)

    def add(self, mail: Iterable[tuple[Message, Sequence[Claim]]], insist: bool = False) -> list[tuple[str, Outcome]]:
        """Store each message with its claims. A user's repeated claim counts only if they `insist`."""
        outcomes: list[tuple[str, Outcome]] = []
        keyed = [(bytes.fromhex(message.id), message, claims) for message, claims in mail]
        with self._editing() as editor:
            # Each step takes all the mail in turn, which keeps it in the caches. Of two copies, the first is stored.
            new = {key: message for key, message, _ in reversed(keyed) if not editor.txn.get("examples", key)}
            for key, copy in sorted((key, pack(message)) for key, message in new.items()):
                editor.txn.put("copies", key, copy)
            arrivals = {key: message.arrival() for key, message in new.items()}
            for key, _, claims in keyed:
                old = None if key in arrivals else _find(editor.txn, key)
                if old is None:
                    editor.write(key, None, arrivals.pop(key), claims)
                    outcomes.append((key.hex(), "added"))
                    continue
                merged = _merged(old.claims, claims, insist)
                if merged != old.claims:
                    editor.write(key, old, old.arrival, merged)
                outcomes.append((old.id, "unchanged" if merged[-1].spam == old.spam else "flipped"))
        return outcomes

    def revise(self, ids: Iterable[str], claims_of: Callable[[Example], Sequence[Claim]]) -> list[Example]:
        """Give examples other claims, removing those left with none. Returns the changed ones as they were."""
        changed = []
        with self._editing() as editor:
            for key in map(bytes.fromhex, ids):
                if (old := _find(editor.txn, key)) and (claims := tuple(claims_of(old))) != old.claims:
                    editor.write(key, old, old.arrival, claims)
                    changed.append(old)
        return changed

    def migrate(self) -> None:
        """Bring the store to today's format. Others can use it meanwhile, and a run that is killed can be repeated."""
        with self.transaction() as txn:
            if txn.meta("format") == FORMAT:
                return
            ids = [key.hex() for key, _ in txn.items("examples")]
        for name in ids:
            if (message := self.message(name)) and message.id != name:
                with self._editing() as editor:
                    editor.rename(bytes.fromhex(name), message)
        with self.transaction(write=True) as txn:
            txn.set_meta(format=FORMAT)

    def counts(self) -> tuple[int, int]:
        """Of spam, and of ham."""
        with self.transaction() as txn:
            return tuple(txn.meta("counts", [0, 0]))

    def snapshot(self) -> tuple[int, list[Example]]:
        """The number of the last change, and all examples as of then, in the order of learning."""
        with self.transaction() as txn:
            examples = list(itertools.starmap(_decoded, txn.items("examples")))
            return txn.meta("change"), sorted(examples, key=lambda example: example.change)

    def copies(self, ids: Iterable[str]) -> list[bytes | None]:
        """Compressed; None for an example that has gone."""
        with self.transaction() as txn:
            return [txn.get("copies", bytes.fromhex(name)) for name in ids]

    def message(self, name: str) -> Message | None:
        (copy,) = self.copies([name])
        with self.explained():
            return message_in(copy) if copy else None

    def changes(self, after: int, most: int) -> list[tuple[int, str, Example | None, bytes]]:
        """Number, id, example and compressed copy of each later change. The example is None if it has gone."""
        found: list[tuple[int, str, Example | None, bytes]] = []
        with self.transaction() as txn:
            for number, key in itertools.islice(txn.items("changes", number_key(after + 1)), most):
                change, example = int.from_bytes(number, "big"), _find(txn, key)
                if example and example.change == change:
                    found.append((change, example.id, example, txn.get("copies", key)))
                else:
                    found.append((change, key.hex(), None, b""))
        return found


def _merged(old: tuple[Claim, ...], new: Sequence[Claim], insist: bool) -> tuple[Claim, ...]:
    if len(new) > 1 and set(new) <= set(old):  # an export, read back into its own store
        return old
    for claim in new:
        last = next((other for other in reversed(old) if other.user == claim.user), None)
        if last and last.spam == claim.spam:
            if not insist:  # importing a folder again must not overrule what others have reported since
                continue
            if old[-1].spam == claim.spam:
                old = tuple(other._replace(is_report=True) if other is last else other for other in old)
                continue
        old = (*(other for other in old if other[:2] != claim[:2]), claim)
    return old
