"""The reports that stand, the newest first."""

import heapq
from typing import NamedTuple

from knn_milter.model.example import Claim, Example, last_words
from knn_milter.store import Store


class Report(NamedTuple):
    example: Example
    claim: Claim


class Reported:
    """It reads all examples once for each generation, and from then on only those that change."""

    def __init__(self) -> None:
        self._generation, self._change = -1, 0
        self._reports: dict[str, list[Report]] = {}

    def newest(self, store: Store, user: str | None, most: int) -> list[Report]:
        """Everyone's, if `user` is None."""
        self._refresh(store)
        reports = (report for some in self._reports.values() for report in some)
        theirs = (report for report in reports if user in (None, report.claim.user))
        return heapq.nlargest(most, theirs, key=lambda report: (report.claim.at, report.example.id))

    def _refresh(self, store: Store) -> None:
        head = store.head()
        if head.generation != self._generation:  # the list of changes may have been cut
            self._generation, (self._change, changed), self._reports = head.generation, store.snapshot(), {}
        else:
            ids, self._change = store.ids_changed_since(self._change), head.change
            changed = store.examples(ids)
            for name in ids:
                self._reports.pop(name, None)
        for example in changed:
            if example.is_reported:
                claims = last_words(example.claims)
                self._reports[example.id] = [Report(example, claim) for claim in claims if claim.is_report]
