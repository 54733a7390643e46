"""Settings of the `imap` command."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from knn_milter.config.schema import Invalid, setting


@dataclass(frozen=True)
class Imap:
    host: str = setting("", "The IMAP server, as its certificate names it.")
    port: int | None = setting(None, "null: 993, or 143 for starttls.", low=1, high=65535)
    security: Literal["tls", "starttls"] = setting("tls", "tls or starttls. The certificate is always verified.")
    ca_file: Path | None = setting(None, "Certificates to trust, in PEM. null: the system's.")
    user: str = setting("", "The login name.")
    password_file: Path | None = setting(None, "A file whose first line is the password.")
    token_command: str = setting("", "For OAuth 2, in place of password_file: a shell command that prints the token.")
    address: str = setting("", "The account's address, as for `learn --user`. Empty: the login name.")
    inbox: str = setting("INBOX", "The folder of ham and new mail.")
    junk: str = setting("", "The folder of spam. Empty: the one that is marked, or else named, as Junk.")
    review_days: float = setting(1.0, "Mail that nobody moved counts once it was read this long ago.", low=0)
    max_messages: int = setting(10_000, "Only this many of each folder's latest messages are looked at.", low=1)

    def __post_init__(self) -> None:
        if self.token_command and self.password_file:
            raise Invalid("token_command", "takes the place of password_file; remove one of them")
