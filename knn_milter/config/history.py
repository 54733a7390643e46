"""Settings of the history and of the web console."""

from dataclasses import dataclass
from typing import Literal

from knn_milter.config import entries
from knn_milter.config.schema import Invalid, setting


@dataclass(frozen=True)
class History:
    days: int = setting(14, "Days for which a verdict is kept, with its envelope and subject. 0: no history.", 0, 366)
    max_megabytes: int = setting(2000, "Beyond this size, the oldest go sooner.", low=10)
    copies: Literal["flagged", "all", "none"] = setting(
        "flagged", "Which mail has its bounded copy kept, to read and to learn: flagged (spam or unsure), all or none."
    )


@dataclass(frozen=True)
class Web:
    socket: str = setting("", "As milter.socket, such as inet:127.0.0.1:7831. Empty: no console.")
    socket_mode: str = setting("0660", "Permissions of a unix socket, in octal.")
    socket_group: str = setting("", "The group of a unix socket, such as your web server's.")
    hosts: tuple[str, ...] = setting((), "The names that browsers reach it by. localhost and IP addresses always work.")

    def __post_init__(self) -> None:
        checks = {
            "socket": (entries.parse_socket, [self.socket] if self.socket else []),
            "socket_mode": (entries.parse_mode, [self.socket_mode]),
            "hosts": (entries.parse_host, self.hosts),
        }
        for key, (parse, texts) in checks.items():
            try:
                for text in texts:
                    parse(text)
            except ValueError as error:
                raise Invalid(key, str(error)) from None
