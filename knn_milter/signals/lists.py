"""Mailing lists. They change what they pass on, so an honest author's signature and DMARC fail."""

import hashlib
import re

from knn_milter.mail.message import Message

_MAILTO = re.compile(rb"<mailto:([^\s<>?]{1,64}@[^\s<>?]{1,255})", re.I)


def list_address(message: Message) -> str:
    """Where readers post. A newsletter has none, and so its mail service, which anyone can hire, never counts."""
    found = _MAILTO.search(message.header(b"list-post"))
    return found[1].decode(errors="replace").lower() if found else ""


def list_key(message: Message) -> int:
    """How a model knows the message's list. 0 if it has none."""
    address = list_address(message).encode()
    return int.from_bytes(hashlib.blake2b(address, digest_size=7).digest(), "big") if address else 0
