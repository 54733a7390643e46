"""Facts that come from comparing the sites that a message names."""

import functools
import re

from knn_milter.extract.addresses import address
from knn_milter.extract.content import Fact
from knn_milter.extract.message import Message

_NAMED_LINK = re.compile(
    rb"\nhttps?://(?:[^/?#@ \n]*+@)?([^/?#: \n]++)[^ \n]*+ (?:https?://|www\.)([a-z0-9-]++\.[a-z0-9.-]++)", re.I
)
_NAMES_SITE = re.compile(rb" (?i:http|www)")  # far quicker, and seldom true
_DOMAIN = re.compile(rb"@([\w-]{1,63}+\.[\w.-]{1,250}+)")
_LINK_MISMATCH, _ADDRESS_IN_NAME, _FOREIGN_REPLY_TO, _TO_SELF = (
    Fact[name].value for name in ("LINK_MISMATCH", "ADDRESS_IN_NAME", "FOREIGN_REPLY_TO", "TO_SELF")
)


@functools.lru_cache(1024)
def site(host: bytes) -> bytes:
    """Roughly the registered domain: two labels, or three under the likes of co.uk."""
    labels = host.lower().rstrip(b".").rsplit(b".", 3)
    return b".".join(labels[-3 if len(labels) > 2 and len(labels[-1]) == 2 and len(labels[-2]) <= 3 else -2 :])


def site_facts(message: Message, links: bytes) -> int:
    facts, header = 0, message.first.get
    if _NAMES_SITE.search(links) and any(site(to) != site(shown) for to, shown in _NAMED_LINK.findall(b"\n" + links)):
        facts |= _LINK_MISMATCH
    written, reply_to, to = header(b"from", b""), header(b"reply-to", b""), header(b"to", b"").lower()
    at, has_several = written.find(b"@"), written.count(b"@") > 1
    may_be_to_self = to.find(written[at - 1 : at + 2].lower()) >= 0
    if (has_several or reply_to or may_be_to_self) and (sender := address(written)):
        home = site(sender.rpartition(b"@")[2])
        if has_several and any(site(domain) != home for domain in _DOMAIN.findall(written)):
            facts |= _ADDRESS_IN_NAME
        if (replied := _DOMAIN.search(reply_to)) and site(replied[1]) != home:
            facts |= _FOREIGN_REPLY_TO
        if to.find(sender) >= 0 and address(to) == sender:
            facts |= _TO_SELF
    return facts
