"""The examples: the source of truth. Each method that changes them, but for `migrate`, is one transaction."""

import contextlib
import itertools
import json
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from knn_milter.mail.addresses import user_name
from knn_milter.mail.message import Message
from knn_milter.model.example import Claim, Claims, Example, ranked
from knn_milter.model.reporters import Reporter
from knn_milter.store.copies import message_in, pack
from knn_milter.store.database import FORMAT, Database, Transaction, number_key
from knn_milter.store.owners import add_owners, all_owners, owners_of, set_owners
from knn_milter.store.reporters import Tallies, stored_reporters

Revision = Callable[[Claims], Claims]  # from an example's claims, or none if it is new, to those that it is to have


class Edit(NamedTuple):
    id: str
    before: Claims
    after: Claims


class Change(NamedTuple):
    number: int
    id: str
    example: Example | None = None  # None if it has gone
    copy: bytes | None = None  # compressed


def _decoded(key: bytes, record: bytes) -> Example:
    change, added, arrival, claims = json.loads(record)
    return Example(key.hex(), change, arrival, tuple(map(Claim._make, claims)), added)


def _find(txn: Transaction, key: bytes) -> Example | None:
    record = txn.get("examples", key)
    return _decoded(key, record) if record else None


def _is_older(txn: Transaction) -> bool:
    return bool(txn.meta("format", FORMAT) < FORMAT)


def _all_tallies(txn: Transaction) -> Tallies:
    """For a format that keeps none."""
    tallies = Tallies(txn)
    for example in itertools.starmap(_decoded, txn.items("examples")):
        tallies.count(example.id, (), example.claims)
    return tallies


class _Editor:
    """Changes examples, and keeps the counts and the list of changes in step with them."""

    def __init__(self, txn: Transaction) -> None:
        self.txn, self.counts, self.change = txn, txn.meta("counts", [0, 0]), txn.meta("change")
        self.tallies = Tallies(txn)

    def save(self) -> None:
        self.tallies.save()
        self.txn.set_meta(counts=self.counts, change=self.change)

    def write(self, key: bytes, old: Example | None, arrival: float, claims: Claims) -> None:
        """Without claims, the example is removed."""
        self.tallies.count(key.hex(), old.claims if old else (), claims)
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
            self.txn.delete("vectors", key)
            set_owners(self.txn, key, ())

    def rename(self, key: bytes, message: Message) -> None:
        """Move an example to the id of `message`. If that is taken, the two become one."""
        if old := _find(self.txn, key):
            add_owners(self.txn, bytes.fromhex(message.id), owners_of(self.txn, key))
            self.write(key, old, old.arrival, ())
            key, claims = bytes.fromhex(message.id), old.claims
            twin = _find(self.txn, key)
            if twin:
                claims = ranked({*claims, *twin.claims})
            self.txn.put("copies", key, pack(message))
            self.write(key, twin, old.arrival, claims)


