"""What it means to be taught one message: the claim that it makes, given those that are there already."""

import enum
from typing import NamedTuple

from knn_milter.mail.message import Message
from knn_milter.model.example import ADMINISTRATOR, Claim, Claims, last_words, ranked, with_claim


class Chosen(enum.Enum):
    """How deliberately a message was picked."""

    SWEPT = enum.auto()  # a program came across it
    FOUND = enum.auto()  # it lay in a folder or an mbox that a command names
    LISTED = enum.auto()  # an index names it
    NAMED = enum.auto()  # a command names it, or a user moved it


class Lesson(NamedTuple):
    message: Message
    spam: bool
    user: str = ADMINISTRATOR
    chosen: Chosen = Chosen.NAMED
    exported: Claims = ()  # the claims that it had in another store
    owners: tuple[str, ...] = ()  # whose mailbox it was in, as far as can be told. That is not whose word this is.


def claims_after(lesson: Lesson, claims: Claims, now: float, is_one_of_few: bool) -> Claims:
    """An example's claims once it has been taught the lesson. A new example has none before."""
    if lesson.exported:
        return _restored(claims, lesson.exported)
    words = last_words(claims) if claims else []
    new = Claim(lesson.user, lesson.spam, now, _is_report(lesson, words, is_one_of_few))
    if not claims:
        return (new,)
    return claims if _says_nothing_new(lesson, new, claims, words) else with_claim(claims, new)


def _is_report(lesson: Lesson, words: list[Claim], is_one_of_few: bool) -> bool:
    contradicted = [claim for claim in words if claim.is_report and claim.spam != lesson.spam]
    is_from_user = lesson.user != ADMINISTRATOR
    if lesson.chosen is Chosen.SWEPT:
        return False
    if lesson.chosen is Chosen.FOUND:
        return is_from_user and is_one_of_few and all(claim.user == lesson.user for claim in contradicted)
    return is_from_user or is_one_of_few or bool(contradicted)


def _says_nothing_new(lesson: Lesson, new: Claim, claims: Claims, words: list[Claim]) -> bool:
    own = next((claim for claim in words if claim.user == new.user), None)
    is_repeat = own is not None and own.spam == new.spam
    has_its_label = claims[-1].spam == new.spam
    if lesson.chosen is Chosen.NAMED:
        is_disputed = any(claim.spam != new.spam for claim in words)
        return is_repeat and not is_disputed and (claims[-1].is_report or not new.is_report)
    # Reading the same mail again must not overrule what has been reported since. And a folder holds reported mail
    # because its user put it there, so finding it is no second opinion.
    return is_repeat or (has_its_label and claims[-1].is_report and not new.is_report)


def _restored(claims: Claims, exported: Claims) -> Claims:
    """The export's label stands in a new store. In its own, only what is missing is added."""
    missing = [claim for claim in exported if claim not in claims]
    if not claims:
        return exported
    return ranked([*claims, *missing]) if missing else claims
