"""The header fields that ordinary mail has. They are the ones that count when a flood of others would drown them."""

import re

FLOOD = 100  # fields, which hardly any real mail has
_NAMES = (
    "from sender to cc reply-to subject date message-id in-reply-to references organization user-agent importance "
    "precedence errors-to auto-submitted thread-index thread-topic mime-version content-type content-language "
    "content-transfer-encoding content-disposition dkim-signature list-id list-post list-help list-archive "
    "list-subscribe list-unsubscribe list-unsubscribe-post x-mailer x-priority x-msmail-priority x-mimeole "
    "x-originating-ip x-sender x-beenthere x-mailman-version"
)
_FIELD = re.compile(rb"^(%b)[ \t]*+:.*+(?>\n[ \t].*+)*+" % _NAMES.replace(" ", "|").encode(), re.I | re.M)


def usual_fields(head: bytes) -> list[bytes]:
    """The first of each name, in their order and without their line ends."""
    fields: dict[bytes, bytes] = {}
    for found in _FIELD.finditer(head):
        fields.setdefault(found[1].lower(), found[0])
    return list(fields.values())
