"""One message's way to its ruling: features, evidence, a verdict for each recipient, and then the lists and actions."""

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
from knn_milter.service.live import LiveModel
from knn_milter.signals.authentication import signals_of
from knn_milter.signals.impersonation import Identity, impersonation, read_identity
from knn_milter.store import Store


class Scan(NamedTuple):
    content: Content
    evidence: Evidence
    ruling: Ruling


class Scanner:
    """For one thread at a time."""

    def __init__(
        self,
        config: Config,
        policy: Policy,
        model: Model,
        extractor: Extractor | None = None,
        identity: Identity | None = None,
    ) -> None:
        self._identity = identity or read_identity(config.site)
        self.model, self._config, self._policy = model, config, policy
        self._extractor = extractor or Extractor(model.generation.recipe(config))

    @classmethod
    def of_store(cls, config: Config, store: Store) -> "Scanner":
        """With the model as it is now."""
        policy, live = Policy(config), LiveModel(config, store)
        return cls(config, policy, live.model(), live.extractor)

    def with_model(self, model: Model) -> "Scanner":
        """It takes this one's place."""
        old, new = self.model.generation, model.generation
        has_same_features = (old.keywords, old.retired) == (new.keywords, new.retired)
        return Scanner(
            self._config, self._policy, model, self._extractor if has_same_features else None, self._identity
        )

    def scan(self, message: Message, envelope: Envelope) -> Scan:
        return self.scan_all([message], envelope)[0]

    def scan_all(self, messages: Sequence[Message], envelope: Envelope) -> list[Scan]:
        """A batch goes through one step after another, which keeps each step in the processor's caches."""
        for message in messages:
            message.signals = signals_of(message, self._config.authserv_ids)
            if posing := impersonation(message, self._identity):
                message.signals = message.signals._replace(found=message.signals.found | posing)
        recipients, scans = self._policy.recipients(envelope), []
        for features, evidence in self.model.weigh(self._extractor.extract(messages)):
            verdicts = [
                (recipient, decide(evidence, recipient.user, recipient.theta or self._config.model.theta))
                for recipient in recipients
            ]
            ruling = self._policy.rule(features.message, features.content, envelope, verdicts)
            scans.append(Scan(features.content, evidence, ruling))
        return scans
