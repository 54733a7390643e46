"""What the vote of the neighbours by meaning does to a margin."""

from hypothesis import given
from hypothesis import strategies as st

from knn_milter.model.rewording import MOST_FALL, MOST_RISE, Meaning, Rewording, shift

margins = st.floats(-3, 3)


def test_only_a_vote_for_ham_lowers_a_margin():
    assert shift(0.5, 0.1, 0.35) == 0
    assert shift(0.5, -0.1, 0.35) < 0 < shift(0.5, 0.8, 0.35)


@given(margins, margins, margins)
def test_it_is_bounded_and_a_higher_vote_never_gives_less(margin, one, other):
    low, high = (shift(margin, vote, 0.35) for vote in sorted((one, other)))
    assert -MOST_FALL <= low <= high <= MOST_RISE


def test_a_rewording_does_not_follow_reported_spam_against_a_plain_vote_for_ham():
    report = Rewording("id", spam=True, similarity=0.9, user=1, is_shared=True)
    doubtful, plain_ham = (Meaning(vote, 0.35, [report], rows=[], similarities=[]) for vote in (-0.3, -0.9))
    assert doubtful.followed("", copied=()) == report
    assert plain_ham.followed("", copied=()) is None
