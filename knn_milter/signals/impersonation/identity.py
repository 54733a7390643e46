"""Who the site is, and the signals that a message's From and Reply-To give against that."""

import functools
import hashlib
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from knn_milter.config.entries import parse_name
from knn_milter.config.site import Site, parse_domain
from knn_milter.mail.addresses import addresses
from knn_milter.mail.decoding import decoded
from knn_milter.mail.domains import ascii_host
from knn_milter.mail.fields import every_value
from knn_milter.mail.message import Message
from knn_milter.mail.signals import Signal
from knn_milter.signals.impersonation.domains import Domains, index_domains, is_imitation, is_within
from knn_milter.signals.impersonation.names import Names, index_names, is_listed_name
from knn_milter.signals.impersonation.spelling import latin, plain
from knn_milter.text import word_set

_MOST_HEADERS = _MOST_ADDRESSES = 4
_SHOWN_CHARACTERS = 400
_HEADER_BYTES = 16 << 10
# Services that send notices under the name of the user who caused them. None gives mailboxes to the public, and DMARC
# stops those who forge them.
_SERVICES = word_set("""
    adobe.com adobesign.com airtable.com asana.com atlassian.com atlassian.net basecamp.com bitbucket.org box.com
    calendly.com canva.com clickup.com docusign.com docusign.net doodle.com dropbox.com dropboxmail.com
    facebookmail.com figma.com github.com gitlab.com google.com linear.app linkedin.com microsoft.com miro.com
    monday.com notion.so sharepointonline.com slack.com smartsheet.com trello.com webex.com wetransfer.com yammer.com
    zoom.us
""")
_VIA = re.compile(r"\bvia ([^\W_]{3,})")
_DOMAIN = re.compile(r"(?<![\w.-])[\w-]++(?>\.[\w-]++)++")
_PADDING = re.compile(r"[\s\u200b-\u200f\u2060-\u2064\ufeff\u2800\u3164]{2,}")
_NOTHING = frozenset[Signal]()


@dataclass(frozen=True)
class Identity:
    """The `site` settings, indexed. It can be hashed, and sent to another process."""

    domains: Domains = field(default=Domains(), compare=False)
    names: Names = field(default=Names(), compare=False)
    partners: frozenset[str] = field(default=frozenset(), compare=False)  # with the people's own addresses
    digest: bytes = b""  # of all that, so that thousands of names are compared at once


class _Sender(NamedTuple):
    """What one From or Reply-To header comes to."""

    addresses: list[bytes]
    is_own: bool
    is_imitation: bool
    is_stranger: bool
    uses_name: bool
    is_relay: bool  # a list or a service, which names the person that it writes for


def read_identity(site: Site) -> Identity:
    """Raises UserError for a file that cannot be read."""
    people = list(site.read_people())
    partners = {*map(parse_name, site.partners), *(address for person in people for address in person.addresses)}
    names = index_names(person.name for person in people)
    domains = index_domains(map(parse_domain, site.domains))
    digest = hashlib.sha256(repr([sorted(group) for group in (domains.own, *names, partners)]).encode()).digest()
    return Identity(domains, names, frozenset(partners), digest)


def impersonation(message: Message, identity: Identity) -> frozenset[Signal]:
    """Any of FROM_OWN_DOMAIN, FROM_LOOKALIKE_DOMAIN and FROM_OWN_NAME."""
    if not (identity.domains.own or identity.names.full or identity.names.short):
        return _NOTHING
    authors = [_sender(value, identity) for value in every_value(message.head, b"from", _MOST_HEADERS, _HEADER_BYTES)]
    reply_to = message.header(b"reply-to")[:_HEADER_BYTES]
    replies = [_sender(reply_to, identity)] if reply_to else []
    # A list may ask for replies to itself.
    written = [author.addresses for author in authors]
    is_diverted = any(reply.is_stranger and not reply.is_relay and reply.addresses not in written for reply in replies)
    found = set[Signal]()
    if any(author.is_own for author in authors):
        found.add(Signal.FROM_OWN_DOMAIN)
    if any(sender.is_imitation for sender in authors + replies):
        found.add(Signal.FROM_LOOKALIKE_DOMAIN)
    if any(author.uses_name and (is_diverted or not author.is_relay) for author in authors) or any(
        reply.uses_name and not reply.is_relay for reply in replies
    ):
        found.add(Signal.FROM_OWN_NAME)
    return frozenset(found)


@functools.lru_cache(512)  # most mail is from senders who have written before
def _sender(value: bytes, identity: Identity) -> _Sender:
    written = addresses(value)[:_MOST_ADDRESSES]
    parts = [address.decode(errors="replace").rpartition("@") for address in written]
    mailboxes = [(local, ascii_host(host)) for local, _, host in parts]
    strangers = [(local, host) for local, host in mailboxes if not _is_known(local, host, identity)]
    is_own = any(is_within(host, identity.domains.own) for _, host in mailboxes)
    if mailboxes and not strangers:
        return _Sender(written, is_own, is_imitation=False, is_stranger=False, uses_name=False, is_relay=False)
    shown = _display_name(value, written)
    return _Sender(
        written,
        is_own,
        is_imitation=any(is_imitation(host, identity.domains) for _, host in strangers),
        is_stranger=True,
        uses_name=is_listed_name(shown, identity.names, identity.domains.names) or _names_site(shown, identity),
        is_relay=bool(strangers) and all(_is_relay(shown, local, host) for local, host in strangers),
    )


def _is_known(local: str, host: str, identity: Identity) -> bool:
    spellings = f"{local}@{host}", f"{local.partition('+')[0]}@{host}"
    is_listed = not identity.partners.isdisjoint(spellings) or is_within(host, identity.partners)
    return is_listed or is_within(host, identity.domains.sites)


def _display_name(value: bytes, written: list[bytes]) -> str:
    """All that the header shows besides its addresses."""
    for address in written:
        at = value.lower().rfind(address)
        value = value[:at] + value[at + len(address) :] if at >= 0 else value
    return _PADDING.sub(" ", decoded(value).decode(errors="replace")).strip(' "<>')[:_SHOWN_CHARACTERS]


def _names_site(shown: str, identity: Identity) -> bool:
    """Whether it holds one of the site's domains, perhaps in an address."""
    if "." not in shown:
        return False
    hosts = {ascii_host(host) for spelling in {shown, latin(shown)} for host in _DOMAIN.findall(spelling)}
    return any(is_within(host, identity.domains.own) for host in hosts)


def _is_relay(shown: str, local: str, host: str) -> bool:
    """A list that rewrites From says `Name via List`, and its address holds that list's name."""
    via = _VIA.search(plain(shown))
    return is_within(host, _SERVICES) or bool(via and via[1] in re.split(r"[\W_]", local))
