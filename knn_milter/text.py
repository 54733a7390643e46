"""Values as people read them, in a terminal or on a page."""

import time


def plain(text: object) -> str:
    """With control characters escaped, so that mail cannot drive a terminal or forge a line."""
    text = str(text)
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def when(moment: float | None) -> str:
    return "never" if moment is None else time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())
