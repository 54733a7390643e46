"""Whether a domain imitates one of the site's.

Short names are often words, and words are often one letter apart. So the shorter a name, the fewer changes count.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from knn_milter.mail.domains import readable, site
from knn_milter.signals.impersonation.spelling import latin, outline, without_digits

# The letters that a name must have for each kind of change to count.
_FOR_ADDED_WORD = 4  # also for a mistyped suffix
_FOR_SLIP = 5  # letters swapped, doubled or alike, and hyphens moved
_FOR_ANY_LETTER = 7
_FOR_ANY_SUFFIX = 8
_MISTYPED_SUFFIXES = {
    "com": ("co", "cm", "om", "cam", "com.co", "co.com", "com.de"),
    "co.uk": ("uk.com", "uk.co"),
    "net": ("ne",),
}
_BAIT = (
    "com|net|org|co|uk|us|inc|ltd|llc|gmbh|corp|group|hq|intl|global|official|office|e?mails?|webmail|it|hr|admin|"
    "support|helpdesk|help|service|secure|security|login|sso|portal|accounts?|billing|payments?|payroll|finance|team"
)
_WITH_BAIT = re.compile(rf"(?:(?:{_BAIT})-)*(.+?)(?:-(?:{_BAIT}))*")
_JOINED_BAIT = re.compile(rf"(?=(?:{_BAIT})$)")


class Domains(NamedTuple):
    own: frozenset[str] = frozenset()  # as listed, in ASCII
    sites: frozenset[str] = frozenset()  # the registered domains that hold those
    names: frozenset[str] = frozenset()  # each site less its suffix, in plain letters
    imitations: frozenset[str] = frozenset()  # whole domains, in plain letters
    outlines: frozenset[str] = frozenset()  # of the longer names
    slips: frozenset[str] = frozenset()  # mistyped names; a ? stands for any letter


def parents(host: str) -> Iterator[str]:
    """The host and each domain above it."""
    while host:
        yield host
        host = host.partition(".")[2]


def _site_of(host: str) -> str:
    return site(host.encode()).decode()


def _as_read(host: str) -> str:
    return latin(".".join(map(readable, host.split("."))))


def _with_one_unknown(name: str) -> Iterator[str]:
    """The first letter stays, since that is where honest words differ most and a reader looks first."""
    return (f"{name[:at]}?{name[at + 1 :]}" for at in range(1, len(name)) if name[at].isalpha())


def _slips(name: str) -> Iterator[str]:
    for at, letter in enumerate(name):
        start, rest = name[:at], name[at + 1 :]
        if letter.isalpha():  # numbers tell branches apart
            yield start + letter * 2 + rest
            yield start + rest[:1] + letter + rest[1:]
            if rest.startswith(letter) or (at and len(name) >= _FOR_ANY_LETTER):
                yield start + rest
        if len(name) >= _FOR_ANY_LETTER:
            yield f"{start}{letter}?{rest}"
    if len(name) >= _FOR_ANY_LETTER:
        yield from _with_one_unknown(name)


def index_domains(domains: Iterable[str]) -> Domains:
    own = frozenset(domains)
    sites = frozenset(map(_site_of, own))
    names, imitations, outlines, slips = set[str](), set[str](), set[str](), set[str]()
    for domain in map(_as_read, sites):
        name, _, suffix = domain.partition(".")
        letters = name.replace("-", "")
        names.add(name)
        imitations.add(domain)
        if len(letters) >= _FOR_ADDED_WORD:
            imitations.update(f"{name}.{mistyped}" for mistyped in _MISTYPED_SUFFIXES.get(suffix, ()))
        if len(letters) >= _FOR_SLIP:
            outlines.add(outline(letters))
            slips.update(set(_slips(letters)) - {letters})
    return Domains(own, sites, frozenset(names), frozenset(imitations), frozenset(outlines), frozenset(slips))


def is_within(host: str, domains: frozenset[str]) -> bool:
    return not domains.isdisjoint(parents(host))


def _holds_own_domain(host: str, registered: str, domains: Domains) -> bool:
    """As in example.com.elsewhere.test, example-com.elsewhere.test and exam.ple.com."""
    labels = _as_read(host).split(".")
    before = labels[: -1 - registered.count(".")]
    runs = [".".join(labels[start:end]) for start in range(len(before)) for end in range(start + 2, start + 4)]
    runs += [label.replace("-", ".") for label in before]
    runs.append(f"{''.join(labels[-3:-1])}.{labels[-1]}" if before else "")
    return not domains.imitations.isdisjoint(runs)


def _has_added_word(name: str, domains: Domains) -> bool:
    """As in example-billing and examplegroup."""
    found = _WITH_BAIT.fullmatch(name)
    if found and found[1] != name and len(found[1]) >= _FOR_ADDED_WORD and found[1] in domains.names:
        return True
    return any(name[: bait.start()] in domains.names for bait in _JOINED_BAIT.finditer(name, _FOR_ANY_LETTER))


def is_imitation(host: str, domains: Domains) -> bool:
    """`host` is in ASCII."""
    registered = _site_of(host)
    if registered in domains.sites:
        return False
    domain = _as_read(registered)
    name = domain.partition(".")[0]
    if not domains.imitations.isdisjoint((domain, without_digits(domain))):
        return True
    if _holds_own_domain(host, registered, domains):
        return True
    if name in domains.names:  # only the suffix differs, unless the letters are foreign
        return len(name) >= _FOR_ANY_SUFFIX or ("xn--" in registered and not _is_same_name(registered, domains))
    letters = name.replace("-", "")
    if outline(letters) in domains.outlines or _has_added_word(name, domains):
        return True
    return letters in domains.slips or not domains.slips.isdisjoint(_with_one_unknown(letters))


def _is_same_name(registered: str, domains: Domains) -> bool:
    return any(own.partition(".")[0] == registered.partition(".")[0] for own in domains.sites)
