"""Who said what, and when: as an argument and in words."""

import argparse
from collections.abc import Iterable

from knn_milter.mail.addresses import user_name
from knn_milter.service.claims import ShownClaim
from knn_milter.text import when


def _user(text: str) -> str:
    if not user_name(text):  # an unset variable in a script must not speak for the administrator
        raise argparse.ArgumentTypeError("the address is empty")
    return user_name(text)


def add_user(parser: argparse.ArgumentParser, help: str) -> None:
    parser.add_argument("--user", type=_user, metavar="ADDRESS", help=help)


def who(user: str | None) -> str:
    return user or "the administrator"


def in_words(claims: Iterable[ShownClaim]) -> str:
    return "; ".join(map(_sentence, claims))


def _sentence(claim: ShownClaim) -> str:
    fate = " (overruled)" if claim.overruled else " (set aside)" if claim.set_aside else ""
    return f"{claim.label} {claim.kind} by {who(claim.user)} on {when(claim.time)}{fate}"
