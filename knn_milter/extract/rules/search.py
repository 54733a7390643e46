"""Patterns, compiled to search a message.

The text is searched apart from the lines of headers, links and attachments. Tying its patterns to one part of a common
buffer would triple their cost.
"""

from collections.abc import Sequence
from typing import NamedTuple

from knn_milter.extract.rules.scanner import Patterns, Scanner, scanners
from knn_milter.extract.rules.sections import Buffers, is_for_text


class Search(NamedTuple):
    """For one thread at a time."""

    in_text: Scanner | None
    in_lines: Scanner | None

    def hits(self, buffers: Buffers) -> int:
        """A bit for the number of each pattern that matches."""
        found = 0

        def report(number: int, start: int, end: int, flags: int, context: None) -> None:
            nonlocal found
            found |= 1 << number

        if self.in_text:
            self.in_text.scan(buffers.text, report)
        if self.in_lines:
            self.in_lines.scan(buffers.lines, report)
        return found


def searches(groups: Sequence[Patterns]) -> list[Search]:
    """A search for each group. Raises ValueError with Hyperscan's cause for a refusal."""
    halves = [
        [(number, pattern) for number, pattern in group if is_for_text(pattern) == wants_text]
        for group in groups
        for wants_text in (True, False)
    ]
    compiled = iter(scanners([half for half in halves if half]) if any(halves) else ())
    found = [next(compiled) if half else None for half in halves]
    return [Search(*found[at : at + 2]) for at in range(0, len(found), 2)]
