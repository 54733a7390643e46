"""Synthetic mail for these tests, and how to read what comes back."""

import email
import re

from tests.samples import samples
from tests.servers.client import Client

GTUBE = b"XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"
SPAM, HAM = samples(True, 20, seed=7), samples(False, 20, seed=7)


def note(
    head: bytes = b"Subject: Minutes\n", body: bytes = b"The minutes follow.", author=b"desk@example.org"
) -> bytes:
    fixed = b"To: user@example.com\nDate: Mon, 05 Jan 2026 09:00:00 +0000\nMessage-ID: <note@example.org>\n"
    return b"From: %b\n%b%b\n%b\n" % (author, fixed, head, body)


def values(raw: bytes, name: str) -> list[str]:
    """Every header of that name, unfolded."""
    return [" ".join(str(value).split()) for value in email.message_from_bytes(raw).get_all(name, [])]


def status(raw: bytes) -> str:
    (only,) = values(raw, "X-Spam-Status")
    return only


def score(text: str) -> float:
    return float(re.search(r"score=(\S+)", text)[1])


def ask(milter, raw: bytes, **envelope) -> str:
    """The status that the milter gives, with no mail server between."""
    with Client(milter.socket) as client:
        return " ".join(client.send(raw, **envelope).added["X-Spam-Status"].split())
