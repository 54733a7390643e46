"""Settings of the look-ups in DNS."""

import ipaddress
import re
from dataclasses import dataclass

from knn_milter.config import entries
from knn_milter.config.block_lists import Holds, parse_block_list
from knn_milter.config.schema import Invalid, setting

MOST_LISTS = 10  # of each kind
_PORT = 53


def parse_server(text: str) -> tuple[str, int]:
    """`host` or `host:port`. An IPv6 address needs brackets only before a port."""
    text = text.strip()
    try:
        return str(ipaddress.ip_address(text.removeprefix("[").removesuffix("]"))), _PORT
    except ValueError:
        pass
    try:
        host, port = entries.parse_inet(text if ":" in text else f"{text}:{_PORT}")
        if re.fullmatch(r"[\d.]+|.*:.*", host):
            ipaddress.ip_address(host)
    except ValueError:
        raise ValueError(f"{text!r} is not host or host:port, such as 127.0.0.1, ::1 or [::1]:5353") from None
    return host, port


@dataclass(frozen=True)
class Dns:
    enabled: bool = setting(True, "Check SPF, DKIM, DMARC, reverse DNS and the block lists. false: ask DNS nothing.")
    servers: tuple[str, ...] = setting((), "Resolvers, each `host` or `host:port`. Empty: those of /etc/resolv.conf.")
    timeout: float = setting(3.0, "Seconds that a message waits for all of its look-ups.", low=0.1, high=60)
    client_lists: tuple[str, ...] = setting(
        (), "Block lists of clients, such as zen.spamhaus.org: each a zone, perhaps followed by the codes that count."
    )
    link_lists: tuple[str, ...] = setting((), "Block lists of the domains in links, such as dbl.spamhaus.org.")
    relays: tuple[str, ...] = setting(
        (), "Addresses and networks of hosts that pass mail on to you, and whose Received headers are believed."
    )

    def __post_init__(self) -> None:
        for key, parse in (("servers", parse_server), ("relays", entries.parse_network)):
            try:
                for text in getattr(self, key):
                    parse(text)
            except ValueError as error:
                raise Invalid(key, str(error)) from None
        if any(entries.parse_network(relay).prefixlen == 0 for relay in self.relays):
            raise Invalid("relays", "would let every sender say where its mail came from; name your own hosts")
        _check_lists("client_lists", self.client_lists, "clients")
        _check_lists("link_lists", self.link_lists, "links")


def _check_lists(key: str, texts: tuple[str, ...], holds: Holds) -> None:
    if len(texts) > MOST_LISTS:
        raise Invalid(key, f"may have at most {MOST_LISTS} entries")
    for number, text in enumerate(texts, 1):
        try:
            parse_block_list(text, holds)
        except ValueError as error:
            raise Invalid(key, f"entry {number} {error}") from None
