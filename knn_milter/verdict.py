"""A verdict: plain values only, so that it can cross from one thread or process to another."""

from typing import Literal, NamedTuple

REQUIRED = 5.0  # the score of a vote that equals theta

Label = Literal["spam", "unsure", "ham"]


class Verdict(NamedTuple):
    verdict: Label
    score: float  # REQUIRED or more exactly when the verdict is spam
    vote: float
    theta: float
    reason: str  # the step of `model/decision.py` that settled it; the policy adds its own
    rules: tuple[str, ...]
