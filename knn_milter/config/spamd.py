"""Settings of the spamd protocol."""

import re
from dataclasses import dataclass

from knn_milter.config import entries
from knn_milter.config.schema import setting
from knn_milter.config.serving import check_entries

_ACCOUNT = re.compile(r"[A-Za-z_][\w.-]*")


def parse_teller(text: str) -> str | entries.Network:
    """A local account's name, or a network."""
    if text.lower() in ("localhost", "true", "false", "yes", "no", "all"):
        raise ValueError(f"{text!r} is neither a local account nor a network such as 127.0.0.1")
    return text if _ACCOUNT.fullmatch(text) else entries.parse_network(text)


@dataclass(frozen=True)
class Spamd:
    socket: str = setting("", "As milter.socket, such as unix:/run/knn-milter/spamd.sock. Empty: off.")
    socket_mode: str = setting("0660", "Permissions of a unix socket, in octal.")
    socket_group: str = setting("", "The group of a unix socket, such as Debian-exim.")
    domain: str = setting("", "It is added to a client's user name that has no domain.")
    tell_from: tuple[str, ...] = setting(
        (), "Who may teach by TELL, in any user's name: local accounts on a unix socket, or networks on an inet one."
    )
    trust_received: bool = setting(
        False, "Take the envelope from the top of the message, and check the sender in DNS. Only for arriving mail."
    )
    max_megabytes: int = setting(256, "Of a larger message, only so much is judged, and it gets no headers.", low=1)
    max_connections: int = setting(200, "Connections that one worker serves at once. Further ones wait.", low=1)
    idle_seconds: float = setting(30.0, "A client may be silent this long, and take ten times that in all.", low=0.1)

    def __post_init__(self) -> None:
        check_entries("socket", entries.parse_socket, filter(None, [self.socket]))
        check_entries("socket_mode", entries.parse_mode, [self.socket_mode])
        check_entries("domain", entries.parse_name, filter(None, [self.domain]))
        check_entries("tell_from", parse_teller, self.tell_from)
