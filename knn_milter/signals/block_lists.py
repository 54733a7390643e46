"""Asking block lists (RFC 5782) about a client and about the sites of a message's links."""

import asyncio
import functools
import ipaddress
import random
import re
from collections.abc import Iterable, Sequence

from knn_milter.config.block_lists import BlockList, Holds, is_refusal, parse_block_list
from knn_milter.mail.domains import has_known_suffix, site
from knn_milter.signals.health import Trouble, Warn
from knn_milter.signals.lookups import Address, Lookups, parse_address, reversed_name
from knn_milter.signals.relays import is_public
from knn_milter.signals.resolver import Answer, Kind

MOST_SITES = 30  # of one message, that each list is asked about

_FROM_EACH_END = 5
_LINK_HOST = re.compile(rb"^https?://(?:[^/?# \n]*@)?(\[[^]/ \n]*+]|[^/?#: \n]++)", re.MULTILINE | re.IGNORECASE)
_QUIET_SECONDS = 24 * 3600
# The test points: what every list holds, and what none does.
_ALWAYS_LISTED = {"clients": "2.0.0.127", "links": "test"}
_NEVER_LISTED_NAME = "invalid"
_NEVER_LISTED_ADDRESS = {4: "1.0.0.127", 6: reversed_name(ipaddress.IPv6Address("::ffff:127.0.0.1"))}

_Subject = str | Address  # what a list is asked about


class BlockLists:
    def __init__(self, entries: Iterable[str], holds: Holds, warn: Warn) -> None:
        self._lists = [parse_block_list(entry, holds) for entry in entries]
        self._holds, self._warn = holds, warn
        self._untried = [each for each in self._lists if holds == "clients" or not each.is_known]

    def __bool__(self) -> bool:
        return bool(self._lists)

    async def hold_a_link(self, lookups: Lookups, links: bytes) -> bool:
        """`links` are as in `Content`."""
        subjects = _sites(links)
        if len(subjects) > MOST_SITES:
            subjects = self._chosen(lookups, subjects)
        return await self.hold_any(lookups, subjects)

    async def hold_any(self, lookups: Lookups, subjects: Sequence[_Subject]) -> bool:
        while subjects and self._untried:
            self._try_out(lookups, self._untried.pop())
        asked = [(each, subject) for subject in subjects for each in self._lists if _takes(each, subject)]
        # Whichever answers first, so that a slow list cannot use up the time in which another's hit is confirmed.
        answered: asyncio.Queue[tuple[BlockList, _Subject, asyncio.Future[Answer]]] = asyncio.Queue()

        def hear(each: BlockList, subject: _Subject, future: asyncio.Future[Answer]) -> None:
            answered.put_nowait((each, subject, future))

        for each, subject in asked:
            lookups.ask(_name(each, subject), Kind.A).add_done_callback(functools.partial(hear, each, subject))
        for _ in asked:
            each, subject, future = await answered.get()
            if self._has_hit(each, await future) and await self._is_sound(lookups, each, subject):
                return True
        return False

    async def try_all(self, lookups: Lookups) -> None:
        """Complain of each list that fails at its test points."""

        async def try_one(each: BlockList) -> None:
            answer = await lookups.ask(f"{_ALWAYS_LISTED[self._holds]}.{each.zone}", Kind.A)
            if answer is None:
                self._complain(each, "does not answer")
            elif self._has_hit(each, answer):
                await self._is_sound(lookups, each, "" if self._holds == "links" else ipaddress.IPv4Address(0))
            elif not answer and each in self._untried:
                self._complain(each, "lacks the test entry that lists have; check its name")

        await asyncio.gather(*map(try_one, self._lists))

    def _chosen(self, lookups: Lookups, subjects: list[_Subject]) -> list[_Subject]:
        """What the cache knows is free. Of the rest, no place in a message is safe from being asked about."""
        known: list[_Subject] = []
        new: list[_Subject] = []
        for subject in subjects:
            names = [_name(each, subject) for each in self._lists if _takes(each, subject)]
            (known if all(lookups.resolver.knows(name, Kind.A) for name in names) else new).append(subject)
        if len(new) > MOST_SITES:
            middle = random.sample(new[_FROM_EACH_END:-_FROM_EACH_END], MOST_SITES - 2 * _FROM_EACH_END)
            new = new[:_FROM_EACH_END] + middle + new[-_FROM_EACH_END:]
        return known + new

    def _has_hit(self, each: BlockList, answer: Answer) -> bool:
        codes = [ipaddress.IPv4Address(record.decode()) for record in answer or ()]
        if any(map(is_refusal, codes)):
            self._complain(each, "refuses our questions; see its terms of use, and ask it through your own resolver")
            return False
        return any(map(each.is_hit, codes))

    async def _is_sound(self, lookups: Lookups, each: BlockList, subject: _Subject) -> bool:
        never = _NEVER_LISTED_NAME if isinstance(subject, str) else _NEVER_LISTED_ADDRESS[subject.version]
        answer = await lookups.ask(f"{never}.{each.zone}", Kind.A)
        if any(each.is_hit(ipaddress.IPv4Address(record.decode())) for record in answer or ()):
            self._complain(each, "lists everything, so it is ignored; it has probably closed")
            return False
        return answer is not None

    def _try_out(self, lookups: Lookups, each: BlockList) -> None:
        """A misspelt zone would otherwise never be noticed."""

        def hear(future: asyncio.Future[Answer]) -> None:
            if not future.cancelled() and future.result() == []:
                self._complain(each, "lacks the test entry that lists have; check its name")

        lookups.ask(f"{_ALWAYS_LISTED[self._holds]}.{each.zone}", Kind.A).add_done_callback(hear)

    def _complain(self, each: BlockList, problem: str) -> None:
        self._warn(Trouble(f"the block list {each.shown} {problem}", _QUIET_SECONDS))


def _takes(each: BlockList, subject: _Subject) -> bool:
    return each.takes_addresses or isinstance(subject, str)


def _name(each: BlockList, subject: _Subject) -> str:
    return f"{subject if isinstance(subject, str) else reversed_name(subject)}.{each.zone}"


def _sites(links: bytes) -> list[_Subject]:
    """Each once. Names and addresses that exist only inside a network are nobody else's business."""
    subjects: list[_Subject] = []
    for name in map(bytes.decode, dict.fromkeys(map(site, dict.fromkeys(_LINK_HOST.findall(links))))):
        if has_known_suffix(name):
            subjects.append(name)
        elif (address := parse_address(name.strip("[]"))) and is_public(address):
            subjects.append(address)
    return subjects
