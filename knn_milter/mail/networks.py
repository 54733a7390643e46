"""Client addresses and sets of networks."""

import ipaddress
from collections.abc import Iterable

from knn_milter.config.entries import Network


class Networks:
    """One look-up for each prefix length in use, however many networks there are."""

    def __init__(self, networks: Iterable[Network]) -> None:
        self._known = {(net.version, net.prefixlen, int(net.network_address)) for net in networks}
        self._lengths = sorted({(version, length) for version, length, _ in self._known}, reverse=True)

    def __bool__(self) -> bool:
        return bool(self._known)

    def __contains__(self, client_ip: str) -> bool:
        return self.longest_prefix(client_ip) >= 0

    def longest_prefix(self, client_ip: str) -> int:
        """The prefix length of the smallest network that holds the client, or -1."""
        if not (self._known and client_ip):
            return -1
        try:
            address = ipaddress.ip_address(client_ip)
        except ValueError:
            return -1
        return self._longest_prefix(getattr(address, "ipv4_mapped", None) or address)

    def holds(self, address: ipaddress.IPv4Address | ipaddress.IPv6Address) -> bool:
        return self._longest_prefix(address) >= 0

    def _longest_prefix(self, address: ipaddress.IPv4Address | ipaddress.IPv6Address) -> int:
        for version, length in self._lengths:
            spare = address.max_prefixlen - length
            if version == address.version and (version, length, int(address) >> spare << spare) in self._known:
                return length
        return -1
