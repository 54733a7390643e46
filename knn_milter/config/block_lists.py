"""Entries of `dns.client_lists` and `dns.link_lists`, and what the well-known lists' answers mean (RFC 5782).

A zone's name may hold the site's key, so neither errors nor the log quote it whole.
"""

import ipaddress
import re
from typing import Literal, NamedTuple

Holds = Literal["clients", "links"]

_ZONE = re.compile(r"(?=.{1,180}\Z)(?:[a-z0-9_-]{1,63}\.)+[a-z][a-z0-9-]{0,62}")
_MAY_BE_KEY = re.compile(r".{12,}|(?=.*\d).{6,}|.*key.*")
_CODES = ipaddress.IPv4Network("127.0.0.0/8")
_REFUSALS = ipaddress.IPv4Network("127.255.255.0/24")
_LOCALHOST = ipaddress.IPv4Address("127.0.0.1")
_LAST_BYTE = 0xFF


class _Known(NamedTuple):
    holds: Holds | None  # None for a list of good senders
    codes: str = ""
    bits: int = 0
    takes_addresses: bool = True


_SPAMHAUS_CLIENTS = _Known("clients", "127.0.0.2-127.0.0.11")
# Its codes from 127.0.1.102 on are for honest sites that have been abused.
_SPAMHAUS_DOMAINS = _Known("links", "127.0.1.2-127.0.1.99", takes_addresses=False)
_KNOWN = {
    **{
        f"{name}.{home}": _SPAMHAUS_DOMAINS if name == "dbl" else _SPAMHAUS_CLIENTS
        for name in ("zen", "sbl", "xbl", "pbl", "sbl-xbl", "dbl")
        for home in ("spamhaus.org", "dq.spamhaus.net")
    },
    "bl.spamcop.net": _Known("clients", "127.0.0.2"),
    "b.barracudacentral.org": _Known("clients", "127.0.0.2"),
    "psbl.surriel.com": _Known("clients", "127.0.0.2"),
    "bl.mailspike.net": _Known("clients", "127.0.0.2 127.0.0.10-127.0.0.12"),
    "hostkarma.junkemailfilter.com": _Known("clients", "127.0.0.2"),  # its other codes are for good and mixed hosts
    "multi.surbl.org": _Known("links", bits=8 | 16 | 64 | 128),  # phishing, malware, abuse and cracked sites
    "multi.uribl.com": _Known("links", bits=2),  # black; grey is bulk mail that some people want
    "list.dnswl.org": _Known(None),
    "wl.mailspike.net": _Known(None),
}


class BlockList(NamedTuple):
    zone: str
    shown: str  # the zone without any key
    codes: tuple[tuple[ipaddress.IPv4Address, ipaddress.IPv4Address], ...] = ()  # ranges that are hits; empty: all
    bits: int = 0  # if any, one of them must be set in a hit
    takes_addresses: bool = True
    is_known: bool = False

    def is_hit(self, code: ipaddress.IPv4Address) -> bool:
        if is_refusal(code) or (self.bits and not int(code) & self.bits):
            return False
        return not self.codes or any(low <= code <= high for low, high in self.codes)


def is_refusal(code: ipaddress.IPv4Address) -> bool:
    """Whether it is how lists turn a question down, or what a lapsed zone or a meddling resolver answers."""
    return code not in _CODES or code <= _LOCALHOST or code in _REFUSALS or int(code) & _LAST_BYTE == _LAST_BYTE


def parse_block_list(text: str, holds: Holds) -> BlockList:
    """A zone, and perhaps the codes that are hits. Faults are ValueErrors."""
    zone, *codes = text.lower().replace(",", " ").split() or [""]
    zone = zone.strip(".")
    if not _ZONE.fullmatch(zone):
        raise ValueError("must be a zone, perhaps with codes after a space, such as `bl.example 127.0.0.2-127.0.0.9`")
    name = next((name for name in _KNOWN if f".{zone}".endswith(f".{name}")), "")
    known = _KNOWN.get(name, _Known(holds))
    if known.holds is None:
        raise ValueError(f"is {name}, which lists good senders")
    if known.holds != holds:
        raise ValueError(f"is {name}, which lists {known.holds}; move it to {known.holds[:-1]}_lists")
    ranges = tuple(map(_parse_range, codes or known.codes.split()))
    bits = 0 if codes else known.bits
    return BlockList(zone, name or _without_key(zone), ranges, bits, known.takes_addresses, bool(name))


def _parse_range(text: str) -> tuple[ipaddress.IPv4Address, ipaddress.IPv4Address]:
    first, _, last = text.partition("-")
    try:
        low, high = ipaddress.IPv4Address(first), ipaddress.IPv4Address(last or first)
    except ValueError:
        raise ValueError("may have only codes such as 127.0.0.2 or 127.0.0.4-127.0.0.7 after its one zone") from None
    if low > high or high not in _CODES or is_refusal(low):
        raise ValueError(f"has {text}, which is never a hit: codes start at 127.0.0.2, and a range goes upward")
    return low, high


def _without_key(zone: str) -> str:
    labels = zone.split(".")
    if len(labels) > 3:
        labels[:-3] = ["*"]
    return ".".join(["*" if _MAY_BE_KEY.fullmatch(label) else label for label in labels[:-2]] + labels[-2:])
