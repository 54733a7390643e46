"""Questions to DNS, on the event loop. c-ares speaks the protocol; this adds a bounded cache and deadlines.

An answer is a list of records, which is empty if there is no such record. None means that there was no answer in
time, or that the server failed: nothing may be concluded from it.
"""

import asyncio
import enum
import functools
import math
import re
import socket
import time
from collections import Counter, OrderedDict
from collections.abc import Sequence
from typing import Any, NamedTuple

import pycares

from knn_milter.config.dns import Dns, parse_server
from knn_milter.errors import UserError
from knn_milter.signals import odd_names
from knn_milter.signals.health import Trouble, TroubleLog, Warn

Answer = list[bytes] | None  # a TXT record's strings are joined. Addresses are text, and names are in lower case.

CACHE_BYTES = 8 << 20
MOST_PENDING = 5000
_MOST_ODD_PENDING = 100  # each has a socket of its own
_ENTRY_BYTES, _RECORD_BYTES = 300, 50  # what Python needs to hold each, besides its text
_LONGEST_TTL, _ABSENCE_TTL, _FAILURE_TTL = 3600, 60, 5
_TICK_SECONDS = 0.05
# c-ares waits a quarter of a second for a server that has been quick, and about twice as long with each further try.
_FIRST_WAIT_SECONDS, _TRIES = 1.0, 5
_RECEIVE_BUFFER_BYTES = 1 << 20
# c-ares has a cache of its own, without a bound. A new channel drops it, takes a new port and reads resolv.conf again.
_CHANNEL_QUERIES, _CHANNEL_BYTES, _CHANNEL_SECONDS = 2000, 2 << 20, 300
_FAILURES_THAT_ARE_NEWS, _WARNING_SECONDS = 10, 3600
_NAME = re.compile(r"(?=.{1,253}\Z)[ -\-/-\[\]-~]{1,63}(?:\.[ -\-/-\[\]-~]{1,63})*")  # ASCII, with no backslash
_HOST_NAME = re.compile("[a-z0-9_.-]+")
_ABSENT = (pycares.errno.ARES_ENOTFOUND, pycares.errno.ARES_ENODATA)


class Kind(enum.IntEnum):
    A = 1
    PTR = 12
    MX = 15
    TXT = 16
    AAAA = 28


Question = tuple[str, Kind]


class _Cached(NamedTuple):
    answer: Answer
    expires: float
    size: int


class _Waiter(NamedTuple):
    future: asyncio.Future[Answer]
    deadline: float


