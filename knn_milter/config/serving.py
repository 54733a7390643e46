"""Settings of the milter, and of what it does with a verdict."""

import functools
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from knn_milter.config import entries
from knn_milter.config.learning import check_theta
from knn_milter.config.schema import Invalid, setting
from knn_milter.verdict import REQUIRED

_NOT_TAGS = ("true", "false", "yes", "no", "on", "off", "none")


def check_entries(key: str, parse: Callable[[str], Any], texts: Iterable[str]) -> None:
    try:
        for text in texts:
            parse(text)
    except ValueError as error:
        raise Invalid(key, str(error)) from None


@dataclass(frozen=True)
class Milter:
    socket: str = setting("unix:/run/knn-milter/milter.sock", "`unix:/path` or `inet:host:port`.")
    socket_mode: str = setting("0660", "Permissions of a unix socket, in octal.")
    socket_group: str = setting("", "The group of a unix socket. Empty: the one that a new file in its folder gets.")
    workers: int = setting(2, "Worker processes.", low=1, high=64)
    deadline: float = setting(10.0, "Seconds after which a message is accepted without a verdict.", low=0.1, high=300)
    max_connections: int = setting(1000, "Connections that one worker scans. Mail on further ones is only marked.", 1)
    max_recipients: int = setting(1000, "Recipients whose settings count. Mail to more gets headers but no action.", 1)
    shadow: bool = setting(False, "Write X-Knn-* headers, leave X-Spam-* headers alone and take no action.")
    keep_spam_flag: bool = setting(False, "Mail that a filter before this one has flagged as spam stays flagged.")
    skip_authenticated: bool = setting(True, "Mail from clients that logged in passes untouched.")
    skip_networks: tuple[str, ...] = setting((), "Mail from these networks passes untouched.")
    metrics: str = setting("", "`host:port` for Prometheus metrics, such as 127.0.0.1:9830. Empty: off.")

    def __post_init__(self) -> None:
        check_entries("socket", entries.parse_socket, [self.socket])
        check_entries("skip_networks", entries.parse_network, self.skip_networks)
        check_entries("metrics", entries.parse_inet, filter(None, [self.metrics]))
        check_entries("socket_mode", entries.parse_mode, [self.socket_mode])


@dataclass(frozen=True)
class Actions:
    subject_tag: str = setting("", 'Put before the subject of spam, such as "[SPAM]". Empty: nothing.')
    hold_score: float | None = setting(None, "Spam with this score or more is held in the queue. null: none.", REQUIRED)
    reject_score: float | None = setting(None, "Spam with this score or more is refused. null: none.", REQUIRED)

    def __post_init__(self) -> None:
        if not re.fullmatch("[ -~]{0,60}", self.subject_tag):
            raise Invalid("subject_tag", "must be at most 60 printable ASCII characters")
        if self.tag.lower() in _NOT_TAGS:
            raise Invalid("subject_tag", f'is the tag itself, such as "[SPAM]", or "" for none, and not {self.tag!r}')
        if self.hold_score and self.reject_score and self.reject_score <= self.hold_score:
            raise Invalid("reject_score", "must be above hold_score, or nothing would be held")

    @property
    def tag(self) -> str:
        return self.subject_tag.strip()


@dataclass(frozen=True)
class Lists:
    senders: tuple[str, ...] = setting((), "Addresses, domains (with their subdomains) and client networks.")
    sender_files: tuple[Path, ...] = setting((), "Files of senders, one a line.")
    phrases: tuple[str, ...] = setting((), "Keywords and phrases in the subject or the visible text.")
    phrase_files: tuple[Path, ...] = setting((), "Files of keywords and phrases, one a line.")

    def __post_init__(self) -> None:
        check_entries("senders", self.parse_sender, self.senders)
        check_entries("phrases", entries.parse_phrase, self.phrases)

    def parse_sender(self, text: str) -> entries.Sender:
        return entries.parse_sender(text, allowing=False)


@dataclass(frozen=True)
class AllowLists(Lists):
    def parse_sender(self, text: str) -> entries.Sender:
        return entries.parse_sender(text, allowing=True)


@dataclass(frozen=True)
class Recipient:
    theta: float | None = setting(None, "The vote that makes a message spam. null: inherited.", 0, 1)
    actions: Actions | None = setting(None, "Replaces the inherited actions as a whole. null: inherited.")
    allow: AllowLists = setting(AllowLists(), "Asked before the inherited lists.")
    block: Lists = setting(Lists(), "Asked before the inherited lists.")

    def __post_init__(self) -> None:
        check_theta(self.theta)


@dataclass(frozen=True)
class Serving:
    """The top-level settings that `Config` inherits."""

    milter: Milter = setting(Milter(), "The service that the mail server talks to.")
    actions: Actions = setting(Actions(), "What happens to spam besides getting headers.")
    authserv_ids: tuple[str, ...] = setting(
        (), "Other checkers' Authentication-Results headers are believed only if they start with one of these names."
    )
    allow: AllowLists = setting(
        AllowLists(),
        "Mail that is always ham. An address or domain needs aligned DKIM, SPF or DMARC, "
        "unless `via NETWORK...` or `unverified` follows it.",
    )
    block: Lists = setting(Lists(), "Mail that is always spam.")
    recipients: dict[str, Recipient] = setting(
        {},
        "theta, actions, allow and block for a recipient address or domain. With several recipients the most "
        "lenient wins. For example:\n"
        "recipients: {example.org: {actions: {reject_score: 15}}, abuse@example.org: {theta: 0.99, actions: {}}}",
    )

    def __post_init__(self) -> None:
        check_entries("recipients", entries.parse_name, self.recipients)
        if len(set(map(entries.parse_name, self.recipients))) < len(self.recipients):
            raise Invalid("recipients", "names one address or domain twice, in different spellings")

    @functools.cached_property
    def subject_tags(self) -> tuple[str, ...]:
        """Every tag that these settings can put before a subject."""
        every = [self.actions, *(recipient.actions for recipient in self.recipients.values())]
        return tuple(dict.fromkeys(actions.tag for actions in every if actions and actions.tag))
