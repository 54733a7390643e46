"""From evidence to one recipient's verdict, in steps. Nothing here has any state."""

from collections.abc import Iterator
from typing import NamedTuple

from knn_milter.extract.rules import GTUBE
from knn_milter.model.evidence import Evidence
from knn_milter.model.following import Match, followed
from knn_milter.model.rewording import MOST_FALL, Rewording, shift
from knn_milter.model.scale import at_least, at_most, to_margin, to_score, to_vote, with_points
from knn_milter.verdict import REQUIRED, Label, Verdict

_NEAR_MISS = 0.2  # this far below the threshold, a message is unsure
_OVERWHELMING = 0.2  # this far above it, even an unfamiliar one is spam
_UNKNOWN = 0.2  # mail that is like nothing learned can get this far, however low the threshold is
_PLAINLY_HAM = -0.5  # below this margin, even an unfamiliar one is ham
_UNTRAINED_THRESHOLD, _UNTRAINED_DOUBT = 1.0, 0.5
_NO_SCORE = -0.3  # the margin that scores 0, where mail starts at a site that has learned nothing
_LEAD = 0.05  # over the threshold, from a stretch or a rewording: they are weaker evidence than a whole text
_GTUBE_LEAD = 10.0
_NUDGES = ("meaning", "reworded", "rules", "fixed-score")  # they are the reason only if they turn the verdict


class Step(NamedTuple):
    """Where a message stands once one more kind of evidence has been heard."""

    cause: str  # a reason, as in `Verdict`
    margin: float
    threshold: float  # from here on it is spam
    doubt: float  # and from here on, unsure

    @property
    def is_spam(self) -> bool:
        return self.margin >= self.threshold

    def to(self, cause: str, margin: float) -> Step:
        return Step(cause, margin, self.threshold, self.doubt)


def decide(evidence: Evidence, user: str = "", theta: float | None = None) -> Verdict:
    """A recipient may have a theta, and reports of their own."""
    last, *later = steps(evidence, user, theta)
    reason = last.cause
    for step in later:
        if step.cause not in _NUDGES or step.is_spam != last.is_spam:
            reason = step.cause
        last = step
    _, margin, threshold, doubt = last
    label: Label = "spam" if margin >= threshold else "unsure" if margin >= doubt else "ham"
    return Verdict(label, to_score(margin, threshold), to_vote(margin), to_vote(threshold), reason, evidence.rules)


def steps(evidence: Evidence, user: str, theta: float | None) -> Iterator[Step]:
    """The last one is the verdict."""
    refined, fixed = sum(evidence.points.refined.values()), sum(evidence.points.fixed.values())
    if evidence.threshold is None:
        step = Step("untrained", _NO_SCORE + evidence.margin, _UNTRAINED_THRESHOLD, _UNTRAINED_DOUBT)
    else:
        threshold = to_margin(theta) if theta else evidence.threshold
        step = Step("vote", evidence.margin, threshold, threshold - _NEAR_MISS)
    yield step
    if meaning := evidence.meaning:
        yield (step := step.to("meaning", evidence.margin + shift(evidence.margin, meaning.vote, meaning.share)))
    reworded = reworded_report(evidence, user)
    if reworded and reworded.spam and step.margin < step.threshold + _LEAD:
        yield (step := step.to("reworded", step.threshold + _LEAD))
    elif reworded and not reworded.spam:
        yield (step := step.to("reworded", evidence.margin - MOST_FALL))
    enough = with_points(step.threshold, -refined, step.threshold)
    has_spam_stretch = evidence.worst_stretch >= enough
    if has_spam_stretch and step.margin < enough:
        yield (step := step.to("stretch", min(evidence.worst_stretch, enough + _LEAD)))
    if refined:
        yield (step := step.to("rules", with_points(step.margin, refined, step.threshold)))
    if evidence.threshold is None and step.is_spam != (refined >= REQUIRED):  # too few examples only rank mail
        towards = at_most if step.is_spam else at_least
        yield (step := step.to("untrained" if step.is_spam else "rules-alone", towards(step.margin, step.threshold)))
    is_only_a_guess = evidence.is_unfamiliar and not (has_spam_stretch or reworded) and refined < REQUIRED
    if is_only_a_guess and _PLAINLY_HAM < step.margin < max(step.threshold, _UNKNOWN) + _OVERWHELMING:
        yield (step := Step("unfamiliar", at_most(step.margin, step.threshold), step.threshold, _PLAINLY_HAM))
    if evidence.points.is_decisive and not step.is_spam:
        yield (step := step.to("decisive-rule", at_least(step.margin, step.threshold)))
    if report := followed_report(evidence, user):
        if report.spam and not step.is_spam:
            yield (step := step.to("near-copy", at_least(step.margin, step.threshold)))
        elif not report.spam and step.margin >= step.doubt:
            yield (step := step.to("near-copy", at_most(step.margin, step.doubt)))
    if fixed:
        yield (step := step.to("fixed-score", with_points(step.margin, fixed, step.threshold)))
    if GTUBE in evidence.rules:
        yield step.to("gtube", step.threshold + _GTUBE_LEAD)


def followed_report(evidence: Evidence, user: str) -> Match | None:
    if evidence.resemblance is None:
        return None
    report = followed(evidence.resemblance, user, None if evidence.threshold is None else evidence.prior)
    if report and not report.spam and evidence.points.is_decisive:
        is_forged_copy = report.is_verified and not evidence.resemblance.is_verified
        return None if is_forged_copy else report
    return report


def reworded_report(evidence: Evidence, user: str) -> Rewording | None:
    if evidence.meaning is None:
        return None
    matches = evidence.resemblance.matches if evidence.resemblance else []
    return evidence.meaning.followed(user, copied={match.id for match in matches if match.is_copy})
