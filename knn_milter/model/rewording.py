"""What a message's meaning may do to its margin. That is bounded, so most mail need not be encoded at all."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from knn_milter.model.example import user_key
from knn_milter.native.arrays import Floats, Integers

MOST_RISE, MOST_FALL = 0.6, 0.2  # by the references' vote
ALIKE = 0.6  # the cosine from which a message may be a rewording of a report
PLAINLY_NEARER = 0.15  # to the report than to any reference of the other class
_UNKNOWN_MAIL = -0.45  # from this margin on, a message can follow a report of spam however high theta is
_LIKE_HAM = -0.6  # below this vote, a report of spam shares only its topic with the message
_LARGEST_VOTE = 1.2
_CAUTION = 3  # a vote for ham counts so many times its share


class Rewording(NamedTuple):
    """A report that means much the same as the message."""

    id: str
    spam: bool
    similarity: float
    user: int
    is_shared: bool  # it acts for others than its user


class Meaning(NamedTuple):
    vote: float  # of the references, as a margin
    share: float  # that it has in the blend
    rewordings: Sequence[Rewording]
    rows: Integers  # of the nearest references
    similarities: Floats  # and their cosines

    def followed(self, recipient: str, copied: Collection[str]) -> Rewording | None:
        """The nearest report. Those of which the message is a near copy have checks of their own."""
        user = user_key(recipient) if recipient else None
        heard = [each for each in self.rewordings if each.is_shared or each.user == user]
        heard = [each for each in heard if not each.spam or self.vote >= _LIKE_HAM]
        nearest = max(heard, key=lambda each: (each.similarity, each.user == user), default=None)
        return None if nearest and nearest.id in copied else nearest


def is_rewording(similarity: float, grasp: float) -> bool:
    """The less the encoder grasps of a message, the nearer it must be."""
    return grasp > 0 and similarity > 1 - grasp * (1 - ALIKE)


def is_within_reach(margin: float, threshold: float, of_reports: bool = False) -> bool:
    is_high_enough = margin >= threshold - MOST_RISE or (of_reports and margin >= _UNKNOWN_MAIL)
    return is_high_enough and margin < threshold + MOST_FALL


def shift(margin: float, vote: float, share: float) -> float:
    """What the vote adds to the margin of the words. A faint vote for spam is no evidence of ham."""
    vote = min(max(vote, -_LARGEST_VOTE), _LARGEST_VOTE)
    if vote > margin:
        return min(share * (vote - margin), MOST_RISE)
    lead_for_ham = max(min(margin, 0.0) - vote, 0.0)
    return -min(_CAUTION * share * lead_for_ham, MOST_FALL)
