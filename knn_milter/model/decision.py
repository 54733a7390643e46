"""From evidence to one recipient's verdict. Nothing here has any state."""

from typing import NamedTuple

from knn_milter.extract.rules import GTUBE
from knn_milter.model.evidence import Evidence
from knn_milter.model.following import Match, followed
from knn_milter.model.scale import at_least, at_most, from_score, to_margin, to_score, to_vote
from knn_milter.verdict import Label, Verdict

_NEAR_MISS = 0.2  # this far below the threshold, a message is unsure
_OVERWHELMING = 0.2  # this far above it, even an unfamiliar one is spam
_PLAINLY_HAM = -0.5  # below this margin, even an unfamiliar one is ham
_UNTRAINED_THRESHOLD, _UNTRAINED_DOUBT = 1.0, 0.5
_GTUBE_LEAD = 10.0


class _Leaning(NamedTuple):
    margin: float
    threshold: float  # from here on it is spam
    doubt: float  # and from here on, unsure
    reason: str


def decide(evidence: Evidence, user: str = "", theta: float | None = None) -> Verdict:
    """A recipient may have a theta, and reports of their own."""
    margin, threshold, doubt, reason = _by_the_model(evidence, theta)
    if report := followed_report(evidence, user):
        if report.spam and margin < threshold:
            margin, reason = at_least(margin, threshold), "near-copy"
        elif not report.spam and margin >= doubt:
            margin, reason = at_most(margin, doubt), "near-copy"
    if GTUBE in evidence.rules:
        margin, reason = threshold + _GTUBE_LEAD, "gtube"
    label: Label = "spam" if margin >= threshold else "unsure" if margin >= doubt else "ham"
    return Verdict(label, to_score(margin, threshold), to_vote(margin), to_vote(threshold), reason, evidence.rules)


def followed_report(evidence: Evidence, user: str) -> Match | None:
    if evidence.resemblance is None:
        return None
    return followed(evidence.resemblance, user, None if evidence.threshold is None else evidence.prior)


def _by_the_model(evidence: Evidence, theta: float | None) -> _Leaning:
    margin = evidence.margin
    if evidence.threshold is None:
        margin = from_score(sum(evidence.points.values()), _UNTRAINED_THRESHOLD)
        return _Leaning(margin, _UNTRAINED_THRESHOLD, _UNTRAINED_DOUBT, "untrained")
    threshold = to_margin(theta) if theta else evidence.threshold
    doubt, reason = threshold - _NEAR_MISS, "vote"
    if evidence.is_unfamiliar and _PLAINLY_HAM < margin < threshold + _OVERWHELMING:
        margin, doubt, reason = at_most(margin, threshold), _PLAINLY_HAM, "unfamiliar"
    if margin < threshold <= evidence.worst_stretch:
        margin, reason = evidence.worst_stretch, "stretch"
    return _Leaning(margin, threshold, doubt, reason)