class Resolver:
    """For one event loop. It opens nothing until it is asked something."""

    def __init__(self, settings: Dns, warn: Warn | None = None) -> None:
        self._warn = warn or TroubleLog().warn
        self.counts: Counter[str] = Counter()  # of the questions sent: "answered" and "failed". Its reader clears it.
        self._servers, self._timeout = server_addresses(settings.servers), settings.timeout
        self._cache: OrderedDict[Question, _Cached] = OrderedDict()
        self._cache_bytes = 0
        self._pending: dict[Question, list[_Waiter]] = {}
        self._channels: list[_Channel] = []  # the last takes new questions
        self._odd_questions: set[asyncio.Task[None]] = set()
        self._tick: asyncio.TimerHandle | None = None
        self._failures_in_a_row, self._last_answer = 0, -math.inf

    async def txt(self, name: str) -> Answer:
        return await self.ask(name, Kind.TXT, time.monotonic() + self._timeout)

    def ask(self, name: str, kind: Kind, deadline: float) -> asyncio.Future[Answer]:
        """Send the question now, unless its answer is known or on its way. `deadline` is by `time.monotonic`."""
        future: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        question, now = (name.lower().removesuffix("."), kind), time.monotonic()
        cached = self._cache.get(question)
        if cached and now < cached.expires:
            self._cache.move_to_end(question)
            future.set_result(cached.answer)
        elif not _NAME.fullmatch(question[0]):
            future.set_result([])
        elif now >= deadline:
            future.set_result(None)
        elif question in self._pending:
            self._pending[question].append(_Waiter(future, deadline))
        elif len(self._pending) >= MOST_PENDING:
            self.counts["failed"] += 1
            future.set_result(None)
        else:
            self._pending[question] = [_Waiter(future, deadline)]
            self._send(question, now)
        return future

    def knows(self, name: str, kind: Kind) -> bool:
        """Whether asking would send nothing."""
        cached = self._cache.get((name, kind))
        return cached is not None and time.monotonic() < cached.expires

    def close(self) -> None:
        self._pending.clear()
        if self._tick:
            self._tick.cancel()
        for channel in self._channels:
            channel.close()
        self._channels, self._tick = [], None

    def _send(self, question: Question, now: float) -> None:
        if not self._tick:
            self._tick = asyncio.get_running_loop().call_later(_TICK_SECONDS, self._on_tick)
        try:
            if not self._channels or self._channels[-1].is_worn(now):
                self._channels.append(_Channel(self._servers))
        except pycares.AresError:
            self._settle(question, None, _FAILURE_TTL)
            return
        channel = self._channels[-1]
        if not _HOST_NAME.fullmatch(question[0]):
            self._send_odd(channel.ares.servers, question)
            return
        channel.queries += 1
        on_reply = functools.partial(self._on_reply, channel, channel.queries, question)
        channel.under_way.add(channel.queries)
        try:
            channel.ares.query(*question, callback=on_reply)
        except pycares.AresError as error:
            on_reply(None, error.args[0])

    def _send_odd(self, servers: list[str], question: Question) -> None:
        async def send() -> None:
            answer = await odd_names.ask(servers, *question, self._timeout)
            self._settle(question, answer, _FAILURE_TTL if answer is None else _ABSENCE_TTL)

        if len(self._odd_questions) >= _MOST_ODD_PENDING:
            self._settle(question, None, 0)
            return
        task = asyncio.create_task(send())
        self._odd_questions.add(task)
        task.add_done_callback(self._odd_questions.remove)

    def _on_reply(self, channel: _Channel, number: int, question: Question, reply: Any, error: int | None) -> None:
        channel.under_way.discard(number)
        if error is None:
            records = [_text(question[1], record.data) for record in reply.answer if record.type == question[1]]
            channel.size += sum(map(len, records)) + _RECORD_BYTES * len(reply.answer)
            self._settle(question, records, min([record.ttl for record in reply.answer], default=_ABSENCE_TTL))
        elif error in _ABSENT:
            self._settle(question, [], _ABSENCE_TTL)
        else:
            self._settle(question, None, _FAILURE_TTL)

    def _settle(self, question: Question, answer: Answer, ttl: float) -> None:
        waiters = self._pending.pop(question, None)
        if waiters is not None or answer is not None:  # an answer that comes late serves the next message
            self._remember(question, answer, ttl)
        if waiters is None:
            return
        self._count(answer is not None)
        for future, _ in waiters:
            if not future.done():
                future.set_result(answer)

    def _remember(self, question: Question, answer: Answer, ttl: float) -> None:
        if old := self._cache.pop(question, None):
            self._cache_bytes -= old.size
        size = _ENTRY_BYTES + len(question[0]) + sum([len(record) + _RECORD_BYTES for record in answer or ()])
        self._cache[question] = _Cached(answer, time.monotonic() + min(ttl, _LONGEST_TTL), size)
        self._cache_bytes += size
        while self._cache_bytes > CACHE_BYTES:
            self._cache_bytes -= self._cache.popitem(last=False)[1].size

    def _count(self, is_answered: bool) -> None:
        self.counts["answered" if is_answered else "failed"] += 1
        if is_answered:
            self._failures_in_a_row, self._last_answer = 0, time.monotonic()
            return
        self._failures_in_a_row += 1
        # Soon after an answer, it is more likely one message's domains that fail.
        if (
            self._failures_in_a_row >= _FAILURES_THAT_ARE_NEWS
            and time.monotonic() > self._last_answer + 2 * self._timeout
        ):
            servers = ", ".join(self._servers) or "the resolvers of /etc/resolv.conf"
            text = f"DNS does not answer ({servers}), so senders go unchecked; see dns.servers and dns.enabled"
            self._warn(Trouble(text, _WARNING_SECONDS))

    def _on_tick(self) -> None:
        """One timer for all, while anything is under way: it lets c-ares try again, and ends waits."""
        now = time.monotonic()
        for channel in self._channels:
            channel.ares.process_fd(pycares.ARES_SOCKET_BAD, pycares.ARES_SOCKET_BAD)
        for question, waiters in list(self._pending.items()):
            if all(now >= deadline for _, deadline in waiters):
                self._settle(question, None, 0)
            for future, deadline in waiters:
                if now >= deadline and not future.done():
                    future.set_result(None)
        for channel in self._channels[:-1]:
            if channel.is_idle:
                channel.close()
                self._channels.remove(channel)
        is_idle = not self._pending and all(channel.is_idle for channel in self._channels)
        self._tick = None if is_idle else asyncio.get_running_loop().call_later(_TICK_SECONDS, self._on_tick)


