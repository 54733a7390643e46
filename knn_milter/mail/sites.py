"""Facts that come from comparing the sites that a message names."""

import re

from knn_milter.mail.addresses import address
from knn_milter.mail.content import Fact
from knn_milter.mail.domains import site
from knn_milter.mail.message import Message

_HOST = rb"(?:[\w\x80-\xff-]{1,63}+\.){1,10}(?:xn--)?[a-z0-9]++"
_NAMED_LINK = re.compile(
    rb"\nhttps?://(?:[^/?# \n]*@)?([^/?#: \n]++)[^ \n]*+ (?:https?://|(?=www\.[^. \n]++\.))(%b)" % _HOST, re.I
)
_NAMES_SITE = re.compile(rb" (?i:http|www)")  # far quicker, and seldom true
_DOMAIN = re.compile(rb"@(%b)" % _HOST, re.I)
_COMPARED_BYTES = 1000  # of a header
_LINK_MISMATCH, _ADDRESS_IN_NAME, _FOREIGN_REPLY_TO, _TO_SELF = (
    Fact[name].value for name in ("LINK_MISMATCH", "ADDRESS_IN_NAME", "FOREIGN_REPLY_TO", "TO_SELF")
)
_OTHER_REPLY_TO, _SAME_SITE, _RECIPIENT_IN_NAME = (
    Fact[name].value for name in ("OTHER_REPLY_TO", "SAME_SITE", "RECIPIENT_IN_NAME")
)


def _differ(one: bytes, other: bytes) -> bool:
    return one != other and site(one) != site(other)


def site_facts(message: Message, links: bytes) -> int:
    facts = 0
    if _NAMES_SITE.search(links) and any(_differ(*hosts) for hosts in _NAMED_LINK.findall(b"\n" + links)):
        facts |= _LINK_MISMATCH
    written, reply_to, to = message.values((b"from", b"reply-to", b"to"))
    sender = address(written)
    if not sender:
        return facts
    home = sender.rpartition(b"@")[2]
    if written.count(b"@") > 1 and any(_differ(host, home) for host in _DOMAIN.findall(written, 0, _COMPARED_BYTES)):
        facts |= _ADDRESS_IN_NAME
    if reply_to and reply_to != written and (replied := address(reply_to)) != sender:
        host = replied.rpartition(b"@")[2] or _first_domain(reply_to)
        facts |= _OTHER_REPLY_TO | (_FOREIGN_REPLY_TO if _differ(host, home) else 0) if host else 0
    if reader := _first_domain(to).lower():
        if not _differ(reader, home):
            facts |= _SAME_SITE | (_TO_SELF if to.lower().find(sender) >= 0 and address(to) == sender else 0)
        elif written.lower().partition(b"<")[0].find(site(reader)) >= 0 and b"<" in written:
            facts |= _RECIPIENT_IN_NAME
    return facts


def _first_domain(value: bytes) -> bytes:
    found = _DOMAIN.search(value, 0, _COMPARED_BYTES)
    return found[1] if found else b""
