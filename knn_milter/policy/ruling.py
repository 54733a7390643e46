"""From each recipient's verdict to one verdict and one action."""

import enum
import logging
from collections.abc import Iterable
from typing import NamedTuple

from knn_milter.config import Config
from knn_milter.config.entries import parse_name
from knn_milter.config.serving import Actions
from knn_milter.mail.addresses import user_name
from knn_milter.mail.content import Content
from knn_milter.mail.envelope import Envelope
from knn_milter.mail.message import Message
from knn_milter.policy.console_lists import joined
from knn_milter.policy.lists import ListPair, Mail, names
from knn_milter.verdict import Verdict

log = logging.getLogger(__name__)

LISTED_SCORE = 100.0  # of a blocked message, and negated of an allowed one
_SEVERITY = {"ham": 0, "unsure": 1, "spam": 2}


class Action(enum.IntEnum):
    """From the most lenient to the least."""

    ACCEPT = 0
    HOLD = 1
    REJECT = 2


class Ruling(NamedTuple):
    verdict: Verdict
    action: Action = Action.ACCEPT
    subject_tag: str = ""


class Recipient(NamedTuple):
    """The settings in force for a recipient, with all that it inherits."""

    theta: float | None
    actions: Actions
    lists: tuple[ListPair, ...]  # the most specific first, and none that is empty
    user: str = ""  # as their reports name them


class Policy:
    def __init__(self, config: Config) -> None:
        """Reads the list files. A fault in one is a UserError."""
        self._authserv_ids = config.authserv_ids
        site_lists = ListPair(joined(config.allow, config.state_dir), joined(config.block, config.state_dir))
        self._site = Recipient(None, config.actions, (site_lists,) if site_lists else ())
        self._profiles: dict[str, Recipient] = {}
        recipients = {parse_name(name): recipient for name, recipient in config.recipients.items()}
        for name in sorted(recipients, key=len):  # a parent's name is shorter than its child's
            own, parent = recipients[name], self._profile(name if "@" in name else f"@{name}")
            lists = tuple(filter(None, [ListPair(own.allow, own.block), *parent.lists]))
            self._profiles[name] = Recipient(own.theta or parent.theta, own.actions or parent.actions, lists)
        if not (config.dns.enabled or config.authserv_ids):
            self._warn_of_entries_that_need_proof()

    @property
    def uses_client(self) -> bool:
        """Whether the client's address can change a ruling."""
        return any(pair.uses_client for pair in self._list_pairs())

    def recipients(self, envelope: Envelope) -> list[Recipient]:
        """Without any, the site stands for one."""
        addresses = [address.lower() for address in envelope.recipients]
        return [self._profile(address)._replace(user=user_name(address)) for address in addresses] or [self._site]

    def rule(
        self, message: Message, content: Content, envelope: Envelope, verdicts: Iterable[tuple[Recipient, Verdict]]
    ) -> Ruling:
        """Apply each recipient's lists and actions, and take the most lenient ruling."""
        rulings, mail = [], None
        listed: dict[ListPair, bool | None] = {}
        for recipient, verdict in verdicts:
            for pair in recipient.lists:
                if pair not in listed:
                    mail = mail or Mail(
                        message, content, envelope.client_ip, envelope.sender.lower(), self._authserv_ids
                    )
                    listed[pair] = pair.is_spam(mail)
                if listed[pair] is not None:
                    verdict = _overruled(verdict, bool(listed[pair]))
                    break
            rulings.append(_act(verdict, recipient.actions))
        return rulings[0] if len(rulings) == 1 else _most_lenient(rulings)

    def _list_pairs(self) -> set[ListPair]:
        return {pair for profile in (self._site, *self._profiles.values()) for pair in profile.lists}

    def _warn_of_entries_that_need_proof(self) -> None:
        if names := {name for pair in self._list_pairs() for name in pair.names_that_need_proof()}:
            log.warning(
                "the allow list can never match %s%s: with dns.enabled off and no authserv_ids, no sender is verified. "
                "Change one of those, or write `via NETWORK` after the entry",
                min(names),
                f" and {len(names) - 1} more" if len(names) > 1 else "",
            )

    def _profile(self, recipient: str) -> Recipient:
        if not self._profiles:
            return self._site
        return next((self._profiles[name] for name in names(recipient) if name in self._profiles), self._site)


def _overruled(verdict: Verdict, spam: bool) -> Verdict:
    if spam:
        return verdict._replace(verdict="spam", score=LISTED_SCORE, reason="block-list")
    return verdict._replace(verdict="ham", score=-LISTED_SCORE, reason="allow-list")


def _act(verdict: Verdict, actions: Actions) -> Ruling:
    if verdict.verdict != "spam":
        return Ruling(verdict)
    if actions.reject_score is not None and verdict.score >= actions.reject_score:
        return Ruling(verdict, Action.REJECT, actions.tag)  # for the front ends that cannot refuse mail
    held = actions.hold_score is not None and verdict.score >= actions.hold_score
    return Ruling(verdict, Action.HOLD if held else Action.ACCEPT, actions.tag)


def _most_lenient(rulings: list[Ruling]) -> Ruling:
    verdict = min((ruling.verdict for ruling in rulings), key=lambda v: (_SEVERITY[v.verdict], v.score))
    return min(rulings, key=lambda ruling: (ruling.action, ruling.subject_tag))._replace(verdict=verdict)
