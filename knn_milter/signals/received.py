"""Received headers, in the forms of Postfix, Sendmail, Exim, qmail and Exchange."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from knn_milter.mail.fields import VALUE
from knn_milter.signals.lookups import Address, parse_address

MOST_HOPS = 10

_START_BYTES = 2000  # that are read of each
_FIELD = re.compile(rb"\nreceived" + VALUE, re.IGNORECASE)
_IP = r"(?:ipv6:)?(?P<ip>[0-9a-f.:]++)"
# A client chooses its HELO, which may look like an address. So each form is matched from the start, place by place.
_FORMS = [
    re.compile(form)
    for form in (
        rf"from (?P<helo>\S++) \((?:[^\s=]++ )?\[{_IP}\](?::\d++)?(?: helo=(?P<stated>[^\s)]++))?[ )]",
        rf"from \[{_IP}\](?::\d++)? (?:by |\((?:port=\d++ ?)?(?:helo=(?P<stated>[^\s)]++)|ident=|\)))",
        rf"from (?P<helo>\S++) (?:\(helo (?P<stated>[^\s)]++)\) )?\({_IP}\) by ",
    )
]
_BY = re.compile(r" by ([^\s;()]++)")
# Fetched from a mailbox, or submitted by a user who logged in (RFC 3848).
_NO_SMTP_PEER = re.compile(r" with (?:pop|imap|http|(?:e|utf8)?[sl]mtps?a\b)|\(authenticated[ )]|\(fetchmail")


class Hop(NamedTuple):
    client: Address | None = None  # None if the header names no mail server that handed the message on
    helo: str = ""
    by: str = ""


def hops(head: bytes) -> Iterator[Hop]:
    """The newest first."""
    for field in itertools.islice(_FIELD.finditer(head), MOST_HOPS):
        yield _hop(" ".join(field[1][:_START_BYTES].decode("latin-1").lower().split()))


def _hop(text: str) -> Hop:
    found = next(filter(None, (form.match(text) for form in _FORMS)), None)
    # The addresses come last, and the client chooses them: "a with pop"@example.org is one.
    if not found or _NO_SMTP_PEER.search(text[found.end("ip") :].partition("<")[0]):
        return Hop()
    by = _BY.search(text, found.end("ip"))
    helo = found["stated"] or found.groupdict().get("helo") or ""
    return Hop(parse_address(found["ip"]), helo, by[1] if by else "")
