"""Which report, if any, a message follows for one recipient.

1. The recipient's own report comes first, then the administrator's, then other users'.
2. No report of an imitation takes the real thing along.
3. One user's report does not act on a message that is just as like stored mail of the other class. That takes several.
"""

from collections.abc import Sequence
from typing import NamedTuple

from knn_milter.model.example import ADMINISTRATOR, SEVERAL, user_key

_ABOUT_AS_NEAR = 0.15
_PLAINLY_NEARER = 0.04
_CLOSE, _CLOSE_FROM_SENDER = 0.7, 0.6
_ADMINISTRATOR = user_key(ADMINISTRATOR)


class Match(NamedTuple):
    """A report that resembles the message."""

    id: str
    spam: bool
    similarity: float
    user: int
    is_copy: bool  # otherwise it is only of the same kind
    is_import: bool  # that the model had wrong
    same_sender: bool  # by From, which anyone can forge
    is_verified: bool  # the reported message's From
    links_elsewhere: bool  # than to its sender's site
    nearest_opposite: float  # of the stored examples, to the reported message; 0 unless one is nearer the new one
    is_shared: bool  # it was not outvoted, and its user is not set aside
    can_act_alone: bool  # it is not one of a flood, and contradicts nothing that is well established


class Resemblance(NamedTuple):
    """How one message stands to the precedents."""

    matches: list[Match]  # the newest first
    nearest_ham: float  # similarity, among the stored examples
    nearest_spam: float
    is_from_good_sender: bool  # verified, and known from stored ham
    links_elsewhere: bool
    is_verified: bool = False

    def lead_of(self, report: Match) -> float:
        """How much more the message is like the report than like any stored example that says otherwise."""
        return report.similarity - (self.nearest_ham if report.spam else self.nearest_spam)


def followed(resemblance: Resemblance, recipient: str, prior: float | None) -> Match | None:
    """`prior` is None without a trained model."""
    if recipient and (own := _own(resemblance, user_key(recipient))):
        return own
    copies = [match for match in resemblance.matches if match.is_copy and not _is_imitation(match, resemblance)]
    shared = [match for match in copies if match.is_shared and _is_plausible(match, prior)]
    shared = [match for match in shared if not match.is_import or _is_uncontradicted(match, resemblance)]
    rulings = _nearest([match for match in shared if match.user == _ADMINISTRATOR])
    return (
        rulings[0] if rulings else _users_word(resemblance, [match for match in shared if match.user != _ADMINISTRATOR])
    )


def _is_imitation(report: Match, resemblance: Resemblance) -> bool:
    """Whether the reported message seems to have copied this one's kind, as a phish copies a real alert."""
    nearest_opposite = resemblance.nearest_ham if report.spam else resemblance.nearest_spam
    if nearest_opposite > max(report.similarity, report.nearest_opposite) + _PLAINLY_NEARER:
        return True
    if not report.spam:
        return False
    lacks_the_lure = report.links_elsewhere and not resemblance.links_elsewhere
    return lacks_the_lure or (resemblance.is_from_good_sender and not (report.same_sender and report.is_verified))


def _is_plausible(report: Match, prior: float | None) -> bool:
    """A reply quotes spam and phishing copies receipts, so the model must not speak strongly against the report."""
    if prior is None or (report.same_sender and report.similarity > _CLOSE_FROM_SENDER):
        return True
    agreement = prior if report.spam else -prior
    return agreement > (-0.5 if report.same_sender or report.similarity > _CLOSE else -0.1)


def _nearest(matches: Sequence[Match]) -> list[Match]:
    best = max((match.similarity for match in matches), default=0)
    return [match for match in matches if match.similarity >= best - _ABOUT_AS_NEAR]


def _own(resemblance: Resemblance, user: int) -> Match | None:
    # A rescue puts only its user at risk, so it needs no check.
    matches = [match for match in resemblance.matches if not (match.spam and _is_imitation(match, resemblance))]
    if own := _nearest([match for match in matches if match.user == user and match.is_copy]):
        return own[0]
    # Where users disagree about a sender's newsletter, the next issue goes each one's way.
    same_kind = [match for match in matches if match.same_sender]
    own = _nearest([match for match in same_kind if match.user == user])
    is_disputed = own and any(match.user != user and match.spam != own[0].spam for match in same_kind)
    return own[0] if is_disputed else None


def _users_word(resemblance: Resemblance, matches: Sequence[Match]) -> Match | None:
    words = list({match.user: match for match in reversed(_nearest(matches))}.values())  # each user's newest
    for_spam = [match for match in words if match.spam]
    for_ham = [match for match in words if not match.spam]
    if len(for_spam) == len(for_ham):
        return None
    majority = max(for_spam, for_ham, key=len)
    if len(majority) >= SEVERAL:
        return majority[0]
    for report in _nearest(matches):
        if report.spam == majority[0].spam and report.can_act_alone and _is_uncontradicted(report, resemblance):
            return report
    return None


def _is_uncontradicted(report: Match, resemblance: Resemblance) -> bool:
    return resemblance.lead_of(report) > _PLAINLY_NEARER and not (report.spam and resemblance.is_from_good_sender)
