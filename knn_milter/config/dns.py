"""Settings of the look-ups in DNS."""

import ipaddress
import re
from dataclasses import dataclass

from knn_milter.config import entries
from knn_milter.config.schema import Invalid, setting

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

    def __post_init__(self) -> None:
        try:
            for server in self.servers:
                parse_server(server)
        except ValueError as error:
            raise Invalid("servers", str(error)) from None
