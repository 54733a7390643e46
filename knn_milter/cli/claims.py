"""Who said what, and when: as an argument, in words and in JSON."""

import argparse
import time
from collections.abc import Collection
from typing import Any

from knn_milter.example import Example, last_words
from knn_milter.reporters import user_name


def _user(text: str) -> str:
    if not user_name(text):  # an unset variable in a script must not speak for the administrator
        raise argparse.ArgumentTypeError("the address is empty")
    return user_name(text)


def add_user(parser: argparse.ArgumentParser, help: str) -> None:
    parser.add_argument("--user", type=_user, metavar="ADDRESS", help=help)


def label(spam: bool) -> str:
    return "spam" if spam else "ham"


def who(user: str | None) -> str:
    return user or "the administrator"


def when(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))


def claim_fields(example: Example, set_aside: Collection[str]) -> list[dict[str, Any]]:
    """Each person's last word on the example. The administrator's `user` is null."""
    return [
        {
            "user": claim.user or None,
            "label": label(claim.spam),
            "time": claim.at,
            "kind": "report" if claim.is_report else "import",
            "set_aside": claim.user in set_aside,
            "overruled": example.is_overruled(claim),
        }
        for claim in last_words(example.claims)
    ]


def in_words(claims: list[dict[str, Any]]) -> str:
    """From `claim_fields`."""

    def sentence(claim: dict[str, Any]) -> str:
        fate = " (overruled)" if claim["overruled"] else " (set aside)" if claim["set_aside"] else ""
        return f"{claim['label']} {claim['kind']} by {who(claim['user'])} on {when(claim['time'])}{fate}"

    return "; ".join(map(sentence, claims))
