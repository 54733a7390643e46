"""Which folders were read and which were left out, in a few lines however many there are."""

import os
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from knn_milter.mail.sources import names

_MOST_PATHS = 12
_MOST_NAMES = 40


@dataclass
class Coverage:
    """Paths, as the user would write them."""

    spam: set[str] = field(default_factory=set)
    ham: set[str] = field(default_factory=set)
    left_out: set[str] = field(default_factory=set)

    def lines(self) -> list[str]:
        lines = []
        if self.spam:
            lines.append(f"Read as spam {listed(self.spam)}")
        if self.ham:
            lines.append(f"Read as ham {listed(self.ham)}")
        if unread := self.left_out - self.spam - self.ham:
            lines.append(f"Left out {listed(unread)}; name one alone to read it")
        return lines


def listed(paths: Collection[str]) -> str:
    """A few folders by their paths; many by their names, the commonest first."""
    count = f"{len(paths):,} folder{'' if len(paths) == 1 else 's'}"
    if len(paths) <= _MOST_PATHS:
        return f"{count}: {', '.join(_printable(names.decoded(path)) for path in sorted(paths))}"
    by_name = Counter(_name(path) for path in sorted(paths))
    shown = [_printable(name) + (f" ({n:,})" if n > 1 else "") for name, n in by_name.most_common(_MOST_NAMES)]
    if len(by_name) > _MOST_NAMES:
        shown.append(f"and {len(by_name) - _MOST_NAMES:,} other names")
    return f"{count}: {', '.join(shown)}"


def _name(path: str) -> str:
    parent, name = os.path.split(path.rstrip("/"))
    return names.decoded(os.path.basename(parent) if name in ("cur", "new") else name)


def _printable(text: str) -> str:
    """Users name their own folders."""
    return text if text.isprintable() else ascii(text)
