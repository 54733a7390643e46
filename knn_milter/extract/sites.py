"""Facts that come from comparing the sites that a message names."""

import re

from knn_milter.extract.content import Fact
from knn_milter.extract.headers import address
from knn_milter.extract.message import Message

_NAMED_LINK = re.compile(
    rb"\nhttps?://(?:[^/?#@ \n]*+@)?([^/?#: \n]++)[^ \n]*+ (?:https?://|www\.)([a-z0-9-]++\.[a-z0-9.-]++)", re.I
)
_DOMAIN = re.compile(rb"@([\w-]++\.[\w.-]++)")


def site(host: bytes) -> bytes:
    """Roughly the registered domain: two labels, or three under the likes of co.uk."""
    labels = host.lower().rstrip(b".").rsplit(b".", 3)
    return b".".join(labels[-3 if len(labels) > 2 and len(labels[-1]) == 2 and len(labels[-2]) <= 3 else -2 :])


def site_facts(message: Message, links: bytes) -> int:
    facts = 0
    if links and any(site(target) != site(shown) for target, shown in _NAMED_LINK.findall(b"\n" + links)):
        facts |= Fact.LINK_MISMATCH.value
    written = message.header(b"from")
    if sender := address(written):
        home = site(sender.rpartition(b"@")[2])
        if written.count(b"@") > 1 and any(site(domain) != home for domain in _DOMAIN.findall(written[:1000])):
            facts |= Fact.ADDRESS_IN_NAME.value
        if (reply_to := _DOMAIN.search(message.header(b"reply-to"))) and site(reply_to[1]) != home:
            facts |= Fact.FOREIGN_REPLY_TO.value
        if sender in (to := message.header(b"to").lower()) and address(to) == sender:
            facts |= Fact.TO_SELF.value
    return facts
