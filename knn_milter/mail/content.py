"""What a reader sees of a message, and what was noticed while reading it."""

import enum
from typing import NamedTuple


class Fact(enum.IntFlag):
    """Findings that no pattern can express. Rules refer to them by name."""

    DAMAGED = enum.auto()  # a missing boundary, a broken encoding, too many parts, or a PDF that stalls
    CLIPPED = enum.auto()  # headers, text or styles beyond the limits
    UNKNOWN_CHARSET = enum.auto()
    BASE64_TEXT = enum.auto()
    HTML = enum.auto()
    HTML_ONLY = enum.auto()  # no plain alternative
    EMPTY = enum.auto()  # no visible text outside attachments
    HIDDEN_TEXT = enum.auto()  # more than a newsletter's preview line
    IMAGE_ONLY = enum.auto()  # pictures and hardly any text
    FORM = enum.auto()
    SCRIPT = enum.auto()  # a script, frame or embedded object
    LINK_MISMATCH = enum.auto()  # a link's text names one site and its target another
    INVISIBLE_CHARACTERS = enum.auto()  # inside Latin words
    LOOKALIKES = enum.auto()  # letters of another script inside Latin words, or styled letters
    FOREIGN_REPLY_TO = enum.auto()  # replies go to another site than the sender's
    ADDRESS_IN_NAME = enum.auto()  # the sender's display name holds an address at another site
    TO_SELF = enum.auto()
    OTHER_REPLY_TO = enum.auto()  # replies go to another address than the sender's
    SAME_SITE = enum.auto()  # the sender is at the site of the first recipient in To
    RECIPIENT_IN_NAME = enum.auto()  # the sender is elsewhere, but its display name holds that site


class Content(NamedTuple):
    """All bytes are UTF-8, with invisible characters removed, look-alikes folded and white space collapsed."""

    head: bytes  # a line a header: `Name: value`, unfolded and decoded, less all that delivery adds
    subject: bytes
    text: bytes  # visible text, on one line: the body's, and then that of invitations and attached documents
    links: bytes  # a line for each link that is shown: its target, a space, its text
    attachments: bytes  # a line an attachment: its MIME type, a space, its name
    markup: bytes  # MIME types, charsets and encodings, then the tags of what is shown, all between spaces
    facts: int  # of Fact
    enclosed_at: int = -1  # where in `text` that of the first enclosed message starts, if there is one
    hidden: bytes = b""  # text of the shown parts that the reader does not see, on one line
    alternatives: tuple[bytes, ...] = ()  # the visible text of each alternative that is not the one shown
