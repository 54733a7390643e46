"""The `name=value;` lists in signatures, keys and DMARC records."""

import re

_DNS_NAME = re.compile(r"[\w-]{1,63}(?:\.[\w-]{1,63})*", re.ASCII)
LONGEST_DNS_NAME = 253
WHITE_SPACE = b" \t\r\n"


def parse_tags(text: bytes) -> dict[bytes, bytes]:
    """Values lose all their white space. A malformed list is a ValueError."""
    pairs = [item.split(b"=", 1) for item in text.translate(None, WHITE_SPACE).split(b";") if item]
    tags: dict[bytes, bytes] = dict(pairs)
    if len(tags) < len(pairs):
        raise ValueError("a tag is repeated")
    return tags


def is_dns_name(name: str) -> bool:
    """A name that cannot be asked for must count as absent. Otherwise a forger could make DNS seem to fail."""
    return len(name) <= LONGEST_DNS_NAME and _DNS_NAME.fullmatch(name) is not None
