"""The terms that an entry is found by. One inverted index serves every search, since it is the cheapest to write.

A term is a run of ASCII letters, digits and any other characters than ASCII, in either case. A key is a term that
stands for a field's whole value. It starts with a mark that no word has, so mail cannot forge one.
"""

import functools
import re

from knn_milter.config.entries import words
from knn_milter.mail.addresses import user_name
from knn_milter.mail.domains import ascii_host
from knn_milter.store.history.entries import MESSAGE_ID, Entry, Query

_SENDER, _RECIPIENT, _ID, _VERDICT, _ACTION = "§f", "§t", "§i", "§v", "§a"
_ID_DIGITS = 16
_MOST_LABELS = 6
_SHORTEST_PREFIX = 3
_MOST_WORDS = 12
_BETWEEN = re.compile(r"[\x00-/:-@\[-`{-\x7f]+")  # ASCII, but for letters and digits

Wanted = list[list[str]]  # of each list, one term must be there. One that ends in * is the start of a term.


def terms_of(entry: Entry) -> str:
    """With anything else between them."""
    envelope, text = entry.envelope, f"{entry.queue_id} {entry.subject} {entry.author}"
    terms = [
        text if text.isascii() else " ".join(words(text)),
        f"{_ID}{entry.id[:_ID_DIGITS]} {_VERDICT}{entry.verdict.verdict} {_ACTION}{entry.action}",
        _of_address(_SENDER, envelope.sender),
    ]
    if entry.author_address != envelope.sender:
        terms.append(_of_address(_SENDER, entry.author_address))
    for recipient in envelope.recipients:
        terms.append(_of_address(_RECIPIENT, recipient))
    return " ".join(terms)


@functools.lru_cache(4096)
def _of_address(role: str, address: str) -> str:
    local, at, domain = user_name(address).rpartition("@")
    if not at:
        local, domain = domain, ""
    spelt, keys = _of_domain(role, domain)
    return f"{address if address.isascii() else ' '.join(words(address))} {role}{_hex(local)}40{spelt} {keys}"


@functools.lru_cache(4096)
def _of_domain(role: str, domain: str) -> tuple[str, str]:
    """As it is spelt in a key, and the keys of it and of its parents."""
    labels = ascii_host(domain).split(".")
    parents = (".".join(labels[-count:]) for count in range(2, min(len(labels), _MOST_LABELS) + 1))
    return _hex(".".join(labels)), " ".join(role + _hex(parent) for parent in parents)


def _hex(text: str) -> str:
    return text.encode(errors="replace").hex()


def wanted_by(query: Query) -> Wanted:
    wanted = [*_named(query.sender, [_SENDER]), *_named(query.recipient, [_RECIPIENT])]
    pieces = query.text.split()
    for at, piece in enumerate(pieces, 1):
        if MESSAGE_ID.fullmatch(name := piece.removeprefix("id=")):
            wanted.append([_ID + name[:_ID_DIGITS]])
        elif "@" in piece.strip("@"):
            wanted += _named(piece, [_SENDER, _RECIPIENT])
        else:
            wanted += _words(piece, may_go_on=at == len(pieces))
    keys = [[mark + _letters(value)] for mark, value in ((_VERDICT, query.verdict), (_ACTION, query.action)) if value]
    if query.text.strip() and not wanted:  # punctuation alone finds nothing
        keys.append([_ID])
    return wanted[:_MOST_WORDS] + keys


def split(text: str) -> list[str]:
    """Into terms, as the index does."""
    return [term for term in _BETWEEN.sub(" ", text).encode(errors="replace").lower().decode().split(" ") if term]


def is_exact(terms: list[str]) -> bool:
    return not any(term.endswith("*") for term in terms)


def has_all(entry: Entry, wanted: Wanted) -> bool:
    """As the index would answer."""
    own = f" {' '.join(split(terms_of(entry)))} "
    return all(any(f" {term.lower()} ".replace("* ", "") in own for term in terms) for terms in wanted)


def _named(text: str, roles: list[str]) -> Wanted:
    """Also as people paste it: `Name <address>`, `mailto:address` or `@domain`."""
    name = user_name(text.rpartition("<")[2].strip(" \t>\"',;:").removeprefix("mailto:"))
    local, _, domain = name.rpartition("@")
    if not name:
        return []
    if local in ("", "*") and "." not in domain:  # the start of an address or of a domain
        start = domain if len(domain) >= _SHORTEST_PREFIX else f"{domain}@"
        return [[f"{role}{_hex(start)}*" for role in roles]]
    key = _hex(ascii_host(domain)) if local in ("", "*") else f"{_hex(local)}40{_hex(ascii_host(domain))}"
    return [[role + key for role in roles]]


def _words(text: str, may_go_on: bool) -> Wanted:
    found = words(text.replace("_", " "))
    if may_go_on and found and len(found[-1]) >= _SHORTEST_PREFIX:
        found[-1] += "*"
    return [[word] for word in found]


def _letters(text: str) -> str:
    return re.sub("[^a-z]", "", text)
