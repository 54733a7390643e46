"""Our own Authentication-Results header (RFC 8601): its text, and which arriving ones are forgeries of it."""

from collections.abc import Iterator, Sequence

from knn_milter.mail.fields import OWN_RESULTS_MARK
from knn_milter.mail.headers import is_trusted
from knn_milter.signals.authenticator import Findings
from knn_milter.signals.dkim.tags import is_dns_name
from knn_milter.signals.results import clauses

NAME = b"Authentication-Results"
_MARK = OWN_RESULTS_MARK.decode()
_WIDTH = 77
_START_BYTES = 4096  # in which an authserv-id is looked for


def header_value(authserv_id: str, findings: Findings, more: Sequence[str] = ()) -> str:
    """In ASCII, folded with LF, with no space in front. `more` holds further results, such as `iprev=pass`.

    Of what the sender wrote it holds only names that consist of letters, digits, dots, hyphens and underscores.
    """
    results = [*map(_folded, _results(findings)), *more]
    return ";\n\t".join([f"{authserv_id} {_MARK}", *results])


def _results(findings: Findings) -> Iterator[list[str]]:
    for outcome, domain, selector in findings.dkim:
        yield [
            f"dkim={outcome.result}",
            _comment(outcome.reason),
            _name("header.d", domain),
            _name("header.s", selector),
        ]
    if not findings.dkim:
        yield ["dkim=none"]
    if spf := findings.spf:
        yield [f"spf={spf.result}", _name("smtp.helo" if spf.is_helo else "smtp.mailfrom", spf.domain)]
    if arc := findings.arc:
        yield [f"arc={arc.result}", _comment(arc.reason)]
    for dmarc in findings.dmarc:
        if findings.spf or dmarc.result != "temperror":  # without the client, it cannot be told
            policy = _comment(dmarc.policy and f"p={dmarc.policy}")
            yield [f"dmarc={dmarc.result}", policy, _name("header.from", dmarc.domain)]


def _comment(text: str) -> str:
    return text and f"({text})"


def _name(key: str, name: str) -> str:
    return f"{key}={name}" if is_dns_name(name) else ""


def _folded(words: list[str]) -> str:
    lines = [words[0]]
    for word in filter(None, words[1:]):
        if len(lines[-1]) + len(word) + 1 < _WIDTH:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return "\n\t".join(lines)


def is_forged(value: bytes, authserv_id: str, authserv_ids: Sequence[str]) -> bool:
    """Whether an arriving Authentication-Results header bears our name, and so must be deleted.

    Where a trusted checker has the same name, its headers stay. They lack our mark.
    """
    own = authserv_id.lower()
    if own.encode() not in value.lower():
        return False
    first = clauses(value[:_START_BYTES])[0].text.split()
    if first and first[0].rstrip(".") != own:
        return False
    return not is_trusted(value.strip(), authserv_ids)
