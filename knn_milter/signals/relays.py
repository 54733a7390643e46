"""Who handed a message to the site, where the client is only a backup MX, a proxy or a filter.

A Received header is as good as the host that wrote it. The site's relays are believed: those in `dns.relays`, and the
MX hosts of the recipients' domains. A private address may be a proxy that wrote nothing, and then the newest header
is the sender's own. So what lies behind one may count against a message, but never for it.
"""

import enum
import ipaddress
import socket
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from knn_milter.config.entries import parse_network
from knn_milter.mail.domains import ascii_host, site
from knn_milter.mail.networks import Networks
from knn_milter.signals.lookups import Address, Lookups
from knn_milter.signals.received import Hop, hops
from knn_milter.signals.resolver import Kind

MOST_DOMAINS, MOST_EXCHANGERS = 3, 8  # of the recipients, and of each of those

_PRIVATE = Networks(
    ipaddress.ip_network(network)
    for network in (
        *("0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12"),
        *("192.168.0.0/16", "::/127", "fc00::/7", "fe80::/10"),
    )
)


def is_public(address: Address) -> bool:
    """The ranges for documentation are, so that tests can use them."""
    return not _PRIVATE.holds(address)


class Doubt(enum.Enum):
    NONE = enum.auto()
    MAY_BE_FORGED = enum.auto()  # the sender may have written the header that names this client
    MAY_BE_RELAY = enum.auto()  # DNS did not say whether it is one of the site's MX hosts


class Origin(NamedTuple):
    client: Address
    helo: str
    doubt: Doubt = Doubt.NONE
    providers: frozenset[str] = frozenset()  # the domains of the site's MX hosts, if the mail may have been relayed


class Relays:
    def __init__(self, networks: Iterable[str], domains: Iterable[str]) -> None:
        self._networks = Networks(map(parse_network, networks))
        self._sites = {site(name.encode()) for name in (*domains, socket.gethostname())}

    def is_outside(self, client: Address) -> bool:
        """As far as can be told without DNS."""
        return is_public(client) and not self._networks.holds(client)

    async def origin(
        self, lookups: Lookups, client: Address, helo: str, recipients: Sequence[str], head: bytes
    ) -> Origin | None:
        """None if no outside client is known."""
        domains = list(dict.fromkeys([ascii_host(each.rpartition("@")[2]) for each in recipients if "@" in each]))
        sites = self._sites | {site(domain.encode()) for domain in domains}
        earlier, hop, doubt = hops(head), Hop(client, helo), Doubt.NONE
        while hop.client:
            before = next(earlier, None)
            if self.is_outside(hop.client):
                if doubt is Doubt.MAY_BE_FORGED and site(hop.by.encode()) not in sites:
                    return None
                if before is None:  # a relay would have written one
                    return Origin(hop.client, hop.helo, doubt)
                is_exchanger, exchangers = await _is_exchanger(lookups, hop.client, domains)
                if not is_exchanger:
                    if not (before.client and doubt is Doubt.NONE):
                        return Origin(hop.client, hop.helo, doubt)
                    doubt = Doubt.MAY_BE_RELAY if is_exchanger is None else doubt
                    return Origin(hop.client, hop.helo, doubt, _sites_of(exchangers if len(domains) == 1 else []))
                sites |= {site(name.encode()) for name in exchangers}
            elif not self._networks.holds(hop.client):
                doubt = Doubt.MAY_BE_FORGED
            hop = before or Hop()
        return None


async def _is_exchanger(lookups: Lookups, client: Address, domains: list[str]) -> tuple[bool | None, list[str]]:
    """Whether it is an MX of each domain, so that one customer's MX cannot speak to another's; and the hosts."""
    futures = [lookups.ask(domain, Kind.MX) for domain in domains[:MOST_DOMAINS]]
    hosts: list[str] = []
    is_sure = len(domains) <= MOST_DOMAINS
    for future in futures:
        answer = await future
        names = [name.decode() for name in sorted(answer or ())[:MOST_EXCHANGERS]]
        found = None if answer is None else await lookups.leading_to(client, names)
        hosts += names
        if found == "":
            return False, hosts
        is_sure &= found is not None
    return bool(futures) if is_sure else None, hosts


def _sites_of(hosts: list[str]) -> frozenset[str]:
    return frozenset([site(name.encode()).decode() for name in hosts if name])
