"""Settings of a cluster."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from knn_milter.config.schema import Invalid, setting

_LOGIN_WITH_PASSWORD = re.compile(r"://[^@]*:.*@")


@dataclass(frozen=True)
class Cluster:
    database: str = setting("", "Such as postgresql://knn@db.example.com/knn, with no password. Empty: no cluster.")
    password_file: Path | None = setting(None, "A file whose first line is the database's password.")
    ca_file: Path = setting(
        Path("/etc/ssl/certs/ca-certificates.crt"), "Certificates to trust, in PEM. TLS to another host is verified."
    )
    node: str = setting("", "This server's name in `status`. Empty: its host name.")

    def __post_init__(self) -> None:
        # No error quotes the URL, which may hold a password.
        if self.database and not self.database.startswith(("postgresql://", "postgres://")):
            raise Invalid("database", "must be a URL, such as postgresql://knn@db.example.com/knn")
        if _LOGIN_WITH_PASSWORD.search(self.database) or "password=" in unquote(self.database):
            raise Invalid("database", "holds a password; put that in a file, and name it in cluster.password_file")
