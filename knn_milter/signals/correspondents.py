"""What the site's own mail says of a message: a correspondent, a reply, a list that it knows, a bounce or backscatter.

Anyone can write a From address, and ids are public in a list's archive. So all but bounces need a verified sender.
"""

import email.utils
import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from knn_milter.mail.addresses import address, user_name
from knn_milter.mail.envelope import Envelope
from knn_milter.mail.message import Message
from knn_milter.mail.signals import Note, Noted, Signal
from knn_milter.signals import notes
from knn_milter.signals.lists import list_address, list_key
from knn_milter.signals.notes import message_ids, site_of

LookUp = Callable[[Sequence[Note]], Mapping[Note, Noted]]  # gives those that were made

_MOST = 20  # recipients, ids or addresses that are looked up
_BOUNCE_BYTES = 64 << 10
_BOUNCES_WITHIN = 7 * 86400  # seconds
_SENDS_WITHIN = 30 * 86400
_RETURNED_ID = re.compile(rb"^[> \t]{0,8}message-id:\s{0,20}(<[^\n]{1,257})", re.I | re.M)
_RETURNED_DATE = re.compile(rb"^[> \t]{0,8}date:([^\n]{1,80})", re.I | re.M)
_ADDRESS = re.compile(rb"(?<![\w.+=-])[\w.+=-]{1,64}+@[\w.-]{1,255}+")
_DAEMONS = (b"mailer-daemon", b"postmaster")


def from_own_mail(message: Message, look_up: LookUp, known_lists: Collection[int]) -> set[Signal]:
    envelope = message.signals.envelope or Envelope()
    users = [user_name(recipient) for recipient in envelope.recipients[:_MOST]]
    if not envelope.sender and users and _is_bounce(message):
        return _of_bounce(message, users[0], look_up)
    found: set[Signal] = set()
    if verified := {site_of(domain) for domain in message.signals.verified}:
        posts_to = list_address(message)
        posts_to = posts_to if posts_to and site_of(posts_to) in verified else ""
        if posts_to and list_key(message) in known_lists:
            found.add(Signal.KNOWN_LIST)
        meanings = dict(_meanings(message, users, posts_to))
        found.update(meanings[note] for note in look_up(list(meanings)))
    return found


def _meanings(message: Message, users: list[str], posts_to: str) -> Iterator[tuple[Note, Signal]]:
    """The notes that would speak for the message. `posts_to` is its list, if that is verified."""
    sources = [posts_to] if posts_to else []
    yield from ((notes.wrote_to(user, user_name(each)), Signal.KNOWN_LIST) for user in users for each in sources)
    if Signal.FROM_VERIFIED in message.signals.found:
        author = user_name(address(message.header(b"from")).decode(errors="replace"))
        if author != user_name(posts_to):  # a list that puts itself in From does so for its spam too
            yield from ((notes.wrote_to(user, author), Signal.CORRESPONDENT) for user in users)
        sources.append(author)
    answered = message_ids(message.header(b"references")[-2000:] + message.header(b"in-reply-to")[:500])[-_MOST:]
    for source in set(map(site_of, sources)) if answered else ():
        yield from ((notes.may_answer(each, source), Signal.REPLY_TO_OURS) for each in answered)


def _is_bounce(message: Message) -> bool:
    kind, author = message.header(b"content-type").lower(), message.header(b"from").lower()
    return b"delivery-status" in kind or any(name in author for name in _DAEMONS)


def _of_bounce(message: Message, user: str, look_up: LookUp) -> set[Signal]:
    """Backscatter only if the user's mail passes through here, and did so when the returned message was written."""
    text, now = message.body[:_BOUNCE_BYTES], time.time()
    ids = message_ids(b" ".join([message.header(b"in-reply-to")[:500], *_RETURNED_ID.findall(text)[:_MOST]]))
    named = list(dict.fromkeys(_ADDRESS.findall(message.header(b"x-failed-recipients") + b" " + text)))[:_MOST]
    by_id = [notes.sent(each) for each in ids[:_MOST]]
    # A mail server adds a missing id after us, so the address that failed must be tried as well.
    failed = {user_name(each.decode().rstrip(".")) for each in named} - {user}
    by_address = [notes.mailed(user, each) for each in failed]
    made = look_up([notes.sends(user), *by_id, *by_address])

    def any_lately(wanted: list[Note], seconds: float) -> bool:
        return any(made[note].last > now - seconds for note in wanted if note in made)

    if any_lately(by_id, _BOUNCES_WITHIN):
        return {Signal.BOUNCE_OF_OURS}
    if not ids or any(note in made for note in by_id) or any_lately(by_address, _BOUNCES_WITHIN):
        return set()
    is_watched = any_lately([notes.sends(user)], _SENDS_WITHIN)
    if is_watched and made[notes.sends(user)].first <= max(_written(text) or now, now - _BOUNCES_WITHIN):
        return {Signal.BACKSCATTER}
    return set()


def _written(text: bytes) -> float | None:
    """When the returned message was."""
    found = _RETURNED_DATE.search(text)
    try:
        date = email.utils.parsedate_tz(found[1].decode("latin-1")) if found else None
        return email.utils.mktime_tz(date) + 1 if date else None  # a date has no fractions of a second
    except ValueError, OverflowError, IndexError:
        return None
