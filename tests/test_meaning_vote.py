"""What the vote of the neighbours by meaning does to a margin."""

from hypothesis import given
from hypothesis import strategies as st

from knn_milter.model.rewording import MOST_FALL, MOST_RISE, shift

margins = st.floats(-3, 3)


def test_only_a_vote_for_ham_lowers_a_margin():
    assert shift(0.5, 0.1, 0.35) == 0
    assert shift(0.5, -0.1, 0.35) < 0 < shift(0.5, 0.8, 0.35)


@given(margins, margins, margins)
def test_it_is_bounded_and_a_higher_vote_never_gives_less(margin, one, other):
    low, high = (shift(margin, vote, 0.35) for vote in sorted((one, other)))
    assert -MOST_FALL <= low <= high <= MOST_RISE
