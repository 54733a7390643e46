"""The reports that near copies follow, and the stored mail that may speak against one."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from knn_milter.example import ADMINISTRATOR, Claim, Example, last_words, user_key
from knn_milter.extract.content import Content
from knn_milter.extract.likeness import describe, links_elsewhere
from knn_milter.extract.message import Message
from knn_milter.knn.arrays import Integers, Reals
from knn_milter.model import standing
from knn_milter.model.following import Likeness, Match
from knn_milter.model.precedents import HAM, NEAR, PRECEDENT, SPAM, Precedents, Rows, holds_all_parts
from knn_milter.model.standing import OBVIOUS, Plain
from knn_milter.reporters import MOST_STRIKES, STRIKE
from knn_milter.signals.authentication import is_verified

MOST_REPORTS = 50_000
_KNOWN_GOOD = 3  # stored ham from a sender
_MATCHES_A_USER = 4


class _Record(NamedTuple):
    """Of one user."""

    strikes: int
    flood: frozenset[int]  # rows


class Reports:
    def __init__(self, reports: Rows, stored: Rows, authserv_ids: Sequence[str]) -> None:
        self.reports, self.stored = Precedents(reports), Precedents(stored)
        self._authserv_ids = authserv_ids
        self._records: dict[int, _Record] = {}
        self._likeness = np.zeros(1, PRECEDENT)

    def add_stored(self, example: Example, message: Message, content: Content, margin: float) -> None:
        self.stored.add(_row(example, example.claims[-1]._replace(user=example.teacher), message, content, margin))

    def add_reports(
        self, example: Example, strikes: Mapping[Claim, int], message: Message, content: Content, margin: float
    ) -> None:
        """A row for each of these claims on the example."""
        for claim, strike in strikes.items():
            row = _row(example, claim, message, content, margin)
            row["strike"], row["is_overruled"] = strike, example.is_overruled(claim)
            row["is_private"] = claim.spam != example.spam or (claim.user != ADMINISTRATOR and not claim.is_report)
            row["is_import"] = not claim.is_report
            row["is_verified"] = is_verified(message, self._authserv_ids)
            row["links_elsewhere"] = links_elsewhere(message, content)
            self.reports.add(row)
            self._records.pop(user_key(claim.user), None)

    def withdraw_reports(self, example_id: str) -> None:
        for row in self.reports.of_example(example_id):
            self._records.pop(int(self.reports.rows["user"][row]), None)
        self.reports.withdraw(example_id)

    def held_out_margin(self, example_id: str) -> float | None:
        """Of an example that the model holds already."""
        for precedents in (self.stored, self.reports):
            for row in precedents.of_example(example_id):
                return float(precedents.rows["margin"][row])
        return None

    def strikes(self) -> dict[int, int]:
        """By `user_key`, for each user who has any."""
        rows = self.reports.rows
        suspects = np.unique(rows["user"][rows["strike"] > 0]).tolist()
        return {user: strikes for user in suspects if (strikes := self._record(user).strikes)}

    def _record(self, user: int) -> _Record:
        if user not in self._records:
            rows = self.reports.rows
            theirs = np.flatnonzero((rows["user"] == user) & (rows["label"] != 0) & (rows["strike"] != 0))
            theirs = theirs[np.argsort(rows["at"][theirs], kind="stable")]
            is_flood = standing.in_flood(rows["at"][theirs], rows["label"][theirs] == SPAM)
            strikes = standing.tally(rows["strike"][theirs].tolist())
            self._records[user] = _Record(strikes, frozenset(theirs[is_flood].tolist()))
        return self._records[user]

    def is_set_aside(self, user: int) -> bool:
        return self._record(user).strikes >= MOST_STRIKES

    def likeness(self, message: Message, content: Content) -> Likeness | None:
        """How the message stands to the reports and the stored mail. None if no report is near it."""
        if not len(self.reports):
            return None
        describe(message, content, self._likeness, 0)
        found = self.reports.like(self._likeness)
        if not len(found.rows):
            return None
        nearest = self._nearest_stored(self._likeness)
        is_sender_verified = is_verified(message, self._authserv_ids)
        return Likeness(
            self._matches(found.rows, found.similarities, nearest),
            nearest[HAM],
            nearest[SPAM],
            is_sender_verified and self._stored_ham_from(self._likeness["sender"][0]) >= _KNOWN_GOOD,
            links_elsewhere(message, content),
        )

    def _matches(self, found: Integers, similarities: Reals, nearest: dict[int, float]) -> list[Match]:
        """The newest first. Of a flood from one user, the newest few and the nearest are enough to decide."""
        rows = self.reports.rows
        is_copy = (similarities >= NEAR) & holds_all_parts(self._likeness, rows, found)
        is_live = ~rows["is_overruled"][found]
        users, labels = rows["user"][found].tolist(), rows["label"][found].tolist()
        chosen: set[int] = set()
        for order in (-rows["at"][found], -similarities):
            taken: Counter[tuple[int, int]] = Counter()
            for at in np.lexsort((-found, order, ~is_copy)).tolist():
                taken[users[at], labels[at]] += bool(is_live[at])
                if is_live[at] and taken[users[at], labels[at]] <= _MATCHES_A_USER:
                    chosen.add(at)
        newest = sorted(chosen, key=lambda at: (rows["at"][found[at]], found[at]), reverse=True)
        return [self._match(found[at], float(similarities[at]), bool(is_copy[at]), nearest) for at in newest]

    def _match(self, at: int, similarity: float, is_copy: bool, nearest: dict[int, float]) -> Match:
        row = self.reports.rows[at]
        user, sender, opposite = int(row["user"]), self._likeness["sender"][0], -int(row["label"])
        # A strike on a known sender's mail is most likely a slip, unless it imitates stored mail and differs from it.
        is_contradicted = row["strike"] == STRIKE and (
            row["label"] == HAM or (nearest[HAM] < NEAR and self._stored_ham_from(row["sender"]) > 0)
        )
        is_contested = nearest[opposite] > similarity
        return Match(
            id=row["id"].decode(),
            spam=bool(row["label"] == SPAM),
            similarity=similarity,
            user=user,
            is_copy=is_copy,
            is_import=bool(row["is_import"]),
            same_sender=bool(sender and row["sender"] == sender),
            is_verified=bool(row["is_verified"]),
            links_elsewhere=bool(row["links_elsewhere"]),
            nearest_opposite=self._nearest_stored(self.reports.rows[at : at + 1])[opposite] if is_contested else 0.0,
            is_shared=not (row["is_private"] or self.is_set_aside(user)),
            can_act_alone=not (is_contradicted or at in self._record(user).flood),
        )

    def _nearest_stored(self, likeness: Rows) -> dict[int, float]:
        """The similarity of the nearest stored example of each label."""
        found, rows = self.stored.like(likeness), self.stored.rows
        users, labels = rows["user"][found.rows], rows["label"][found.rows]
        set_aside = [user for user in np.unique(users).tolist() if self.is_set_aside(user)]
        believed = ~np.isin(users, set_aside)
        return {label: float(found.similarities[believed & (labels == label)].max(initial=0)) for label in (HAM, SPAM)}

    def _stored_ham_from(self, sender: int) -> int:
        rows = self.stored.rows
        return int(np.count_nonzero((rows["sender"] == sender) & (rows["label"] == HAM)))


def followed_claims(example: Example, margin: float, plain: Plain | None) -> dict[Claim, int]:
    """With their strikes: each person's report, and a user's import unless the model takes it for granted."""
    strikes = {claim: standing.strike(example, claim, margin, plain) for claim in last_words(example.claims)}
    return {claim: strike for claim, strike in strikes.items() if claim.is_report or strike != OBVIOUS}


def _row(example: Example, claim: Claim, message: Message, content: Content, margin: float) -> Rows:
    row = np.zeros(1, PRECEDENT)
    describe(message, content, row, 0)
    row["id"], row["label"], row["margin"] = example.id, SPAM if claim.spam else HAM, margin
    row["user"], row["at"] = user_key(claim.user), claim.at
    return row


def within_limit(reports: Rows) -> Rows:
    """At most MOST_REPORTS. Those who have the most lose their oldest, so that no one pushes another's out."""
    reports = reports[reports["label"] != 0]
    if len(reports) <= MOST_REPORTS:
        return reports
    order = np.lexsort((-reports["at"], reports["user"]))
    age_rank = np.empty(len(reports), np.int64)  # 0 for each user's newest
    counts = np.unique(reports["user"], return_counts=True)[1].tolist()
    age_rank[order] = list(itertools.chain.from_iterable(map(range, counts)))
    return reports[np.sort(np.argsort(age_rank, kind="stable")[:MOST_REPORTS])]
