"""Questions that c-ares will not send, since the name is no host name. SPF's macros make such: `a+b._spf.example`.

dnspython sends them, at several times the cost.
"""

from collections.abc import Sequence

import dns.asyncresolver
import dns.exception
import dns.name
import dns.nameserver
import dns.rdatatype
import dns.resolver

from knn_milter.config.dns import parse_server

_TRY_SECONDS = 1.5


async def ask(servers: Sequence[str], name: str, kind: int, seconds: float) -> list[bytes] | None:
    """The answer is as the resolver's."""
    resolver = dns.asyncresolver.Resolver(configure=False)
    resolver.timeout = _TRY_SECONDS
    try:
        resolver.nameservers = [dns.nameserver.Do53Nameserver(*parse_server(server)) for server in servers]
        whole_name = dns.name.Name([*name.encode().split(b"."), b""])
        records = await resolver.resolve(whole_name, dns.rdatatype.RdataType(kind), lifetime=seconds)
    except dns.resolver.NXDOMAIN, dns.resolver.NoAnswer:
        return []
    except dns.exception.DNSException, OSError, ValueError:
        return None
    if kind == dns.rdatatype.TXT:
        return [b"".join(record.strings) for record in records]
    return [record.to_text().split()[-1].removesuffix(".").lower().encode() for record in records]
