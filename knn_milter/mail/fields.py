"""Header fields, still encoded. In a head, each field begins with the line end that comes before it."""

import functools
import itertools
import re
from collections.abc import Mapping

FIELD_BYTES = 64 << 10

Field = tuple[bytes, bytes, bytes]  # lower-case name, name as written, unfolded value

CONTENT_FIELDS = (b"content-type", b"content-transfer-encoding", b"content-disposition")
IDENTITY_FIELDS = (b"message-id", b"date", b"from", b"to", b"cc", b"subject")
CLIP_MARK = b"x-clipped"  # we add it where fields were left out
# The milter names in one of these what a message lacked, because Sendmail makes those fields up when it delivers.
_LACKED_MARKS = (b"x-spam-lacked", b"x-knn-lacked")
MADE_UP_FIELDS = (b"date", b"message-id")
# Keys for the last value of a repeated field, if that differs from the first. Mail clients disagree on which counts.
LAST_TYPE, LAST_ENCODING = b"last content-type", b"last content-transfer-encoding"
_LAST = {b"content-type": LAST_TYPE, b"content-transfer-encoding": LAST_ENCODING}
MAIN_FIELDS = frozenset((*CONTENT_FIELDS, *IDENTITY_FIELDS, b"reply-to", b"bcc", CLIP_MARK))

# Added by the last mail server or by a mail store, or removed by Postfix before any milter runs.
_DELIVERY = b"return-path delivered-to envelope-to delivery-date resent-bcc content-length lines status".split()
_X_DELIVERY = (
    b"original-to envelope-to envelope-from status keywords uid uidl imap imapbase tuid mozilla-status mozilla-status2 "
    b"mozilla-keys account-key gmail-labels gm-thrid sieve spamd-result spamd-bar rspamd-queue-id rspamd-server "
    b"rspamd-action bogosity virus-scanned virus-status"
).split()
_X_VERDICT = rb"spam(?:-[!-9;-~]*+)?|knn-[!-9;-~]*+"
# It follows the name in our own Authentication-Results header, which another checker on this host may share.
OWN_RESULTS_MARK = b"(knn-milter)"
OWN_RESULTS = rb"\s*+[^\s;]++\s++%b" % re.escape(OWN_RESULTS_MARK)  # how its value starts
_COMMON_TAGS = ("[SPAM]", "***SPAM***", "*** SPAM ***", "*****SPAM*****")

VALUE = rb"[ \t]*+:(.*+(?>\n[ \t].*+)*+)"  # what follows a name
_FIELD = re.compile(rb"\n([!-9;-~]++)" + VALUE)
_CONTENT_FIELD = re.compile(rb"\n(content-(?:type|transfer-encoding|disposition))" + VALUE, re.I)
_VERDICT = re.compile(rb"x-(?:%b)" % _X_VERDICT)
_NOTABLE = re.compile(
    rb"\n(?:(%b)|%b|x-(?:%b)|authentication-results(?=:%b))%b"
    % (
        b"|".join(sorted({*MAIN_FIELDS, *_LACKED_MARKS})),
        b"|".join(_DELIVERY),
        b"|".join([*_X_DELIVERY, _X_VERDICT]),
        OWN_RESULTS,
        VALUE,
    )
)


def is_verdict_header(name: bytes) -> bool:
    """Whether a lower-case header name holds a spam filter's verdict, ours or another's."""
    return _VERDICT.fullmatch(name) is not None


def _unfolded(value: bytes, most: int | None = FIELD_BYTES) -> bytes:
    return value.strip()[:most].replace(b"\n", b"").replace(b"\t", b" ")


def all_fields(head: bytes) -> list[Field]:
    return [(name.lower(), name, _unfolded(value, None)) for name, value in _FIELD.findall(head)]


@functools.lru_cache(64)
def _named(name: bytes) -> re.Pattern[bytes]:
    return re.compile(rb"\n%b%b" % (re.escape(name), VALUE), re.I)


def first_value(head: bytes, name: bytes) -> bytes:
    found = _named(name).search(head)
    return _unfolded(found[1]) if found else b""


def every_value(head: bytes, name: bytes, most: int, size: int) -> list[bytes]:
    """The first `size` bytes of each of the first `most` fields of that name."""
    return [_unfolded(found[1], size) for found in itertools.islice(_named(name).finditer(head), most)]


@functools.lru_cache(128)
def content_fields(head: bytes) -> Mapping[bytes, bytes]:
    """The first value of each of CONTENT_FIELDS in a part's head. Text parts mostly have one of a few heads."""
    first: dict[bytes, bytes] = {}
    for name, value in _CONTENT_FIELD.findall(head):
        if name.lower() in first:
            _note_repeat(first, name.lower(), value)
        else:
            first[name.lower()] = _unfolded(value)
    return first


def _note_repeat(first: dict[bytes, bytes], name: bytes, value: bytes) -> None:
    if name in _LAST and _unfolded(value).lower() != first[name].lower():
        first[_LAST[name]] = _unfolded(value)


def _without_made_up_fields(head: bytes, mark: bytes) -> bytes:
    lacked = first_value(head, mark).lower()
    for name in MADE_UP_FIELDS:
        head = _named(name).sub(b"", head) if name in lacked else head
    return _named(mark).sub(b"", head)


def as_sent(head: bytes, subject_tags: tuple[str, ...]) -> tuple[bytes, dict[bytes, bytes]]:
    """The head less what delivery added, and the first value of each of MAIN_FIELDS. Other fields cost no step."""
    first: dict[bytes, bytes] = {}
    kept: list[bytes] = []
    at = 0
    for found in _NOTABLE.finditer(head.lower()):
        name = found[1]
        if name in _LACKED_MARKS:
            return as_sent(_without_made_up_fields(head, name), subject_tags)
        start, end = found.span(2)
        if name == b"subject":
            tagged = _tags(subject_tags).match(head, start, end)
            if tagged and tagged.end() == end:  # a missing subject and an empty one look the same once tagged
                name = None
            elif tagged and tagged[1]:
                kept += head[at:start], b" "
                at = start = tagged.end()
        if name is None:
            kept.append(head[at : found.start()])
            at = end
        elif name in first:
            _note_repeat(first, name, head[start:end])
        else:
            first[name] = _unfolded(head[start:end])
    return b"".join([*kept, head[at:]]) if kept else head, first


@functools.lru_cache(16)
def _tags(tags: tuple[str, ...]) -> re.Pattern[bytes]:
    known = sorted(filter(None, (tag.strip() for tag in tags + _COMMON_TAGS)), key=len, reverse=True)
    return re.compile(rb"\s*+((?>(?:%b)\s*+)*+)" % b"|".join(re.escape(tag.encode()) for tag in known))
