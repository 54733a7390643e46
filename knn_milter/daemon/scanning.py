"""All that the service asks of the classifier, the policy and the store."""

import functools
from dataclasses import dataclass

from knn_milter.classify import Classifier, Live
from knn_milter.config import Config
from knn_milter.daemon import heap
from knn_milter.daemon.metrics import ModelSummary
from knn_milter.envelope import Envelope
from knn_milter.example import Claim, Example
from knn_milter.extract.message import Message, read_message
from knn_milter.knn import Index
from knn_milter.knn.arrays import MakeIndex
from knn_milter.policy import Policy, Ruling
from knn_milter.store import Head, Store

# It takes every path that has compiled code of its own, so that no real message waits for the compiler.
_WARM_UP = (
    "From: Desk <desk@example.com>\nSubject: Caf\u00e9\nContent-Type: text/html; charset=utf-8\n\n"
    '<p>W\u200barm &amp; ready, with words enough to count as a report: <a href="https://example.com/">go</a></p>\n'
).encode()
_ON_THE_CPU = functools.partial(Index, backend="cpu")  # a process that has touched a GPU cannot fork


def _warm(classifier: Classifier) -> Classifier:
    classifier.decide(classifier.weigh(read_message(_WARM_UP)))
    return classifier


@dataclass(frozen=True)
class Setup:
    """All that a reload replaces."""

    config: Config
    policy: Policy

    @classmethod
    def load(cls, config: Config) -> "Setup":
        """Check the lists and the rules, and load the compiled code, which workers that are forked later share."""
        policy = Policy(config)
        classifier = Live(config, None, _ON_THE_CPU).classifier
        message = read_message(_WARM_UP)
        classifier.learn([(Example(message.id, 1, 0.0, (Claim("", True, 0.0, is_report=True),)), message)])
        _warm(classifier)
        heap.release()
        return cls(config, policy)


def compile_for_store(config: Config) -> None:
    """The model in force runs a set of rules of its own."""
    with Store(config.state_dir, readonly=True) as store:
        _warm(Live(config, store, _ON_THE_CPU).classifier)


class LoadedModel:
    """A worker's model, warm before it is used. One thread may scan while another refreshes."""

    def __init__(self, setup: Setup, with_store: bool, make_index: MakeIndex) -> None:
        self.summary: ModelSummary | None = None  # None without the store
        self._policy = setup.policy
        self._store = _open(setup.config) if with_store else None
        self._live = Live(setup.config, self._store, make_index)
        self._classifier = _warm(self._live.classifier)
        self._summarised: Head | None = None
        self._summarise()
        heap.release()

    def scan(self, message: Message, envelope: Envelope) -> Ruling:
        classifier = self._classifier
        evidence = classifier.weigh(message)
        return self._policy.judge(classifier, evidence, envelope.client_ip, envelope.sender, envelope.recipients)

    def refresh(self) -> None:
        """Take up new examples and models."""
        self._live.refresh()
        if self._live.classifier is not self._classifier:
            self._classifier = _warm(self._live.classifier)
            heap.release()
        self._summarise()

    def _summarise(self) -> None:
        """After any change to the store."""
        if self._store is None or (head := self._store.head()) == self._summarised:
            return
        stored = self._store.summary() or {}
        self._summarised = head
        self.summary = ModelSummary(
            generation=stored.get("generation", 0),
            references=stored.get("references", 0),
            published=stored.get("published", 0.0),
        )


def _open(config: Config) -> Store:
    """For reading only, so that no writer can hold a worker up. A missing store is created first."""
    if not (config.state_dir / "data.mdb").exists():
        with Store(config.state_dir):
            pass
    return Store(config.state_dir, readonly=True)
