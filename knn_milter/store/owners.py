"""Whose mailbox each example came from. It decides no label, and serves only to find a person's mail."""

import itertools
import json
from collections.abc import Iterable, Iterator

from knn_milter.store.database import Transaction

_PREFIX = b"owners "


def owners_of(txn: Transaction, key: bytes) -> list[str]:
    stored = txn.get("meta", _PREFIX + key)
    return json.loads(stored) if stored else []


def set_owners(txn: Transaction, key: bytes, owners: Iterable[str]) -> None:
    if names := sorted(set(owners)):
        txn.put("meta", _PREFIX + key, json.dumps(names).encode())
    else:
        txn.delete("meta", _PREFIX + key)


def add_owners(txn: Transaction, key: bytes, owners: Iterable[str]) -> None:
    known = owners_of(txn, key)
    if new := set(owners).difference(known):
        set_owners(txn, key, [*known, *new])


def all_owners(txn: Transaction) -> Iterator[tuple[str, list[str]]]:
    """With the example's id."""
    for key, stored in itertools.takewhile(lambda item: item[0].startswith(_PREFIX), txn.items("meta", _PREFIX)):
        yield key.removeprefix(_PREFIX).hex(), json.loads(stored)
