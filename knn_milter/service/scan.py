"""One message's way to its ruling: features, evidence, a verdict for each recipient, and then the lists and actions."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

from knn_milter.config import Config
from knn_milter.extract.features import Extractor
from knn_milter.mail.content import Content
from knn_milter.mail.envelope import Envelope
from knn_milter.mail.message import Message
from knn_milter.model.decision import decide
from knn_milter.model.evidence import Evidence
from knn_milter.model.model import Model
from knn_milter.policy import Policy, Ruling
from knn_milter.policy.ruling import Recipient
from knn_milter.service.live import LiveModel
from knn_milter.signals.completing import Completer
from knn_milter.signals.correspondents import from_own_mail
from knn_milter.store import Store
from knn_milter.store.recent import RecentMail
from knn_milter.verdict import Verdict


class Scan(NamedTuple):
    content: Content
    evidence: Evidence
    ruling: Ruling
    recipient: Recipient  # the most lenient one, before the lists
    model: Model


class Scanner:
    """For one thread at a time."""

    def __init__(
        self, config: Config, policy: Policy, model: Model, extractor: Extractor | None = None,
        completer: Completer | None = None,
    ) -> None:  # fmt: skip
        self.model, self._config, self._policy = model, config, policy
        self.extractor = extractor or Extractor(model.generation.recipe(config))
        self._completer, self._recent = completer or Completer.of(config), RecentMail(config.state_dir, config.recent)

    @classmethod
    def of_store(cls, config: Config, store: Store) -> Scanner:
        """With the model as it is now."""
        policy, live = Policy(config), LiveModel(config, store)
        return cls(config, policy, live.model(), live.extractor)

    def with_model(self, model: Model) -> Scanner:
        """It takes this one's place."""
        old, new = self.model.generation, model.generation
        scanner = copy.copy(self)
        scanner.model = model
        if (old.keywords, old.retired) != (new.keywords, new.retired):
            scanner.extractor = Extractor(new.recipe(self._config))
        return scanner

    def scan(self, message: Message, envelope: Envelope) -> Scan:
        return self.scan_all([message], envelope)[0]

    def scan_all(self, messages: Sequence[Message], envelope: Envelope) -> list[Scan]:
        """A batch goes through one step after another, which keeps each step in the processor's caches."""
        for message in messages:
            self._add_signals(message)
        recipients, scans = self._policy.recipients(envelope), []
        for features, evidence in self.model.weigh(self.extractor.extract(messages)):
            verdicts = [(recipient, self._verdict(evidence, recipient)) for recipient in recipients]
            ruling = self._policy.rule(features.message, features.content, envelope, verdicts)
            recipient, _ = verdicts[0] if len(verdicts) == 1 else min(verdicts, key=lambda pair: pair[1].score)
            scans.append(Scan(features.content, evidence, ruling, recipient, self.model))
        return scans

    def _verdict(self, evidence: Evidence, recipient: Recipient) -> Verdict:
        return decide(evidence, recipient.user, recipient.theta or self._config.model.theta)

    def _add_signals(self, message: Message) -> None:
        """Those from the network are there already, since they have to be awaited."""
        signals, lists = self._completer.complete(message).signals, self.model.generation.known_lists
        if signals.envelope and (found := from_own_mail(message, self._recent.noted, lists)):
            message.signals = signals._replace(found=signals.found | found)
