"""Whose mailbox a message came from, by its file's place and by the headers that delivery added."""

import functools
import os
import re

from knn_milter.mail.addresses import user_name

HEAD_BYTES = 8192  # delivery writes at the top
_MOST = 10
_DELIVERED = re.compile(rb"\n(?:delivered-to|x-original-to|(?:x-)?envelope-to):[ \t]*<?([^\s<>,]{1,254})")
_NAME = r"[^/.][^/]*"
_PLACES = [
    re.compile(rf"/(?P<user>{_NAME}@{_NAME})/"),
    re.compile(
        rf"/(?P<domain>[a-z0-9-]+(?:\.[a-z0-9-]+)+)/(?P<user>{_NAME})/(?:Maildir/|mail/|\.[^/]+/)*(?:cur|new)/$"
    ),
    re.compile(rf"/(?!vmail/)(?P<user>{_NAME})/\.?[Mm]aildir/"),
    re.compile(rf"^/home/(?!vmail/)(?P<user>{_NAME})/[Mm]ail/"),
]
_SPOOLS = ("/var/mail", "/var/spool/mail")


def owners_of(path: str, start: bytes) -> tuple[str, ...]:
    """Addresses, or login names. `start` is the first of the message's bytes."""
    head = b"\n" + start.partition(b"\n\n")[0].partition(b"\n\r\n")[0].lower()
    found = [name.decode(errors="replace") for name in _DELIVERED.findall(head)[:_MOST]]
    folder, _, name = path.rpartition("/")
    if owner := name if folder in _SPOOLS else path and _owner_of_folder(folder):
        found.append(owner)
    return tuple(dict.fromkeys(map(user_name, found)))


@functools.lru_cache(64)
def _owner_of_folder(folder: str) -> str:
    place = os.path.abspath(folder) + "/"
    for pattern in _PLACES:
        if found := pattern.search(place):
            domain = found.groupdict().get("domain")
            return f"{found['user']}@{domain}" if domain else found["user"]
    return ""
