"""What a client's reverse DNS and its HELO say of it."""

import re
from typing import NamedTuple

from knn_milter.mail.domains import ascii_host, has_known_suffix, site
from knn_milter.mail.signals import Signal
from knn_milter.signals.lookups import Address, Lookups, parse_address, reversed_name
from knn_milter.signals.resolver import Kind
from knn_milter.text import word_set

MOST_NAMES = 4  # of an address, that are followed back to it

_HOST_NAME = re.compile(r"(?:[a-z0-9_-]{1,63}\.)+[a-z0-9-]{2,63}")
_WORD, _NUMBER = re.compile("[a-z]+"), re.compile("[0-9]+")
_MAIL_WORD = re.compile(r"mail|smtp|relay|(?<![a-z])(?:mta|mx|out|outbound)(?![a-z])")
_POOL_WORDS = word_set("adsl broadband cable cpe dhcp dial dialup dsl dyn dynamic dynip ppp pppoe vdsl")
_TELLING_BYTES = 3  # of an address, in a name


class ReverseName(NamedTuple):
    result: str  # as `iprev` has it in RFC 8601: pass, fail, permerror for no name, or temperror
    name: str = ""  # if it passed
    found: frozenset[str] = frozenset()


async def reverse_name(lookups: Lookups, client: Address) -> ReverseName:
    zone = "in-addr.arpa" if client.version == 4 else "ip6.arpa"
    answer = await lookups.ask(f"{reversed_name(client)}.{zone}", Kind.PTR)
    if answer is None:
        return ReverseName("temperror")
    if not answer:
        return ReverseName("permerror", found=frozenset([Signal.NO_REVERSE_DNS]))
    names = [name.decode() for name in answer[:MOST_NAMES]]
    confirmed = await lookups.leading_to(client, names)
    found = frozenset([Signal.REVERSE_DNS_GENERIC] if is_generic(confirmed or names[0], client) else [])
    if confirmed:
        return ReverseName("pass", confirmed, found)
    if confirmed is None or len(answer) > MOST_NAMES:
        return ReverseName("temperror", found=found)
    return ReverseName("fail", found=found | {Signal.REVERSE_DNS_UNCONFIRMED})


def is_generic(name: str, client: Address) -> bool:
    """Whether a provider made it up for one of many addresses. Senders of bulk mail number their hosts too."""
    own_part = name.removesuffix(site(name.encode()).decode())
    numbers = [int(number) for number in _NUMBER.findall(own_part)]
    if not numbers or _MAIL_WORD.search(name):
        return False
    if not _POOL_WORDS.isdisjoint(_WORD.findall(own_part)):
        return True
    if client.version == 6:
        groups = {f"{int(group, 16):x}" for group in client.exploded.split(":")} - {"0"}
        return groups <= {group.lstrip("0") for group in re.split("[.-]", own_part)} or client.packed.hex() in own_part
    last = list(client.packed[-_TELLING_BYTES:])
    runs = [numbers[at : at + _TELLING_BYTES] for at in range(len(numbers))]
    run_together = (client.packed.hex(), "".join(f"{byte:03}" for byte in client.packed))
    return last in runs or last[::-1] in runs or any(text in own_part for text in run_together)


def is_valid_helo(helo: str, client: Address) -> bool:
    """A full domain name, or the client's own address in brackets (RFC 5321, section 4.1.1.1)."""
    if helo.startswith("[") and helo.endswith("]"):
        return parse_address(helo[1:-1].lower().removeprefix("ipv6:")) == client
    name = ascii_host(helo)
    return _HOST_NAME.fullmatch(name) is not None and has_known_suffix(name)
