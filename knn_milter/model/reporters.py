"""Those who teach the filter, as plain values."""

from typing import NamedTuple

STRIKE = 2  # points, for a claim that contradicts what is well established
MOST_STRIKES = 6 * STRIKE  # at which a user is set aside


class Reporter(NamedTuple):
    """What one person has taught that is still in the store."""

    user: str
    spam: int  # reports
    ham: int
    imports: int
    last_at: float
    last_id: str  # empty if that report was taken back
    last_spam: bool
