"""Settings of the `imap` command."""

from dataclasses import dataclass

from knn_milter.config.schema import setting


@dataclass(frozen=True)
class Imap:
    host: str = setting("", "The IMAP server.")
