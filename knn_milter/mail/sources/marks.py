"""Entries of an mbox that no mail program shows: deleted messages, which stay until it is compacted, and its own data.

Each function takes the start of an entry.
"""

import re

_HEADER_END = re.compile(rb"\n\r?\n")
_FIELD = re.compile(rb"\nX-(Status|Mozilla-Status2?|Evolution):[ \t]*([^\r\n]*)", re.I)
_DELETED_BITS = {
    b"mozilla-status": 0x0008,  # expunged
    b"mozilla-status2": 0x0020_0000,  # flagged as deleted on the IMAP server
    b"evolution": 0x0002,
}
_FLAGS = re.compile(rb"(?:[0-9a-f]{8}-)?([0-9a-f]{4,8})\b", re.I)  # Evolution puts a UID first
_FOLDER_DATA = re.compile(rb"\nSubject: DON'T DELETE THIS MESSAGE -- FOLDER INTERNAL DATA\r?\n")


def is_deleted(start: bytes) -> bool:
    # Of two fields with one name the first counts, since a mail program puts its own above the sender's.
    fields = {name.lower(): value for name, value in reversed(_FIELD.findall(_header(start)))}
    for name, bit in _DELETED_BITS.items():
        if name in fields and (flags := _FLAGS.match(fields[name])) and int(flags[1], 16) & bit:
            return True
    return re.fullmatch(rb"[A-Z$ ]*D[A-Z$ ]*", fields.get(b"status", b"")[:8]) is not None


def is_folder_data(start: bytes) -> bool:
    """Dovecot, UW IMAP and Alpine begin an mbox with a false message that holds its UIDs."""
    header = _header(start)
    return b"\nX-IMAP:" in header and _FOLDER_DATA.search(header) is not None


def _header(start: bytes) -> bytes:
    from_line = start.find(b"From")  # line ends may come before it
    blank = _HEADER_END.search(start, from_line)
    return start[: blank.start() + 1] if blank else start
