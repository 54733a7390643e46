"""Whether the site's own DKIM, SPF and DMARC checks vouch for a From domain (RFC 8601)."""

import re
from collections.abc import Iterable, Iterator, Sequence

from knn_milter.mail.addresses import address
from knn_milter.mail.domains import ascii_host, site
from knn_milter.mail.headers import is_trusted
from knn_milter.mail.message import Message
from knn_milter.mail.signals import Signals

_TOKEN = re.compile(r'\\.|["();]|[^\\"();]+', re.DOTALL)
_PAIR = re.compile(r"(?<!\S)([a-z.]+)(?:/\d+)?=(\S*)")
_IDENTITIES = {"dmarc": ("header.from",), "dkim": ("header.d", "header.i"), "spf": ("smtp.mailfrom",)}


def signals_of(message: Message, authserv_ids: Sequence[str]) -> Signals:
    """Those that were looked up, with what the site's other checkers found."""
    return message.signals


def vouched_for(domain: str, headers: Iterable[bytes], authserv_ids: Sequence[str]) -> bool:
    """Whether a trusted Authentication-Results value passes an identity aligned with `domain`, and none fails DMARC."""
    vouched, domain = False, ascii_host(domain)
    for method, result, identity in _results(headers, authserv_ids):
        if method == "dmarc" and result == "fail":
            return False
        vouched |= result == "pass" and (identity == domain if method == "dmarc" else _aligned(identity, domain))
    return vouched


def _aligned(one: str, other: str) -> bool:
    """Whether they are the same, or one is under the other and both have the same owner."""
    parent, child = sorted((one, other), key=len)
    return parent == child or (child.endswith(f".{parent}") and site(parent.encode()) == site(child.encode()))


def _results(headers: Iterable[bytes], authserv_ids: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """The method, the result and the domain checked, for each check that a trusted server reports."""
    for header in headers:
        if not is_trusted(header, authserv_ids):
            continue
        for clause in _clauses(header.decode(errors="replace").lower())[1:]:
            pairs = _PAIR.findall("=".join(part.strip() for part in clause.split("=")))
            if pairs and pairs[0][0] in _IDENTITIES:
                method, result = pairs[0]
                named = [value for key in _IDENTITIES[method] for name, value in pairs if name == key]
                yield method, result, ascii_host(named[0].rpartition("@")[2]) if named else ""


def _clauses(value: str) -> list[str]:
    """Split at semicolons. Comments and quoted strings hold the sender's words, so they cannot start a result."""
    clauses: list[list[str]] = [[]]
    depth, quoted = 0, False
    for token in _TOKEN.findall(value):
        if token == '"' and not depth:
            quoted = not quoted
        elif quoted:
            clauses[-1].append(re.sub(r"[\s=]", "_", token))
        elif token == "(":
            depth += 1
        elif depth:
            depth -= token == ")"
            clauses[-1].append(" ")
        elif token == ";":
            clauses.append([])
        else:
            clauses[-1].append(token)
    return ["".join(clause) for clause in clauses]


def is_verified(message: Message, authserv_ids: Sequence[str]) -> bool:
    """Whether the message has one author, and the site's own checks vouch for that domain."""
    if not authserv_ids:
        return False
    fields = message.fields
    authors = [address(value) for name, _, value in fields if name == b"from"]
    if len(authors) != 1 or not authors[0]:
        return False
    domain = authors[0].rpartition(b"@")[2].decode(errors="replace")
    return vouched_for(domain, (value for name, _, value in fields if name == b"authentication-results"), authserv_ids)
