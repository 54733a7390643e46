"""Allow and block lists: asking them about a message."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from knn_milter.config import entries
from knn_milter.config.serving import Lists
from knn_milter.mail.addresses import address, addresses
from knn_milter.mail.content import Content
from knn_milter.mail.domains import ascii_host
from knn_milter.mail.message import Message
from knn_milter.mail.networks import Networks
from knn_milter.policy.list_files import read_phrases, read_senders
from knn_milter.signals.authentication import is_verified

log = logging.getLogger(__name__)

# A match is its kind, and then the length of the network's prefix or of the name.
_NO_MATCH, _BY_NETWORK, _BY_NAME = (0, -1), 1, 2


@dataclass(frozen=True)
class Mail:
    """What the lists ask of one message. Each answer is worked out once, and only if it is needed."""

    message: Message
    content: Content
    client_ip: str
    sender: str
    authserv_ids: Sequence[str]

    def _values(self, name: bytes) -> list[bytes]:
        return [value for lower, _, value in self.message.fields if lower == name]

    @cached_property
    def authors(self) -> list[str]:
        return [each.decode(errors="replace") for value in self._values(b"from") for each in addresses(value)]

    @cached_property
    def names_to_allow(self) -> set[str]:
        """With several authors, the one that was verified need not be the one that the reader is shown."""
        is_alone = len(self.authors) == len(self._values(b"from")) == 1
        return set(names(self.authors[0])) if is_alone else set()

    @cached_property
    def names_to_block(self) -> set[str]:
        sender = address(self.sender.encode(errors="replace")).decode(errors="replace")  # less any needless quotes
        return {name for mailbox in (*self.authors, self.sender, sender) for name in names(mailbox)}

    @cached_property
    def verified(self) -> bool:
        return is_verified(self.message, self.authserv_ids)

    @cached_property
    def text(self) -> tuple[set[str], str]:
        """The words of the subject and the visible text: as a set, and in order between spaces."""
        subject, body = (entries.words(x.decode(errors="replace")) for x in (self.content.subject, self.content.text))
        return {*subject, *body}, " ".join(["", *subject, "|", *body, ""])


def names(mailbox: str) -> Iterator[str]:
    """The entries that cover an address, the most specific first."""
    local, at, domain = mailbox.rpartition("@")
    if not at:
        return
    domain = ascii_host(domain)
    yield f"{local}@{domain}"
    if "+" in local:
        yield without_extension(f"{local}@{domain}")
    while domain:
        yield domain
        domain = domain.partition(".")[2]


def without_extension(mailbox: str) -> str:
    local, at, domain = mailbox.partition("@")
    return f"{local.partition('+')[0]}{at}{domain}" if "+" in local[1:] else mailbox


class _List:
    def __init__(self, lists: Lists) -> None:
        self.senders, self._phrases = read_senders(lists), read_phrases(lists)

    def __bool__(self) -> bool:
        return bool(self.senders or self._phrases)

    def closest(self, mail: Mail, covering: set[str], believed: Callable[[entries.Sender], bool]) -> tuple[int, int]:
        """How specific the best entry for the sender is. `covering` holds the names that would match."""
        best = _NO_MATCH
        for senders in self.senders:
            for name in senders.names.keys() & covering:
                if any(map(believed, senders.names[name])):
                    best = max(best, (_BY_NAME, len(name)))
            if (length := senders.networks.longest_prefix(mail.client_ip)) >= 0:
                best = max(best, (_BY_NETWORK, length))
        return best

    def has_phrase(self, mail: Mail) -> bool:
        for phrases in self._phrases:
            words, text = mail.text
            if any(phrase in text for word in phrases.by_word.keys() & words for phrase in phrases.by_word[word]):
                return True
        return False


class ListPair:
    """The allow and block lists of the site, of a domain or of an address."""

    def __init__(self, allow: Lists, block: Lists) -> None:
        self._allow, self._block = _List(allow), _List(block)
        self._logged: set[str | entries.Network] = set()

    def __bool__(self) -> bool:
        return bool(self._allow or self._block)

    @property
    def uses_client(self) -> bool:
        return any(senders.networks or senders.has_via for senders in (*self._allow.senders, *self._block.senders))

    def names_that_need_proof(self) -> Iterator[str]:
        for senders in self._allow.senders:
            yield from (name for name, named in senders.names.items() if not any(x.unverified or x.via for x in named))

    def is_spam(self, mail: Mail) -> bool | None:
        """None if neither list has a say. The most specific sender decides, then phrases; allowing wins a tie."""

        def believed(sender: entries.Sender) -> bool:
            if sender.unverified or mail.client_ip in Networks(sender.via) or mail.verified:
                return True
            if sender.name not in self._logged:  # or a sender without DKIM and SPF would silently never match
                self._logged.add(sender.name)
                log.info("the allow-list entry %s did not apply to a message whose From was not verified", sender.name)
            return False

        allowed = self._allow.closest(mail, mail.names_to_allow, believed)
        blocked = self._block.closest(mail, mail.names_to_block, lambda _: True)
        if max(allowed, blocked) > _NO_MATCH:
            return blocked > allowed
        if self._allow.has_phrase(mail):
            return False
        return self._block.has_phrase(mail) or None
