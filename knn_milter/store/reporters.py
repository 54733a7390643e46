"""How much each person has reported, kept in step with the examples so that `status` need not read them all."""

import itertools
import json
from collections.abc import Iterable

from knn_milter.model.example import ADMINISTRATOR, Claim, Claims, last_words, user_key
from knn_milter.model.reporters import Reporter
from knn_milter.store.database import Transaction

_PREFIX = b"reporter "


def _is_tallied(claim: Claim) -> bool:
    return claim.is_report or claim.user != ADMINISTRATOR


def _reports(claims: Claims) -> set[Claim]:
    return set(filter(_is_tallied, last_words(claims)))


class Tallies:
    """Those that one transaction changes."""

    def __init__(self, txn: Transaction) -> None:
        self._txn = txn
        self._received = txn.meta("reports", [0, 0])
        self.changed: dict[str, Reporter] = {}

    def count(self, example_id: str, old: Claims, new: Claims) -> None:
        if not any(map(_is_tallied, old + new)):
            return
        before, after = _reports(old), _reports(new)
        for claim in before - after:
            reporter = self._add(claim, -1)
            if reporter.last_id == example_id:
                self.changed[claim.user] = reporter._replace(last_id="")
        for claim in after - before:
            reporter = self._add(claim, 1)
            if claim.is_report and claim.user != ADMINISTRATOR and claim not in old:
                self._received[not claim.spam] += 1
            if claim.is_report and claim.at >= reporter.last_at:
                self.changed[claim.user] = reporter._replace(last_at=claim.at, last_id=example_id, last_spam=claim.spam)

    def _add(self, claim: Claim, step: int) -> Reporter:
        reporter = self.changed.get(claim.user)
        if reporter is None:
            stored = self._txn.get("meta", _key(claim.user))
            reporter = Reporter(*json.loads(stored)) if stored else Reporter(claim.user, 0, 0, 0, 0.0, "", False)
        column = "imports" if not claim.is_report else "spam" if claim.spam else "ham"
        self.changed[claim.user] = reporter._replace(**{column: getattr(reporter, column) + step})
        return self.changed[claim.user]

    def save(self) -> None:
        for user, reporter in self.changed.items():
            if reporter.spam or reporter.ham or reporter.imports:
                self._txn.put("meta", _key(user), json.dumps(reporter).encode())
            else:
                self._txn.delete("meta", _key(user))
        self._txn.set_meta(reports=self._received)


def _key(user: str) -> bytes:
    return _PREFIX + b"%x" % user_key(user)


def stored_reporters(txn: Transaction) -> Iterable[Reporter]:
    records = itertools.takewhile(lambda item: item[0].startswith(_PREFIX), txn.items("meta", _PREFIX))
    return (Reporter(*json.loads(record)) for _, record in records)
