"""SPF (RFC 7208), by pyspf.

pyspf expects look-ups that block. Here one whose answer has not come breaks the run off, and the run is repeated once
it has. Meanwhile the look-ups that the records name further on are under way too.
"""

import asyncio
import functools
import ipaddress
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import spf as pyspf

from knn_milter.mail.domains import ascii_host
from knn_milter.signals.lookups import Address, Lookups, packed
from knn_milter.signals.resolver import Answer, Kind, Question
from knn_milter.signals.results import Spf

MOST_QUESTIONS = 50  # the RFC allows ten terms that ask DNS, but each `mx` may name ten hosts
MOST_GUESSES = 15  # questions that are asked before they are known to be needed
LONGEST_RECORD, LONGEST_TERM = 8192, 512
CPU_SECONDS = 0.03  # for all runs. An honest record takes a hundredth of that.

_MOST_HOSTS = 10  # of an MX or PTR answer
_REMEMBERED_RECORDS, _LONGEST_REMEMBERED = 256, 2048

_Term = tuple[str, str, str, int, str]  # as written, the mechanism, its argument, the prefix length, the result


async def check_spf(lookups: Lookups, client: Address, helo: str, sender: str) -> Spf:
    """A bounce, whose sender is empty, is checked by its HELO name."""
    local, at_sign, domain = sender.rpartition("@")
    domain = ascii_host((domain if at_sign else "") if sender else helo)
    if "." not in domain or domain.startswith("["):
        return Spf("none", domain, not sender)
    await lookups.txt(domain)
    query = _Query(lookups, client, local or "postmaster", domain, helo)
    while isinstance(result := query.run(), asyncio.Future):
        await result
    return Spf(result, domain, not sender)


class _Waiting(BaseException):
    """Not an Exception, so that pyspf cannot catch it."""

    def __init__(self, answer: asyncio.Future[Answer]) -> None:
        self.answer = answer


