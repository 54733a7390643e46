"""What was found out about a message's sender when it came. Plain values, so that a verdict can be replayed."""

import enum
from typing import NamedTuple

from knn_milter.mail.envelope import Envelope


class Signal(enum.StrEnum):
    """Rules refer to these by name, and stored examples hold the names."""

    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[str]) -> str:
        return name

    # Authentication
    SPF_PASS = enum.auto()
    SPF_FAIL = enum.auto()
    SPF_SOFTFAIL = enum.auto()
    DKIM_PASS = enum.auto()
    DKIM_FAIL = enum.auto()  # it is signed, and no signature holds
    DMARC_PASS = enum.auto()
    DMARC_FAIL = enum.auto()  # under any policy
    DMARC_REFUSED = enum.auto()  # and the policy is quarantine or reject
    FROM_VERIFIED = enum.auto()  # DKIM or SPF vouches for the one From domain, with a DMARC record or without
    FROM_UNVERIFIED = enum.auto()  # all was asked and answered, and nothing vouches for it
    FORWARDED = enum.auto()  # a forwarder that the site trusts saw the From domain pass

    # The client
    NO_REVERSE_DNS = enum.auto()
    REVERSE_DNS_UNCONFIRMED = enum.auto()  # its name does not lead back to its address
    REVERSE_DNS_GENERIC = enum.auto()  # its name is one of a pool's, made from its address
    HELO_INVALID = enum.auto()  # neither a full domain name nor its own address
    CLIENT_LISTED = enum.auto()
    LINK_LISTED = enum.auto()

    # The site's own mail
    CORRESPONDENT = enum.auto()  # the verified sender is someone whom the recipient has written to
    REPLY_TO_OURS = enum.auto()  # it answers mail that the site sent, from a verified site that this went to
    KNOWN_LIST = enum.auto()  # it came through a verified mailing list that the site knows
    BOUNCE_OF_OURS = enum.auto()
    BACKSCATTER = enum.auto()  # a bounce of mail that the site never sent

    # Impersonation
    FROM_OWN_DOMAIN = enum.auto()
    FROM_LOOKALIKE_DOMAIN = enum.auto()
    FROM_OWN_NAME = enum.auto()  # one of the site's people, at an address that is not the site's


class Signals(NamedTuple):
    """Mail that was never seen arriving has none."""

    found: frozenset[str] = frozenset()  # of Signal
    verified: tuple[str, ...] = ()  # the domains that a DKIM signature or SPF proved, in ASCII and lower case
    envelope: Envelope | None = None


NO_SIGNALS = Signals()

Note = tuple[str, ...]  # a fact about outgoing mail, from which later signals follow


class Noted(NamedTuple):
    """When a note was made."""

    first: float
    last: float
