"""DMARC (RFC 7489, with the np and t tags of its successor): what a From domain says of mail that it did not send."""

import functools
import random
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import NamedTuple

from knn_milter.mail.addresses import addresses
from knn_milter.mail.domains import ascii_host, site
from knn_milter.signals.dkim.tags import WHITE_SPACE, is_dns_name
from knn_milter.signals.results import Txt

# Whether a domain exists, or None if DNS failed.
Exists = Callable[[str], Awaitable[bool | None]]

MOST_AUTHORS = 3  # From domains
_FROM_BYTES = 16 << 10  # of all From fields together
_VERSION = re.compile(rb"\s*v\s*=\s*DMARC1\s*(?:;|\Z)", re.IGNORECASE)
_LONGEST_RECORD = 4096
_MILDER = {"reject": "quarantine", "quarantine": "none", "none": "none"}
_PERCENT = re.compile("[0-9]{1,3}")


class Authors(NamedTuple):
    domains: list[str]  # of the From addresses, each once
    is_one: bool  # there is one From field, with one address
    is_excessive: bool  # there may be more than were read


class Proof(NamedTuple):
    """A domain that DKIM or SPF speaks of."""

    domain: str
    is_dkim: bool
    is_sure: bool  # it passed. Otherwise it might have, had we been able to tell.


class DmarcResult(NamedTuple):
    result: str  # pass, fail, none, temperror or permerror
    domain: str
    is_proved: bool | None  # whether DKIM or SPF vouches for the domain, with a record or without; None if in doubt
    policy: str = ""  # as published
    is_refused: bool = False  # it fails, and the owner asks to quarantine or reject it


class _Record(NamedTuple):
    policy: str
    for_subdomains: str
    for_absent_subdomains: str
    is_dkim_strict: bool
    is_spf_strict: bool
    percent: int  # of failing mail that gets the policy. The rest gets the next milder one.


def authors_in(from_values: Sequence[bytes]) -> Authors:
    if sum(map(len, from_values)) > _FROM_BYTES:
        return Authors([], is_one=False, is_excessive=True)
    fields = [addresses(value.replace(b"\r", b"").replace(b"\n", b"").strip()) for value in from_values]
    hosts = [each.rpartition(b"@")[2] for field in fields for each in field]
    distinct = list(dict.fromkeys(hosts))
    domains = [ascii_host(host.decode(errors="replace")) for host in distinct[:MOST_AUTHORS]]
    return Authors(list(filter(None, domains)), len(fields) == len(hosts) == 1, len(distinct) > MOST_AUTHORS)


def organisation(domain: str) -> str:
    return site(domain.encode()).decode()


def is_aligned(one: str, other: str) -> bool:
    """In the relaxed sense: they have the same owner."""
    return one == other or organisation(one) == organisation(other)


def record_names(domain: str) -> list[str]:
    """Where its record may be, in the order of precedence."""
    return [name for name in dict.fromkeys([f"_dmarc.{domain}", f"_dmarc.{organisation(domain)}"]) if is_dns_name(name)]


async def evaluate(domain: str, proofs: Iterable[Proof], txt: Txt, exists: Exists | None) -> DmarcResult:
    aligned = [proof for proof in proofs if is_aligned(proof.domain, domain)]
    for name in record_names(domain):
        texts = await txt(name)
        if texts is None:
            return DmarcResult("temperror", domain, _is_proved(aligned) or None)
        if texts := [text for text in texts if _VERSION.match(text)]:
            if len(texts) > 1 or (record := _record(texts[0][:_LONGEST_RECORD])) is None:
                return DmarcResult("permerror", domain, _is_proved(aligned))
            return await _apply(record, name == f"_dmarc.{domain}", domain, aligned, exists)
    return DmarcResult("none", domain, _is_proved(aligned))


def _is_proved(aligned: list[Proof]) -> bool | None:
    if any(proof.is_sure for proof in aligned):
        return True
    return None if aligned else False


async def _apply(
    record: _Record, is_own: bool, domain: str, aligned: list[Proof], exists: Exists | None
) -> DmarcResult:
    def counts(proof: Proof) -> bool:
        return proof.domain == domain or not (record.is_dkim_strict if proof.is_dkim else record.is_spf_strict)

    is_proved = _is_proved(list(filter(counts, aligned)))
    policy = record.policy if is_own else record.for_subdomains
    if is_proved is not False:
        return DmarcResult("pass" if is_proved else "temperror", domain, is_proved, policy)
    if not is_own and record.for_absent_subdomains != policy:
        is_absent = not is_dns_name(domain) or (exists is not None and await exists(domain) is False)
        policy = record.for_absent_subdomains if is_absent else policy
    applied = policy if random.randrange(100) < record.percent else _MILDER[policy]
    return DmarcResult("fail", domain, False, policy, applied != "none")


@functools.lru_cache(1024)
def _record(text: bytes) -> _Record | None:
    """A tag that makes no sense is passed over, but for the policy itself."""
    items = text.translate(None, WHITE_SPACE).decode(errors="replace").lower().split(";")
    tags = {name: value for name, _, value in (item.partition("=") for item in reversed(items))}
    policy = tags.get("p", "")
    for_subdomains = tags.get("sp", policy)
    if policy not in _MILDER or for_subdomains not in _MILDER:
        if "rua" not in tags:
            return None
        policy = for_subdomains = tags["np"] = "none"  # section 6.6.3
    for_absent = tags["np"] if tags.get("np") in _MILDER else for_subdomains
    percent = int(tags["pct"]) if _PERCENT.fullmatch(tags.get("pct", "")) else 100
    if tags.get("t") == "y":
        percent = 0
    return _Record(policy, for_subdomains, for_absent, tags.get("adkim") == "s", tags.get("aspf") == "s", percent)