class _Query(pyspf.query):  # type: ignore[misc]
    """Apart from `run`, its public methods replace those of pyspf."""

    void_lookups: int

    def __init__(self, lookups: Lookups, client: Address, local: str, domain: str, helo: str) -> None:
        super().__init__(str(client), f"{local}@{domain}", helo)
        self.l, self.o, self.d = local, domain, domain  # pyspf would split at an @ inside quotes
        self._lookups, self._client = lookups, client
        self._address_kind = Kind[self.A]
        self._asked: set[Question] = set()
        self._likely: dict[Question, None] = {}  # in the order of their need
        self._hosts: set[str] = set()
        # Work that later runs need not repeat.
        self._shortened: dict[str, str] = {}
        self._plain_terms: dict[str, dict[str, _Term]] = {}  # by the domain whose record holds them
        self._guesses, self._cpu_left = 0, CPU_SECONDS

    def run(self) -> str | asyncio.Future[Answer]:
        """The result, or what to wait for before the next run."""
        self._cpu_limit = time.thread_time() + self._cpu_left
        try:
            return str(self.check()[0])
        except _Waiting as waiting:
            self._guess()
            self._cpu_left = self._cpu_limit - time.thread_time()
            return waiting.answer
        except LookupError, ValueError, NameError, TypeError, OSError:  # how pyspf fails on some malformed macros
            return "permerror"

    def _guess(self) -> None:
        for question in self._likely:
            if question not in self._asked and self._guesses < MOST_GUESSES:
                self._guesses += 1
                self._asked.add(question)
                self._lookups.ask(*question)

    def _mind_cpu(self) -> None:
        if time.thread_time() > self._cpu_limit:
            raise pyspf.TempError("it takes too long")

    def dns(self, name: str, qtype: str, cnames: None = None, ignore_void: bool = False) -> list[Any]:
        self._mind_cpu()
        name, kind = name.lower().removesuffix("."), Kind[qtype]
        if (name, kind) not in self._asked and len(self._asked) >= MOST_QUESTIONS:
            raise pyspf.TempError("too many look-ups")
        self._asked.add((name, kind))
        future = self._lookups.ask(name, kind)
        if not future.done():
            raise _Waiting(future)
        if (answer := future.result()) is None:
            raise pyspf.TempError("no answer")
        # The limit is on terms that find nothing. An MX host without an IPv6 address is no such term.
        if not (answer or ignore_void or name in self._hosts):
            self.void_lookups += 1
            if self.void_lookups > pyspf.MAX_VOID_LOOKUPS:
                raise pyspf.PermError("too many look-ups find nothing")
        if kind is Kind.TXT:
            return [(record,) for record in answer]
        texts = [record.decode() for record in answer]
        if kind in (Kind.MX, Kind.PTR):
            self._hosts.update(texts[:_MOST_HOSTS])
            self._likely |= {(host, self._address_kind): None for host in texts[:_MOST_HOSTS]}
        return [(0, host) for host in texts] if kind is Kind.MX else texts

    def dns_spf(self, domain: str) -> str | None:
        record: str | None = super().dns_spf(domain)
        if record is None:
            return None
        if record not in self._shortened:
            self._shortened[record] = _without_other_networks(record, self._client)
        return self._shortened[record]

    def validate_mechanism(self, mech: str) -> _Term:
        if mech in self._plain_terms.setdefault(self.d, {}):
            return self._plain_terms[self.d][mech]
        term: _Term = super().validate_mechanism(mech)
        if "%" in mech:  # a name that a macro makes tells of this message, so it is asked only if it is needed
            return term
        self._plain_terms[self.d][mech] = term
        _, mechanism, name, _, _ = term
        if kind := {"include": Kind.TXT, "mx": Kind.MX, "a": self._address_kind}.get(mechanism):
            self._likely[name.lower(), kind] = None
        return term

    def expand(self, s: str, stripdot: bool = True) -> str:
        self._mind_cpu()
        return str(super().expand(s, stripdot))

    def cidrmatch(self, ipaddrs: Sequence[str], n: int) -> bool:
        spare = self._client.max_prefixlen - n
        return any(_number(text) >> spare == int(self._client) >> spare for text in ipaddrs)

    def get_explanation(self, spec: str) -> None:
        """It is for the text of a refusal, which we never quote."""


class _Network(NamedTuple):
    mechanism: str  # ip4 or ip6
    spare_bits: int
    prefix: int


def _without_other_networks(record: str, client: Address) -> str:
    """Most terms are networks that do not hold the client. They change nothing, and pyspf is slow to read them."""
    mechanism, number = f"ip{client.version}", int(client)
    terms = _remembered_terms(record) if len(record) <= _LONGEST_REMEMBERED else _terms(record)
    return " ".join(
        [
            text
            for text, net in terms
            if not net or (net.mechanism == mechanism and number >> net.spare_bits == net.prefix)
        ]
    )


def _terms(record: str) -> list[tuple[str, _Network | None]]:
    texts = record.split(" ")
    if len(record) > LONGEST_RECORD or max(map(len, texts)) > LONGEST_TERM:
        raise pyspf.PermError("the record is too long")
    return [(text, _network(text) if text.startswith(("ip4:", "ip6:")) else None) for text in texts]


_remembered_terms = functools.lru_cache(_REMEMBERED_RECORDS)(_terms)  # the large mailers' are met again and again


def _network(term: str) -> _Network:
    _, mechanism, address, length, _ = _TERM_READER.validate_mechanism(term)
    spare_bits = (ipaddress.IPV4LENGTH if mechanism == "ip4" else ipaddress.IPV6LENGTH) - length
    return _Network(mechanism, spare_bits, _number(address) >> spare_bits)


def _number(address: str) -> int:
    return int.from_bytes(packed(address.encode()))


_TERM_READER = pyspf.query("192.0.2.1", "postmaster@example.org", "example.org")
