"""Allow and block lists: reading them, and asking them about a message."""

import codecs
import contextlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from knn_milter.config import entries
from knn_milter.config.serving import Lists
from knn_milter.errors import UserError
from knn_milter.extract.content import Content
from knn_milter.extract.headers import address
from knn_milter.extract.message import Message
from knn_milter.policy.networks import Networks
from knn_milter.signals.authentication import vouched_for

T = TypeVar("T")
_NO_MATCH = (0, -1)  # a match is (1, prefix length) for a network and (2, length of the name) for a name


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
        return [address(value).decode(errors="replace") for value in self._values(b"from")]

    @cached_property
    def verified(self) -> bool:
        domain = self.authors[0].rpartition("@")[2]
        return vouched_for(domain, self._values(b"authentication-results"), self.authserv_ids)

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
    domain = domain.rstrip(".")[-255:]
    with contextlib.suppress(UnicodeError):
        domain = entries.ascii_domain(domain)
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
        senders = _read(lists.senders, lists.sender_files, lists.parse_sender)
        self.networks = Networks(sender.name for sender in senders if not isinstance(sender.name, str))
        self.names: dict[str, list[entries.Sender]] = defaultdict(list)
        for sender in senders:
            if isinstance(sender.name, str):
                self.names[sender.name].append(sender)
        self.phrases: dict[str, list[str]] = defaultdict(list)  # under their longest word, which is likely the rarest
        for phrase in _read(lists.phrases, lists.phrase_files, entries.parse_phrase):
            self.phrases[max(phrase, key=len)].append(f" {' '.join(phrase)} ")

    def __bool__(self) -> bool:
        return bool(self.networks or self.names or self.phrases)

    def closest(self, mail: Mail, mailboxes: list[str], believed: Callable[[entries.Sender], bool]) -> tuple[int, int]:
        """How specific the best entry for the sender is."""
        found = [name for mailbox in mailboxes for name in names(mailbox) if name in self.names]
        if lengths := [len(name) for name in found if any(map(believed, self.names[name]))]:
            return 2, max(lengths)
        length = self.networks.longest_prefix(mail.client_ip)
        return (1, length) if length >= 0 else _NO_MATCH

    def has_phrase(self, mail: Mail) -> bool:
        if not self.phrases:
            return False
        words, text = mail.text
        return any(phrase in text for word in self.phrases.keys() & words for phrase in self.phrases[word])


class ListPair:
    """The allow and block lists of the site, of a domain or of an address."""

    def __init__(self, allow: Lists, block: Lists) -> None:
        self._allow, self._block = _List(allow), _List(block)

    def __bool__(self) -> bool:
        return bool(self._allow or self._block)

    @property
    def uses_client(self) -> bool:
        allowed = (sender for senders in self._allow.names.values() for sender in senders)
        return bool(self._allow.networks or self._block.networks or any(sender.via for sender in allowed))

    def is_spam(self, mail: Mail) -> bool | None:
        """None if neither list has a say. The most specific sender decides, then phrases; allowing wins a tie."""

        def believed(sender: entries.Sender) -> bool:
            return sender.unverified or mail.client_ip in Networks(sender.via) or mail.verified

        # With two From headers, the one that was verified need not be the one that the reader is shown.
        allowed = self._allow.closest(mail, mail.authors if len(mail.authors) == 1 else [], believed)
        blocked = self._block.closest(mail, [*mail.authors, mail.sender], lambda _: True)
        if max(allowed, blocked) > _NO_MATCH:
            return blocked > allowed
        if self._allow.has_phrase(mail):
            return False
        return self._block.has_phrase(mail) or None


def _read(inline: tuple[str, ...], files: tuple[Path, ...], parse: Callable[[str], T]) -> list[T]:
    found = [parse(text) for text in inline]
    for path in files:
        for number, line in enumerate(_text(path).splitlines(), 1):
            try:
                if entry := re.sub(r"(^|\s)#.*", "", line).strip():
                    found.append(parse(entry))
            except ValueError as error:
                raise UserError(f"{path}:{number}: {error}") from None
    return found


def _text(path: Path) -> str:
    try:
        data = path.read_bytes()
        return data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except OSError as error:
        raise UserError(f"cannot read the list {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{path}: not UTF-8; save it as UTF-8") from None
