"""Settings of our own DKIM, ARC and DMARC checks."""

import re
import socket
from dataclasses import dataclass
from functools import cached_property

from knn_milter.config import entries
from knn_milter.config.schema import Invalid, setting

_NOT_IN_NAME = r"[^A-Za-z0-9._-]"
_LONGEST_NAME = 253


@dataclass(frozen=True)
class Authentication:
    name: str = setting("", "Starts our Authentication-Results header. Empty: `knn-milter.` and this machine's name.")
    arc_sealers: tuple[str, ...] = setting(
        ("google.com", "microsoft.com", "messagingengine.com"),
        "Forwarders, by the d= of their ARC-Seal, that are believed when they say that the From domain passed.",
    )

    def __post_init__(self) -> None:
        if re.search(_NOT_IN_NAME, self.name) or len(self.name) > _LONGEST_NAME:
            raise Invalid("name", f"must be a host name in ASCII, such as mx.example.com, not {self.name!r}")
        for sealer in self.arc_sealers:
            try:
                is_domain = "@" not in entries.parse_name(sealer)
            except ValueError:
                is_domain = False
            if not is_domain:
                raise Invalid("arc_sealers", f"{sealer!r} is not a domain, such as lists.example.org")

    @cached_property
    def authserv_id(self) -> str:
        """Other checkers use the bare host name, and their headers must not pass for forgeries of ours."""
        return self.name or f"knn-milter.{re.sub(_NOT_IN_NAME, '', socket.gethostname()) or 'localhost'}"

    @cached_property
    def sealers(self) -> frozenset[str]:
        return frozenset(map(entries.parse_name, self.arc_sealers))
