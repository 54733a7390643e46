"""Telling whether mail names a person."""

import re
from collections.abc import Iterable

from knn_milter.mail.addresses import user_name
from knn_milter.mail.decoding import decoded
from knn_milter.mail.domains import ascii_host, readable
from knn_milter.mail.message import Message
from knn_milter.mail.mime import read_content

_NOT_AFTER = r"(?:(?<![\w.+-])|(?<=%[0-9a-f]{2})|(?<=\s[.+-]))"
_NOT_BEFORE = r"(?![\w-]|\.\w)"


class Person:
    """Known by addresses, in any case and with any +extension, and by login names."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = {spelling for name in names for spelling in _spellings(user_name(name))}
        addresses = [name.rpartition("@") for name in self.names if "@" in name]
        self._pieces = [(local, domain) for local, _, domain in addresses]  # quicker to seek
        # A link escapes the @. A bounce address holds its recipient as `list-alice=example.com@` or the like.
        plain = [
            rf'{_NOT_AFTER}{re.escape(local)}(?:(?:\+|%2b)[^\s@]{{0,64}}?)?"?(?:@|%40){re.escape(domain)}{_NOT_BEFORE}'
            for local, _, domain in addresses
        ]
        in_bounce = [rf"[-+=]{re.escape(local)}={re.escape(domain)}@" for local, _, domain in addresses]
        self._pattern = re.compile("|".join(plain + in_bounce))

    def is_called(self, name: str) -> bool:
        return user_name(name) in self.names

    def is_in(self, *texts: str | bytes) -> bool:
        """Whether one of their addresses is."""
        for text in texts:
            lower = (text if isinstance(text, str) else text.decode(errors="replace")).lower()
            if any(local in lower and domain in lower for local, domain in self._pieces) and self._pattern.search(
                lower
            ):
                return True
        return False

    def is_named_by(self, message: Message) -> bool:
        """In its envelope, its headers, its text or its links, however those are encoded."""
        came = message.signals.envelope
        if self.is_in(message.raw, *((came.sender, *came.recipients) if came else ())):
            return True
        content = read_content(message)
        head = decoded(message.head) if b"=?" in message.head else b""
        return self.is_in(head, content.text, content.links, content.hidden, content.attachments, *content.alternatives)


def _spellings(name: str) -> set[str]:
    local, at, domain = name.rpartition("@")
    if not at:
        return {name}
    domain = ascii_host(domain)
    return {name, f"{local}@{domain}", f"{local}@{'.'.join(map(readable, domain.split('.')))}"}
