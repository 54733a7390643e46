"""The results of checks, in the words of RFC 8601, and reading them from an Authentication-Results header."""

import re
from collections.abc import Awaitable, Callable, Iterator
from typing import NamedTuple

from knn_milter.mail.domains import ascii_host
from knn_milter.mail.signals import Signal

# The TXT records of a name: empty if it has none, and None if DNS failed or was too slow.
Txt = Callable[[str], Awaitable[list[bytes] | None]]

SPF_SIGNALS = {"pass": Signal.SPF_PASS, "fail": Signal.SPF_FAIL, "softfail": Signal.SPF_SOFTFAIL}

_TOKEN = re.compile(r'\\.|["();]|[^\\"();]+', re.DOTALL)
_PAIR = re.compile(r"(?<!\S)([a-z.-]+)(?:/\d+)?=(\S*)")
_IDENTITIES = {"dmarc": ("header.from",), "dkim": ("header.d", "header.i"), "spf": ("smtp.mailfrom",)}


class Outcome(NamedTuple):
    result: str  # such as pass, fail or temperror
    reason: str = ""  # in our own words, never the sender's


class Spf(NamedTuple):
    result: str
    domain: str  # that was checked, in ASCII and lower case: the envelope sender's, or for a bounce the HELO name
    is_helo: bool = False


class Stated(NamedTuple):
    """A result that another checker reports."""

    method: str  # dkim, dmarc or spf
    result: str
    domain: str  # empty if it names none
    remarks: str  # its comments and properties, in lower case


class Clause(NamedTuple):
    text: str
    comments: str


def stated_in(header: bytes) -> Iterator[Stated]:
    for clause in clauses(header)[1:]:
        pairs = _PAIR.findall("=".join(part.strip() for part in clause.text.split("=")))
        if pairs and pairs[0][0] in _IDENTITIES:
            method, result = pairs[0]
            named = [value for key in _IDENTITIES[method] for name, value in pairs if name == key]
            domain = ascii_host(named[0].rpartition("@")[2]) if named else ""
            yield Stated(method, result, domain, f"{clause.text} {clause.comments}")


def clauses(header: bytes) -> list[Clause]:
    """Split at semicolons. Comments and quoted strings hold the sender's words, so they cannot start a result."""
    found: list[Clause] = []
    text: list[str] = []
    comments: list[str] = []
    depth, quoted = 0, False
    for token in _TOKEN.findall(header.decode(errors="replace").lower()):
        if token == '"' and not depth:
            quoted = not quoted
        elif quoted:
            text.append(re.sub(r"[\s=]", "_", token))
        elif token == "(":
            depth += 1
        elif depth:
            depth -= token == ")"
            text.append(" ")
            comments.append(token)
        elif token == ";":
            found.append(Clause("".join(text), " ".join(comments)))
            text, comments = [], []
        else:
            text.append(token)
    return [*found, Clause("".join(text), " ".join(comments))]