class _Channel:
    """A c-ares channel whose sockets the event loop watches."""

    def __init__(self, servers: list[str]) -> None:
        self.queries = self.size = 0
        self.under_way: set[int] = set()  # of the queries, by number
        self._opened = time.monotonic()
        self._loop = asyncio.get_running_loop()
        self._sockets: set[int] = set()
        self._is_closed = False
        self.ares = pycares.Channel(
            flags=pycares.ARES_FLAG_EDNS | pycares.ARES_FLAG_STAYOPEN,
            timeout=_FIRST_WAIT_SECONDS,
            tries=_TRIES,
            servers=servers,
            sock_state_cb=self._watch,
            socket_receive_buffer_size=_RECEIVE_BUFFER_BYTES,
        )

    @property
    def is_idle(self) -> bool:
        return not self.under_way

    def is_worn(self, now: float) -> bool:
        return self.queries >= _CHANNEL_QUERIES or self.size >= _CHANNEL_BYTES or now >= self._opened + _CHANNEL_SECONDS

    def close(self) -> None:
        self.ares.cancel()
        for descriptor in list(self._sockets):
            self._watch(descriptor, False, False)
        self._is_closed = True  # pycares closes the sockets on a thread of its own, which must not touch the loop
        self.ares.close()

    def _watch(self, descriptor: int, to_read: bool, to_write: bool) -> None:
        if self._is_closed:
            return
        self._sockets.discard(descriptor)
        self._loop.remove_reader(descriptor)
        self._loop.remove_writer(descriptor)
        if to_read:
            self._loop.add_reader(descriptor, self.ares.process_read_fd, descriptor)
        if to_write:
            self._loop.add_writer(descriptor, self.ares.process_write_fd, descriptor)
        if to_read or to_write:
            self._sockets.add(descriptor)


def _text(kind: Kind, data: Any) -> bytes:
    if kind is Kind.TXT:
        return bytes(data.data)
    text: str = data.dname if kind is Kind.PTR else data.exchange if kind is Kind.MX else data.addr
    return text.lower().encode()


def server_addresses(servers: Sequence[str]) -> list[str]:
    """As c-ares takes them. A server's name is looked up here, once."""
    addresses = []
    for host, port in map(parse_server, servers):
        try:
            found = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)
        except OSError, UnicodeError:
            raise UserError(f"dns.servers: cannot find the address of {host!r}; give the address instead") from None
        for family, _, _, _, (address, *_) in found:
            addresses.append(f"[{address}]:{port}" if family == socket.AF_INET6 else f"{address}:{port}")
    return addresses
