"""How a message stands to the reports, and to the stored mail that may speak against one."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from knn_milter.extract.likeness import Likenesses, describe, links_elsewhere
from knn_milter.mail.content import Content
from knn_milter.mail.message import Message
from knn_milter.model import standing
from knn_milter.model.example import ADMINISTRATOR, user_key
from knn_milter.model.following import Match, Resemblance
from knn_milter.model.precedents import HAM, NEAR, PRECEDENT, SPAM, WITHDRAWN, Found, Precedents, holds_all_parts
from knn_milter.model.reporters import MOST_STRIKES, STRIKE
from knn_milter.model.rewording import Rewording
from knn_milter.model.standing import OBVIOUS
from knn_milter.native.arrays import Flags
from knn_milter.signals.authentication import is_verified

_KNOWN_GOOD = 3  # stored ham from a sender
_MATCHES_A_USER = 4  # of a label: so many of the newest, and as many of the nearest, are enough to decide


class _Record(NamedTuple):
    """Of one user."""

    strikes: int = 0
    flood: frozenset[int] = frozenset()  # rows


class Reports:
    def __init__(self, reported: Precedents, stored: Precedents, authserv_ids: Sequence[str] = ()) -> None:
        self._reported, self._stored, self._authserv_ids = reported, stored, authserv_ids
        self._records = {user_key(ADMINISTRATOR): _Record()}  # worked out as they are needed

    def strikes(self) -> dict[int, int]:
        """By `user_key`, for each user who has any."""
        rows = self._reported.rows
        suspects = np.unique(rows["user"][rows["strike"] == STRIKE]).tolist()
        return {user: strikes for user in suspects if (strikes := self._record(user).strikes)}

    def resemblance(self, message: Message, content: Content) -> Resemblance | None:
        """None if no report is like the message."""
        if not len(self._reported.rows):
            return None
        likeness = np.empty(1, PRECEDENT)
        describe(message, content, likeness, 0)
        found = self._reported.like(likeness)
        if not len(found.rows):
            return None
        sender, nearest = int(likeness["sender"][0]), self._nearest_stored(likeness)
        is_copy = (found.similarities >= NEAR) & holds_all_parts(likeness, self._reported.rows, found.rows)
        matches = [
            self._match(int(found.rows[at]), float(found.similarities[at]), bool(is_copy[at]), sender, nearest)
            for at in self._telling(found, is_copy)
        ]
        verified, is_known_good = is_verified(message, self._authserv_ids), self._is_from_good_sender(message, content)
        leads_away = links_elsewhere(message, content)
        return Resemblance(matches, nearest[HAM], nearest[SPAM], is_known_good, leads_away, verified)

    def rewordings(self, example_id: bytes, similarity: float, message: Message, content: Content) -> list[Rewording]:
        """The reports on an example that means much the same as the message, unless it imitates the message's kind."""
        rows, found = self._reported.rows, []
        is_standing = (rows["label"] != WITHDRAWN) & ~rows["is_overruled"] & ~rows["is_import"]
        for at in np.flatnonzero((rows["id"] == example_id) & is_standing).tolist():
            row, user, spam = rows[at], int(rows[at]["user"]), bool(rows[at]["label"] == SPAM)
            lacks_the_lure = row["links_elsewhere"] and not links_elsewhere(message, content)
            if spam and (lacks_the_lure or self._is_from_good_sender(message, content)):
                continue
            is_doubted = row["strike"] == STRIKE or self._is_set_aside(user) or at in self._record(user).flood
            found.append(Rewording(example_id.decode(), spam, similarity, user, not (row["is_private"] or is_doubted)))
        return found

    def _is_from_good_sender(self, message: Message, content: Content) -> bool:
        if not is_verified(message, self._authserv_ids):
            return False
        likeness = np.empty(1, PRECEDENT)
        describe(message, content, likeness, 0)
        return self._stored_ham_from(int(likeness["sender"][0])) >= _KNOWN_GOOD

    def _telling(self, found: Found, is_copy: Flags) -> list[int]:
        """The places in `found` that can bear on a verdict, the newest first."""
        rows = self._reported.rows[["user", "label", "at", "is_overruled"]][found.rows]
        voices = list(zip(rows["user"].tolist(), rows["label"].tolist(), strict=True))
        newest_first = np.lexsort((-found.rows, -rows["at"]))
        chosen = set()
        for worth in (rows["at"], found.similarities):
            best_first = np.lexsort((-found.rows, -worth, ~is_copy))
            taken: Counter[tuple[int, int]] = Counter()
            for at in best_first[~rows["is_overruled"][best_first]].tolist():
                taken[voices[at]] += 1
                if taken[voices[at]] <= _MATCHES_A_USER:
                    chosen.add(at)
        return [at for at in newest_first.tolist() if at in chosen]

    def _match(self, at: int, similarity: float, is_copy: bool, sender: int, nearest: dict[int, float]) -> Match:
        row = self._reported.rows[at]
        user, opposite = int(row["user"]), HAM if row["label"] == SPAM else SPAM
        # A strike on a known sender's mail is most likely a slip, unless it imitates stored mail and differs from it.
        is_slip = row["strike"] == STRIKE and (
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
            nearest_opposite=self._nearest_stored(self._reported.rows[at : at + 1])[opposite] if is_contested else 0.0,
            is_shared=not (row["is_private"] or self._is_set_aside(user)),
            can_act_alone=not (is_slip or at in self._record(user).flood),
        )

    def _record(self, user: int) -> _Record:
        if user not in self._records:
            rows = self._reported.rows
            theirs = np.flatnonzero((rows["user"] == user) & (rows["label"] != WITHDRAWN) & (rows["strike"] != OBVIOUS))
            theirs = theirs[np.argsort(rows["at"][theirs], kind="stable")]
            is_flood = standing.in_flood(rows["at"][theirs], rows["label"][theirs] == SPAM)
            strikes = standing.tally(rows["strike"][theirs].tolist())
            self._records[user] = _Record(strikes, frozenset(theirs[is_flood].tolist()))
        return self._records[user]

    def _is_set_aside(self, user: int) -> bool:
        return self._record(user).strikes >= MOST_STRIKES

    def _nearest_stored(self, likeness: Likenesses) -> dict[int, float]:
        """The similarity of the nearest stored example of each label."""
        found, rows = self._stored.like(likeness), self._stored.rows
        users, labels = rows["user"][found.rows], rows["label"][found.rows]
        believed = np.ones(len(users), np.bool_)
        for user in filter(self._is_set_aside, set(users.tolist())):
            believed &= users != user
        return {label: float(found.similarities[believed & (labels == label)].max(initial=0)) for label in (HAM, SPAM)}

    def _stored_ham_from(self, sender: int) -> int:
        rows = self._stored.rows
        return int(np.count_nonzero((rows["sender"] == sender) & (rows["label"] == HAM)))
