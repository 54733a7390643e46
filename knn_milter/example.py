"""A labelled message, and who said so."""

from typing import NamedTuple


class Claim(NamedTuple):
    user: str  # empty for the administrator
    spam: bool
    at: float
    is_report: bool  # about this very message, rather than one of many imported; near copies follow a report


class Example(NamedTuple):
    id: str
    change: int  # the number of its latest change in the store
    arrival: float
    claims: tuple[Claim, ...]  # oldest first; a user's latest of each label, so that a flip can be undone
    added: int = 0  # the number of the change that stored it

    @property
    def spam(self) -> bool:
        return self.claims[-1].spam

    @property
    def learned(self) -> float:
        return self.claims[-1].at

    @property
    def reports(self) -> list[Claim]:
        """Those that are their users' last word."""
        last = {claim.user: claim for claim in self.claims}
        return [claim for claim in self.claims if claim.is_report and last[claim.user] is claim]

    @property
    def is_reported(self) -> bool:
        return any(claim.is_report for claim in self.claims)
