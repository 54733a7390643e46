"""The headers that state a verdict. They are ASCII and hold nothing that the sender wrote."""

import functools
import math
import re

from knn_milter import __version__
from knn_milter.config.serving import Milter
from knn_milter.failure import Failure
from knn_milter.mail.fields import is_verdict_header
from knn_milter.policy import Ruling
from knn_milter.signals import results_header
from knn_milter.verdict import REQUIRED, Verdict

Headers = list[tuple[str, str]]

NAMES = frozenset((b"x-spam-status", b"x-spam-flag", b"x-spam", b"x-spam-level", b"x-spam-checker-version"))
_CHECKER = f"knn-milter {__version__}"
_WIDTH = 77
_MAX_STARS = 50
_MAX_TESTS = 100
_SPAM_FLAGS = (b"x-spam-flag", b"x-spam-status", b"x-spam")
_YES = re.compile(rb"\s*(?:yes|true)\b", re.IGNORECASE)


def is_replaced(name: bytes, shadow: bool) -> bool:
    """Whether an arriving header with this lower-case name makes way for ours."""
    return name.startswith(b"x-knn-") if shadow else is_verdict_header(name)


def says_spam(name: bytes, value: bytes) -> bool:
    return name in _SPAM_FLAGS and _YES.match(value) is not None


def results_name(shadow: bool) -> bytes:
    """In shadow mode, one that no later filter acts on."""
    return b"X-Knn-" + results_header.NAME if shadow else results_header.NAME


def shown(score: float) -> str:
    """To one decimal. A near miss is not rounded up to the required score."""
    return f"{(min(score, REQUIRED - 0.1) if score < REQUIRED else score):z.1f}"


def stated(outcome: Ruling | Failure, settings: Milter, was_flagged: bool) -> Verdict | Failure:
    """What the headers say. `was_flagged`: the filter before us called it spam."""
    own = outcome.verdict if isinstance(outcome, Ruling) else None
    if was_flagged and settings.keep_spam_flag and not settings.shadow and not (own and own.verdict == "spam"):
        own = own or Verdict("ham", 0.0, 0.0, 0.0, "", ())
        return own._replace(verdict="spam", score=REQUIRED, reason="earlier-filter")
    return outcome.verdict if isinstance(outcome, Ruling) else outcome


def for_outcome(outcome: Ruling | Failure, settings: Milter, was_flagged: bool) -> Headers:
    """The status comes first."""
    said = stated(outcome, settings, was_flagged)
    if isinstance(said, Failure):
        return for_failure(said.reason, settings.shadow)
    return for_verdict(said, settings.shadow)


def for_verdict(verdict: Verdict, shadow: bool) -> Headers:
    prefix, spam = _prefix(shadow), verdict.verdict == "spam"
    status = (
        f"{'Yes' if spam else 'No'}, score={shown(verdict.score)} required={REQUIRED} "
        f"vote={verdict.vote:.2f} theta={verdict.theta:.2f}\n {_tests(verdict.rules)}"
    )
    if verdict.verdict == "unsure":
        status += f"\n verdict=unsure reason={verdict.reason}"
    elif verdict.reason != "vote":
        status += f"\n reason={verdict.reason}"
    headers = [(f"{prefix}-Status", status)]
    if spam:
        headers += [(f"{prefix}-Flag", "YES"), ("X-Knn-Spam" if shadow else "X-Spam", "Yes")]
    stars = math.floor(max(0, min(verdict.score, _MAX_STARS)))
    return [*headers, (f"{prefix}-Level", "*" * stars), (f"{prefix}-Checker-Version", _CHECKER)]


def for_failure(reason: str, shadow: bool) -> Headers:
    status = f"No, score=0.0 required={REQUIRED} tests=none\n verdict=unscanned reason={reason}"
    return [(f"{_prefix(shadow)}-Status", status), (f"{_prefix(shadow)}-Checker-Version", _CHECKER)]


def for_lacked(lacked: str, shadow: bool) -> Headers:
    """Sendmail adds a missing Date or Message-ID after us, and the delivered copy must read as this message did."""
    return [(f"{_prefix(shadow)}-Lacked", lacked)] if lacked else []


def _prefix(shadow: bool) -> str:
    return "X-Knn" if shadow else "X-Spam"


@functools.lru_cache(1024)
def _tests(rules: tuple[str, ...]) -> str:
    lines = ["tests="]
    for rule in rules[:_MAX_TESTS] or ("none",):
        # Sieve rules commonly test whether the status contains "yes".
        name = re.sub("(?i)(y)(es)", r"\1_\2", rule)
        if len(lines[-1]) + len(name) >= _WIDTH and lines[-1] != "tests=":
            lines.append("")
        lines[-1] += f"{name},"
    return "\n ".join(lines)[:-1]
