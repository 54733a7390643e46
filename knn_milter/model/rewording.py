"""How far what a message means may move its margin. That is bounded, so most mail need not be encoded at all."""

from collections.abc import Sequence
from typing import NamedTuple

from knn_milter.model.example import user_key
from knn_milter.native.arrays import Floats, Integers

MOST_RISE, MOST_FALL = 0.6, 0.2
ALIKE = 0.6  # the cosine from which a message may be a rewording of a report
_PLAINLY_NEARER = 0.05  # than to any reference of the other class
_FULL_LEAD = 0.2


class Rewording(NamedTuple):
    """A report that means much the same as the message."""

    id: str
    spam: bool
    similarity: float
    user: int
    is_shared: bool  # it acts for others than its user
    nearest_opposite: float  # of the references, to the message

    @property
    def pull(self) -> float:
        lead = self.similarity - max(ALIKE, self.nearest_opposite + _PLAINLY_NEARER)
        return min(max(lead / _FULL_LEAD, 0.0), 1.0) * (MOST_RISE if self.spam else -MOST_FALL)


class Meaning(NamedTuple):
    vote: float  # of the references, as a margin
    share: float  # that it has in the blend
    rewordings: Sequence[Rewording]
    rows: Integers  # of the nearest references
    similarities: Floats  # and their cosines

    def pulling(self, recipient: str) -> Rewording | None:
        """Only the nearest report pulls, so no number of reports can pull harder than one."""
        user = user_key(recipient) if recipient else None
        heard = [each for each in self.rewordings if each.is_shared or each.user == user]
        nearest = max(heard, key=lambda each: (each.similarity, each.user == user), default=None)
        return nearest if nearest and nearest.pull else None


def is_within_reach(margin: float, threshold: float) -> bool:
    return threshold - MOST_RISE <= margin < threshold + MOST_FALL


def shift(margin: float, vote: float, share: float, pull: float = 0.0) -> float:
    """What the vote, and a report's pull, add to the margin of the words."""
    return min(max(share * (min(max(vote, -1.2), 1.2) - margin) + pull, -MOST_FALL), MOST_RISE)
