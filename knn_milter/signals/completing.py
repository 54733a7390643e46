"""The signals that need no network and no record, so that they can be worked out again for a stored example."""

from dataclasses import dataclass

from knn_milter.config import Config
from knn_milter.mail.message import Message
from knn_milter.signals.authentication import signals_of
from knn_milter.signals.impersonation import Identity, impersonation, read_identity


@dataclass(frozen=True)
class Completer:
    """It can be sent to another process."""

    authserv_ids: tuple[str, ...]
    identity: Identity

    @classmethod
    def of(cls, config: Config) -> Completer:
        return cls(config.authserv_ids, read_identity(config.site))

    def complete(self, message: Message) -> Message:
        message.signals = signals_of(message, self.authserv_ids)
        if posing := impersonation(message, self.identity):
            message.signals = message.signals._replace(found=message.signals.found | posing)
        return message
