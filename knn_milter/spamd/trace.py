"""The protocol has no envelope. This reads one from what the mail server put on top of a message.

A sender can write nothing above the newest Received header, so only that and the fields above it count.
"""

import re
from typing import NamedTuple

from knn_milter.mail.envelope import Envelope
from knn_milter.mail.fields import VALUE, first_value
from knn_milter.signals.received import hops

_RECEIVED = re.compile(rb"\nreceived" + VALUE, re.IGNORECASE)
_QUEUE_ID = re.compile(rb"\sid ([\w.-]{1,64})[\s;]")
_ADDRESS = re.compile(rb'<(?>"(?>\\.|[^"])*+"|[^<>])*+>')  # in quotes, one can imitate a queue id
_LONGEST_NAME, _RECEIVED_BYTES = 1000, 2000


class Trace(NamedTuple):
    envelope: Envelope
    knows_sender: bool
    queue_id: str


def read_trace(fields: bytes) -> Trace | None:
    """None unless the newest Received header names a mail server that handed the message over."""
    received = _RECEIVED.search(fields)
    if not received or not (hop := next(hops(received[0]))).client:
        return None
    above = fields[: received.start()]
    # Exim writes the X- fields for its scanners, and delivery writes the others.
    sender = first_value(above, b"x-envelope-from") or first_value(above, b"return-path")
    recipients = (first_value(above, b"x-envelope-to") or first_value(above, b"envelope-to")).split(b",")
    envelope = Envelope(str(hop.client), hop.helo, _address(sender), tuple(filter(None, map(_address, recipients))))
    queue_id = _QUEUE_ID.search(_ADDRESS.sub(b"", received[1][:_RECEIVED_BYTES]))
    return Trace(envelope, bool(sender), queue_id[1].decode() if queue_id else "")


def _address(value: bytes) -> str:
    return value.strip(b"<> ")[:_LONGEST_NAME].decode(errors="replace")
