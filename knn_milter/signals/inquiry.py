"""All that is looked up about one message, side by side and as early as it can be.

inquiry = inquirer.begin(envelope)          # at MAIL: the client and SPF
inquiry.take_field(name, value)             # for each
inquiry.take_body(chunk)                    # for each. The first starts DKIM's and DMARC's look-ups.
report = await inquiry.finish(message, envelope, now)       # relays and links, and then all the answers
"""

import asyncio
import time
from collections.abc import Callable
from typing import NamedTuple

from knn_milter.config import Config
from knn_milter.config.site import parse_domain
from knn_milter.mail.content import Content
from knn_milter.mail.domains import site
from knn_milter.mail.envelope import Envelope
from knn_milter.mail.message import Message
from knn_milter.mail.mime import read_content
from knn_milter.mail.signals import Signal, Signals
from knn_milter.signals.authenticator import Authenticator
from knn_milter.signals.block_lists import BlockLists
from knn_milter.signals.client import ReverseName, is_valid_helo, reverse_name
from knn_milter.signals.health import Warn
from knn_milter.signals.lookups import Address, Lookups, parse_address
from knn_milter.signals.relays import Doubt, Origin, Relays
from knn_milter.signals.resolver import Resolver
from knn_milter.signals.results import Spf
from knn_milter.signals.results_header import header_value
from knn_milter.signals.spf import check_spf

Read = Callable[[Message, tuple[str, ...]], Content]  # as `read_content`


class Report(NamedTuple):
    signals: Signals
    header: str = ""  # the value of our Authentication-Results


class _Judged(NamedTuple):
    """What is known of the client. By default, nothing."""

    spf: Spf | None = None
    found: frozenset[str] = frozenset()
    results: tuple[str, ...] = ()  # for the header


class Inquirer:
    """What all the inquiries on one event loop share."""

    def __init__(self, config: Config, warn: Warn, read: Read = read_content) -> None:
        self.config, self.read = config, read
        self.seconds = min(config.dns.timeout, config.milter.deadline / 2)  # the scan needs time too
        self.resolver = Resolver(config.dns, warn)
        self.relays = Relays(config.dns.relays, map(parse_domain, config.site.domains))
        self.client_lists = BlockLists(config.dns.client_lists, "clients", warn)
        self.link_lists = BlockLists(config.dns.link_lists, "links", warn)

    def begin(self, envelope: Envelope, knows_sender: bool = True) -> Inquiry:
        """The recipients need not be known yet."""
        return Inquiry(self, envelope, knows_sender)


class _ClientChecks:
    """They start when this is made."""

    def __init__(self, inquirer: Inquirer, lookups: Lookups, client: Address, helo: str, sender: str | None) -> None:
        self.client, self.helo = client, helo
        start, lists = asyncio.create_task, inquirer.client_lists
        self.spf = None if sender is None else start(check_spf(lookups, client, helo, sender))
        self.name = start(reverse_name(lookups, client))
        self.is_listed = start(lists.hold_any(lookups, [client])) if lists else None

    def cancel(self) -> None:
        for task in (self.spf, self.name, self.is_listed):
            if task:
                task.cancel()


class Inquiry:
    def __init__(self, inquirer: Inquirer, envelope: Envelope, knows_sender: bool) -> None:
        self._inquirer = inquirer
        self._lookups = Lookups(inquirer.resolver, inquirer.seconds)
        self._authenticator = Authenticator(inquirer.config.authentication)
        self.take_field = self._authenticator.take_field
        self._has_head = False
        self._client, self._sender = parse_address(envelope.client_ip), envelope.sender if knows_sender else None
        self._checks: _ClientChecks | None = None
        if self._client and inquirer.relays.is_outside(self._client):
            self._checks = _ClientChecks(inquirer, self._lookups, self._client, envelope.helo, self._sender)

    def take_body(self, chunk: bytes) -> None:
        self._end_head()
        self._authenticator.take_body(chunk)

    def take_message(self, raw: bytes) -> None:
        """All of a saved message, in place of its fields and its body."""
        self._authenticator.take_message(raw)

    def cancel(self) -> None:
        """The message will not come."""
        if self._checks:
            self._checks.cancel()

    async def finish(self, message: Message, envelope: Envelope, ended: float) -> Report:
        """It returns within the time allowed, counted from `ended`."""
        inquirer, lookups = self._inquirer, self._lookups
        self._end_head(ended)
        lookups.start_clock(ended)
        has_listed_link = None
        if inquirer.link_lists:
            message.content = inquirer.read(message, inquirer.config.authserv_ids)
            has_listed_link = asyncio.create_task(inquirer.link_lists.hold_a_link(lookups, message.content.links))
        client = await self._judge_client(message, envelope)
        findings = await self._authenticator.finish(lookups.txt, client.spf, lookups.exists)
        found = findings.found | client.found
        if has_listed_link and await has_listed_link:
            found |= {Signal.LINK_LISTED}
        header = header_value(inquirer.config.authentication.authserv_id, findings, client.results)
        return Report(Signals(found, findings.verified, envelope), header)

    def _end_head(self, now: float | None = None) -> None:
        if not self._has_head:
            self._has_head = True
            self._lookups.start_clock(now or time.monotonic())
            for name in self._authenticator.end_head():
                self._lookups.txt(name)

    async def _judge_client(self, message: Message, envelope: Envelope) -> _Judged:
        inquirer, lookups, checks = self._inquirer, self._lookups, self._checks
        if not self._client:
            return _Judged()
        origin = await inquirer.relays.origin(lookups, self._client, envelope.helo, envelope.recipients, message.head)
        if origin is None:
            return _Judged()
        if checks is None or checks.client != origin.client:
            checks = _ClientChecks(inquirer, lookups, origin.client, origin.helo, self._sender)
        spf, name = await checks.spf if checks.spf else None, await checks.name
        passes = spf is not None and spf.result == "pass"
        if origin.doubt is Doubt.MAY_BE_FORGED if passes else _may_be_relay(origin, name):
            return _Judged()
        found = set(name.found)
        if origin.helo and not is_valid_helo(origin.helo, origin.client):
            found.add(Signal.HELO_INVALID)
        if checks.is_listed and await checks.is_listed:
            found.add(Signal.CLIENT_LISTED)
        return _Judged(spf, frozenset(found), (f"iprev={name.result} policy.iprev={_quoted(origin.client)}",))


def _may_be_relay(origin: Origin, name: ReverseName) -> bool:
    """Whoever runs an MX for the site may pass the mail on from another of their hosts."""
    if origin.doubt is Doubt.MAY_BE_RELAY:
        return True
    return bool(origin.providers and name.name and not name.found) and (
        site(name.name.encode()).decode() in origin.providers
    )


def _quoted(address: Address) -> str:
    return str(address) if address.version == 4 else f'"{address}"'
