"""The look-ups for one message."""

import asyncio
import ipaddress
import socket
import time

from knn_milter.signals.resolver import Answer, Kind, Question, Resolver

Address = ipaddress.IPv4Address | ipaddress.IPv6Address


class Lookups:
    """Each question has one answer for the whole message, whatever the cache does meanwhile."""

    def __init__(self, resolver: Resolver, seconds: float) -> None:
        self.resolver, self._seconds = resolver, seconds
        self._asked: dict[Question, asyncio.Future[Answer]] = {}
        self.start_clock(time.monotonic())

    def start_clock(self, now: float) -> None:
        """Questions that are asked from now on share a new deadline."""
        self._deadline = now + self._seconds

    def ask(self, name: str, kind: Kind) -> asyncio.Future[Answer]:
        """It is sent at once, so ask everything first and await afterwards."""
        future = self._asked.get((name, kind))
        if future is None:
            future = self._asked[name, kind] = self.resolver.ask(name, kind, self._deadline)
        return future

    def txt(self, name: str) -> asyncio.Future[Answer]:
        return self.ask(name, Kind.TXT)

    async def exists(self, domain: str) -> bool | None:
        """In DMARC's sense: it has an address or an MX."""
        answers = await asyncio.gather(*(self.ask(domain, kind) for kind in (Kind.A, Kind.AAAA, Kind.MX)))
        return any(answers) or (None if None in answers else False)

    async def leading_to(self, address: Address, names: list[str]) -> str | None:
        """The first of the names that has this address. Empty if none has, and None if that cannot be told."""
        futures = [self.ask(name, Kind.A if address.version == 4 else Kind.AAAA) for name in names]
        is_sure = True
        for name, future in zip(names, futures, strict=True):
            answer = await future
            if answer is None:
                is_sure = False
            elif address.packed in map(packed, answer):
                return name
        return "" if is_sure else None


def packed(record: bytes) -> bytes:
    """The address in an A or AAAA record."""
    return socket.inet_pton(socket.AF_INET6 if b":" in record else socket.AF_INET, record.decode())


def parse_address(text: str) -> Address | None:
    try:
        address = ipaddress.ip_address(text.partition("%")[0])
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def reversed_name(address: Address) -> str:
    """As it stands before in-addr.arpa, ip6.arpa or a block list's zone."""
    return ".".join(map(str, address.packed[::-1]) if address.version == 4 else address.packed.hex()[::-1])
