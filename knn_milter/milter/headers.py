"""The headers that state a verdict. They are ASCII and hold nothing that the sender wrote."""

import functools
import math
import re

from knn_milter import __version__
from knn_milter.verdict import REQUIRED, Verdict

Headers = list[tuple[str, str]]

NAMES = frozenset((b"x-spam-status", b"x-spam-flag", b"x-spam", b"x-spam-level", b"x-spam-checker-version"))
_CHECKER = f"knn-milter {__version__}"
_WIDTH = 77
_MAX_STARS = 50
_MAX_TESTS = 100


def shown(score: float) -> str:
    """To one decimal. A near miss is not rounded up to the required score."""
    return f"{(min(score, REQUIRED - 0.1) if score < REQUIRED else score):z.1f}"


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


def for_earlier_filter(own: Verdict | None) -> Headers:
    """Spam, on the word of the filter before us. `own` is our verdict, if the scan gave one."""
    own = own or Verdict("ham", 0.0, 0.0, 0.0, "", ())
    return for_verdict(own._replace(verdict="spam", score=REQUIRED, reason="earlier-filter"), shadow=False)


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
