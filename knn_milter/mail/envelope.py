"""What SMTP says of a message, apart from its content."""

from typing import NamedTuple


class Envelope(NamedTuple):
    """Addresses have no brackets. What is not known is empty, and so is the sender of a bounce."""

    client_ip: str = ""
    helo: str = ""
    sender: str = ""
    recipients: tuple[str, ...] = ()
