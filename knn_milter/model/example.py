"""A labelled message, who said what about it, and whose word stands.

The administrator's report outranks users' reports, which outrank imports. Users who disagree are counted.
"""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

ADMINISTRATOR = ""  # in the place of a user's address
SEVERAL = 3  # users who, if they agree, count as the site's word


class Claim(NamedTuple):
    user: str
    spam: bool
    at: float
    is_report: bool  # about this very message; otherwise it was imported with others

    @property
    def is_ruling(self) -> bool:
        return self.is_report and self.user == ADMINISTRATOR


Claims = tuple[Claim, ...]


class Example(NamedTuple):
    id: str
    change: int  # the number of its latest change in the store
    arrival: float
    claims: Claims  # as `ranked` orders them; earlier ones are kept, so that a flip can be undone
    added: int = 0  # the number of the change that stored it

    @property
    def spam(self) -> bool:
        return self.claims[-1].spam

    @property
    def learned(self) -> float:
        return max(claim.at for claim in self.claims)

    @property
    def is_reported(self) -> bool:
        return any(claim.is_report for claim in self.claims)

    @property
    def backers(self) -> list[str]:
        """The users on whose word the label rests. None if the administrator has given the same one."""
        if self.claims[-1].user == ADMINISTRATOR:
            return []
        agreeing = [claim.user for claim in last_words(self.claims) if claim.spam == self.spam]
        return [] if ADMINISTRATOR in agreeing else agreeing

    @property
    def rests_on_few(self) -> bool:
        return 0 < len(self.backers) < SEVERAL

    @property
    def teacher(self) -> str:
        """The user who answers for the label, unless it is the site's word."""
        return self.backers[0] if self.rests_on_few else ADMINISTRATOR

    def is_overruled(self, claim: Claim) -> bool:
        """Whether the administrator has since ruled against the claim."""
        deciding = self.claims[-1]
        return deciding.is_ruling and deciding.spam != claim.spam and deciding.at >= claim.at

    def before_its_flip(self) -> Example:
        """As others had labelled it, if a few users have turned that over."""
        earlier = self.without(self.backers) if self.rests_on_few and len(self.claims) > 1 else None
        return earlier or self

    def without(self, users: Iterable[str]) -> Example | None:
        """As it would be if these users had said nothing."""
        unheard = set(users)
        claims = ranked(claim for claim in self.claims if claim.user not in unheard)
        return self._replace(claims=claims) if claims else None


def label_of(spam: bool) -> str:
    return "spam" if spam else "ham"


def user_key(user: str) -> int:
    """How a model and the store's keys refer to a user. The administrator is 0."""
    if user == ADMINISTRATOR:
        return 0
    return int.from_bytes(hashlib.blake2b(user.encode(errors="surrogatepass"), digest_size=7).digest(), "big")


def last_words(claims: Iterable[Claim]) -> list[Claim]:
    """Each person's latest report, or else their latest import; oldest first."""
    by_worth = sorted(claims, key=lambda claim: (claim.is_report, claim.at))
    return sorted({claim.user: claim for claim in by_worth}.values(), key=lambda claim: claim.at)


def ranked(claims: Iterable[Claim]) -> Claims:
    """Oldest first, but with the one that decides the label last."""
    ordered = sorted(claims, key=lambda claim: claim.at)
    if len(ordered) > 1:
        deciding = _deciding(last_words(ordered))
        ordered.remove(deciding)
        ordered.append(deciding)
    return tuple(ordered)


def _deciding(words: list[Claim]) -> Claim:
    reports = [claim for claim in words if claim.is_report]
    if not reports:
        return words[-1]
    if rulings := [claim for claim in reports if claim.is_ruling]:
        return rulings[0]
    for_spam = [claim for claim in reports if claim.spam]
    for_ham = [claim for claim in reports if not claim.spam]
    if len(for_spam) == len(for_ham):
        return reports[-1]
    return max(for_spam, for_ham, key=len)[-1]


def with_claim(claims: Claims, new: Claim) -> Claims:
    """`new` takes the place of an earlier claim that says the same."""
    latest = max((claim.at for claim in claims), default=0)
    if new.at <= latest:  # the clock has been put back, and the order of claims must hold
        new = new._replace(at=latest + 1e-3)
    return ranked([*(claim for claim in claims if claim._replace(at=new.at) != new), new])
