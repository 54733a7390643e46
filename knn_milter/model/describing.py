"""From examples and their claims to rows of precedents."""

from collections.abc import Mapping, Sequence

import numpy as np

from knn_milter.extract.likeness import describe, links_elsewhere
from knn_milter.mail.content import Content
from knn_milter.mail.message import Message
from knn_milter.model import standing
from knn_milter.model.example import ADMINISTRATOR, Claim, Example, last_words, user_key
from knn_milter.model.precedents import HAM, PRECEDENT, SPAM, WITHDRAWN, Rows
from knn_milter.model.standing import OBVIOUS, Plain
from knn_milter.signals.authentication import is_verified

MOST_REPORTS = 50_000


def followed_claims(example: Example, margin: float, plain: Plain | None) -> dict[Claim, int]:
    """With their strikes: each person's report, and a user's import unless the model takes it for granted."""
    strikes = {claim: standing.strike(example, claim, margin, plain) for claim in last_words(example.claims)}
    return {claim: strike for claim, strike in strikes.items() if claim.is_report or strike != OBVIOUS}


def stored_row(example: Example, message: Message, content: Content, margin: float) -> Rows:
    return _row(example.id, example.spam, example.teacher, message, content, margin)


def report_rows(
    example: Example, strikes: Mapping[Claim, int], message: Message, content: Content, margin: float,
    authserv_ids: Sequence[str],
) -> Rows:  # fmt: skip
    """A row for each of these claims on the example."""
    rows = np.zeros(len(strikes), PRECEDENT)
    for at, (claim, strike) in enumerate(strikes.items()):
        rows[at] = _row(example.id, claim.spam, claim.user, message, content, margin)[0]
        row, is_users_import = rows[at], claim.user != ADMINISTRATOR and not claim.is_report
        row["at"], row["strike"] = claim.at, strike
        row["is_overruled"] = example.is_overruled(claim)
        row["is_private"] = claim.spam != example.spam or is_users_import
        row["is_import"] = not claim.is_report
    rows["is_verified"] = is_verified(message, authserv_ids)
    rows["links_elsewhere"] = links_elsewhere(message, content)
    return rows


def _row(example_id: str, spam: bool, user: str, message: Message, content: Content, margin: float) -> Rows:
    rows = np.zeros(1, PRECEDENT)
    describe(message, content, rows, 0)
    row = rows[0]
    row["id"], row["label"], row["user"], row["margin"] = example_id, SPAM if spam else HAM, user_key(user), margin
    return rows


def within_limit(reports: Rows) -> Rows:
    """At most MOST_REPORTS. Those who have the most lose their oldest, so that no one pushes another's out."""
    reports = reports.compress(reports["label"] != WITHDRAWN)
    if len(reports) <= MOST_REPORTS:
        return reports
    by_user = np.lexsort((-reports["at"], reports["user"]))
    _, counts = np.unique(reports["user"], return_counts=True)
    newer_by_same_user = np.empty(len(reports), np.int64)
    newer_by_same_user[by_user] = np.concatenate([np.arange(count) for count in counts])
    kept = np.argsort(newer_by_same_user, kind="stable")[:MOST_REPORTS]
    return reports.take(np.sort(kept))
