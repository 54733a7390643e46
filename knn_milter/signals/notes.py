"""What is noted of the mail that the site's users send. Notes are stored only as keyed hashes."""

import re

from knn_milter.mail.addresses import addresses, user_name
from knn_milter.mail.domains import site
from knn_milter.mail.envelope import Envelope
from knn_milter.mail.message import Message
from knn_milter.mail.signals import Note

_MESSAGE_ID = re.compile(rb"<([!-;=?-~]{1,255})>")
_MOST_RECIPIENTS = 100
_AUTOMATIC = (b"bulk", b"junk", b"list", b"auto_reply")


def sends(user: str) -> Note:
    return "sends", user


def sent(message_id: str) -> Note:
    return "sent", message_id


def mailed(user: str, recipient: str) -> Note:
    """Perhaps by a program."""
    return "mailed", user, recipient


def wrote_to(user: str, recipient: str) -> Note:
    return "wrote to", user, recipient


def may_answer(message_id: str, recipient_site: str) -> Note:
    return "may answer", message_id, recipient_site


def site_of(address: str) -> str:
    return site(address.rpartition("@")[2].encode(errors="replace")).decode()


def message_ids(value: bytes) -> list[str]:
    return [found.decode() for found in _MESSAGE_ID.findall(value)]


def notes_on(message: Message, envelope: Envelope) -> list[Note]:
    """Of outgoing mail. Its head is enough."""
    if not envelope.sender:
        return []
    authors = [author.decode(errors="replace") for author in addresses(message.header(b"from"))[:1]]
    users = {user_name(address) for address in (envelope.sender, *authors)}
    recipients = {user_name(address) for address in envelope.recipients[:_MOST_RECIPIENTS]}
    ids = message_ids(message.header(b"message-id"))[:1]
    notes = [sends(user_name(envelope.sender)), *map(sent, ids)]
    notes += [mailed(user_name(envelope.sender), recipient) for recipient in recipients]
    if not _is_automatic(message):  # an out-of-office notice answers spam too
        notes += [wrote_to(user, recipient) for user in users for recipient in recipients - users]
        notes += [may_answer(each, other) for each in ids for other in set(map(site_of, recipients))]
    return notes


def _is_automatic(message: Message) -> bool:
    return (
        message.header(b"auto-submitted").lower().startswith(b"auto")
        or message.header(b"precedence").lower() in _AUTOMATIC
        or b"disposition-notification" in message.header(b"content-type").lower()
    )
