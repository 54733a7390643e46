"""Reports that wait in this node's LMDB until a cluster's database can take them.

Each is kept as the claims that it made, with their times. So one that arrives late takes its place among the others,
and does not overrule what was said after it.
"""

import itertools
import secrets
import time
from collections.abc import Iterable, Iterator

import msgspec
from msgspec import Struct

from knn_milter.model.example import Claim, Claims, last_words, ranked
from knn_milter.store.database import Transaction

_PREFIX = b"own outbox "  # then the example's id, and the token


class Waiting(Struct, array_like=True):
    id: str
    token: bytes  # of the attempt to store it
    claims: Claims
    repeats: Claims  # these seemed to say nothing new, but this node may have been behind
    owners: list[str]
    copy: bytes

    @property
    def receipt(self) -> bytes:
        return bytes.fromhex(self.id) + self.token

    def added_to(self, claims: Claims) -> Claims:
        said = {(claim.user, claim.spam) for claim in last_words(claims) if claim.is_report}
        repeats = [claim for claim in self.repeats if (claim.user, claim.spam) not in said]
        new = [claim for claim in (*self.claims, *repeats) if claim not in claims]
        if not new or not (claims or repeats):
            return claims or self.claims
        by_time = sorted([*claims, *new], key=lambda claim: claim.at)
        return ranked({_undated(claim): claim for claim in by_time}.values())


def _undated(claim: Claim) -> Claim:
    return claim._replace(at=0)


def new_token() -> bytes:
    return time.time_ns().to_bytes(8) + secrets.token_bytes(8)


def keep(txn: Transaction, report: Waiting) -> None:
    txn.put("meta", _PREFIX + report.receipt, msgspec.msgpack.encode(report))


def remove(txn: Transaction, reports: Iterable[Waiting]) -> None:
    for report in reports:
        txn.delete("meta", _PREFIX + report.receipt)


def _records(txn: Transaction, example_id: str) -> Iterator[tuple[bytes, bytes]]:
    prefix = _PREFIX + bytes.fromhex(example_id)
    return itertools.takewhile(lambda item: item[0].startswith(prefix), txn.items("meta", prefix))


def waiting(txn: Transaction, example_id: str = "") -> Iterator[Waiting]:
    """All, or those of one example. Those of an example come oldest first."""
    return (msgspec.msgpack.decode(record, type=Waiting) for _, record in _records(txn, example_id))


def count(txn: Transaction) -> int:
    return sum(1 for _ in _records(txn, ""))


def is_empty(txn: Transaction) -> bool:
    return next(_records(txn, ""), None) is None


def with_waiting(txn: Transaction, example_id: str, claims: Claims) -> Claims:
    """An example's claims as they will be."""
    for report in waiting(txn, example_id):
        claims = report.added_to(claims)
    return claims