class Examples(Database):
    @contextlib.contextmanager
    def _editing(self) -> Iterator[_Editor]:
        with self.transaction(write=True) as txn:
            editor = _Editor(txn)
            yield editor
            editor.save()

    def add(
        self, mail: Iterable[tuple[Message, Revision]], owners: Iterable[tuple[str, Iterable[str]]] = ()
    ) -> list[Edit]:
        """Store each message, or revise the claims on one that is there. `owners` are some of theirs, by id."""
        edits = []
        keyed = [(bytes.fromhex(message.id), message, revision) for message, revision in mail]
        with self._editing() as editor:
            # Each step takes all the mail in turn, which keeps it in the caches. Of two copies, the first is stored.
            new = {key: message for key, message, _ in reversed(keyed) if not editor.txn.get("examples", key)}
            for key, copy in sorted((key, pack(message)) for key, message in new.items()):
                editor.txn.put("copies", key, copy)
            arrivals = {key: message.arrival() for key, message in new.items()}
            for key, _, revision in keyed:
                old = None if key in arrivals else _find(editor.txn, key)
                before = old.claims if old else ()
                edit = Edit(key.hex(), before, revision(before))
                if edit.after != edit.before:
                    editor.write(key, old, old.arrival if old else arrivals.pop(key), edit.after)
                edits.append(edit)
            for name, some in owners:
                add_owners(editor.txn, bytes.fromhex(name), map(user_name, some))
        return edits

    def owners(self) -> dict[str, list[str]]:
        """By id, of the examples that have any."""
        with self.transaction() as txn:
            return dict(all_owners(txn))

    def disown(self, ids: Iterable[str], goes: Callable[[str], bool]) -> None:
        with self.transaction(write=True) as txn:
            for key in map(bytes.fromhex, ids):
                set_owners(txn, key, itertools.filterfalse(goes, owners_of(txn, key)))

    def revise(self, ids: Iterable[str], claims_of: Callable[[Example], Claims]) -> list[Example]:
        """Give examples other claims, removing those left with none. Returns the changed ones as they were."""
        changed = []
        with self._editing() as editor:
            for key in map(bytes.fromhex, ids):
                if (old := _find(editor.txn, key)) and (claims := claims_of(old)) != old.claims:
                    editor.write(key, old, old.arrival, claims)
                    changed.append(old)
        return changed

    def upgrade(self) -> None:
        """Bring an older store to today's format, all but the slow part, which is `migrate`."""
        with self.transaction() as txn:
            if not _is_older(txn):
                return
        with self.transaction(write=True) as txn:
            if _is_older(txn):
                _all_tallies(txn).save()
                txn.set_meta(format=FORMAT, has_old_ids=True)

    def migrate(self) -> None:
        """Give each example the id of its copy. Others can use the store meanwhile; a killed run can be repeated."""
        with self.transaction() as txn:
            if not txn.meta("has_old_ids"):
                return
            ids = [key.hex() for key, _ in txn.items("examples")]
        for name in ids:
            if (message := self.message(name)) and message.id != name:
                with self._editing() as editor:
                    editor.rename(bytes.fromhex(name), message)
        with self.transaction(write=True) as txn:
            txn.set_meta(has_old_ids=False)

    def reporters(self) -> list[Reporter]:
        """The latest to report first."""
        with self.transaction() as txn:
            found = _all_tallies(txn).changed.values() if _is_older(txn) else stored_reporters(txn)
            return sorted(found, key=lambda reporter: -reporter.last_at)

    def reports_received(self) -> tuple[int, int]:
        """From users, of spam and of ham. These only ever grow."""
        with self.transaction() as txn:
            return tuple(txn.meta("reports", [0, 0]))

    def examples(self, ids: Iterable[str]) -> list[Example]:
        """Those that are there."""
        with self.transaction() as txn:
            return [example for name in ids if (example := _find(txn, bytes.fromhex(name)))]

    def with_messages(self, ids: Iterable[str]) -> Iterator[tuple[Example, Message]]:
        return ((example, message) for example in self.examples(ids) if (message := self.message(example.id)))

    def changed_since(self, change: int) -> list[Example]:
        with self.transaction() as txn:
            keys = [key for _, key in txn.items("changes", number_key(change + 1))]
            return [example for key in keys if (example := _find(txn, key))]

    def ids_changed_since(self, change: int) -> list[str]:
        """Also of those that have gone."""
        with self.transaction() as txn:
            return [key.hex() for _, key in txn.items("changes", number_key(change + 1))]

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

    def changes(self, after: int, most: int) -> list[Change]:
        found = []
        with self.transaction() as txn:
            for number_bytes, key in itertools.islice(txn.items("changes", number_key(after + 1)), most):
                number, example = int.from_bytes(number_bytes, "big"), _find(txn, key)
                if example and example.change == number:
                    found.append(Change(number, example.id, example, txn.get("copies", key)))
                else:
                    found.append(Change(number, key.hex()))
        return found
