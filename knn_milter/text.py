"""Values as people read them, in a terminal or on a page."""

import re
import time
from datetime import datetime

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_AGO = r"([0-9]{1,6}) ?(?=([smhdw]))(?:[smhdw]|(?:sec|second|min|minute|hour|day|week)s?)(?: ago)?"


def plain(text: object) -> str:
    """With control characters escaped, so that mail cannot drive a terminal or forge a line."""
    text = str(text)
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def when(moment: float | None) -> str:
    return "never" if moment is None else time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))


def parse_moment(text: str) -> float:
    """A local time, a while ago, or seconds since the epoch. A fault is a ValueError."""
    text = text.strip()
    if ago := re.fullmatch(_AGO, text.lower()):
        return time.time() - int(ago[1]) * _SECONDS[ago[2]]
    if re.fullmatch(r"[0-9]{9,11}(\.[0-9]*)?", text):
        return float(text)
    try:
        return datetime.fromisoformat(text).timestamp()
    except ValueError, OverflowError:
        raise ValueError(
            f"{text!r} is not a date such as 2027-01-31 or 2027-01-31T14:30, or an age such as 2h"
        ) from None


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())
