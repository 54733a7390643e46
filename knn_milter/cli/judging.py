"""The milter's verdict on a message that comes without an envelope."""

import argparse
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from knn_milter.config import Config
from knn_milter.extract.message import Message
from knn_milter.policy import Policy
from knn_milter.store import Store
from knn_milter.verdict import Verdict

if TYPE_CHECKING:
    from knn_milter.classify import Evidence


def add_recipient(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--user", metavar="ADDRESS", help="judge for this recipient, by their settings and reports")


class Judge:
    def __init__(self, config: Config, recipient: str | None) -> None:
        from knn_milter.classify import Live  # after the arguments are parsed, so that --help is quick

        self.subject_tags, self._recipients = config.subject_tags, (recipient.lower(),) if recipient else ()
        self._policy = Policy(config)
        with Store(config.state_dir, readonly=True) as store:
            self.classifier = Live(config, store).classifier

    def __call__(self, messages: Sequence[Message]) -> list[tuple["Evidence", Verdict]]:
        classifier, judge = self.classifier, self._policy.judge
        weighed = classifier.weigh_all(messages)
        return [(evidence, judge(classifier, evidence, "", "", self._recipients).verdict) for evidence in weighed]


def verdict_fields(source: str, message: Message, verdict: Verdict) -> dict[str, Any]:
    return {"source": source, "id": message.id} | verdict._asdict()
