"""A worker's scanner: warm before it is used, and kept up with the store."""

import dataclasses
import functools
import logging
from dataclasses import dataclass

from knn_milter.config import Config
from knn_milter.daemon import heap
from knn_milter.daemon.metrics import StoreFigures
from knn_milter.extract.encoder import load_encoder
from knn_milter.extract.encoder_files import find_encoder
from knn_milter.extract.features import Extractor
from knn_milter.failure import Failure, guarded
from knn_milter.knn import Index
from knn_milter.knn.arrays import MakeIndex
from knn_milter.mail.envelope import Envelope
from knn_milter.mail.message import Message, read_message
from knn_milter.model.example import ADMINISTRATOR, Claim, Example
from knn_milter.model.generation import Generation
from knn_milter.model.learner import Learner
from knn_milter.model.meaning import warm_up as warm_up_meaning
from knn_milter.model.model import Model
from knn_milter.model.reporters import MOST_STRIKES
from knn_milter.policy import Action, Policy, Ruling
from knn_milter.service.live import LiveModel
from knn_milter.service.remembering import Rememberer
from knn_milter.service.scan import Scanner
from knn_milter.signals.completing import Completer
from knn_milter.store import Store

log = logging.getLogger(__name__)

# It takes every path that has compiled code of its own, so that no real message waits for the compiler.
_WARM_UP = (
    "From: Desk <desk@example.com>\nSubject: Caf\u00e9\nContent-Type: text/html; charset=utf-8\n\n"
    + '<p>W\u200barm &amp; ready, with words enough for a report: <a href="https://example.com/">go</a></p>\n' * 8
).encode()
_ON_THE_CPU = functools.partial(Index, backend="cpu")  # a process that has touched a GPU cannot fork


def _warm(scanner: Scanner) -> Scanner:
    scanner.scan(read_message(_WARM_UP), Envelope())
    return scanner


@dataclass(frozen=True)
class Setup:
    """All that a reload replaces."""

    config: Config
    policy: Policy
    completer: Completer

    @classmethod
    def load(cls, config: Config) -> Setup:
        """Check the lists and the rules, and load the compiled code, which workers that are forked later share."""
        config = _with_encoder_loaded(config)
        policy, completer = Policy(config), Completer.of(config)
        message, report = read_message(_WARM_UP), Claim(ADMINISTRATOR, spam=False, at=0.0, is_report=True)
        extractor = Extractor(Generation().recipe(config))
        learner = Learner(config, Generation(), extractor)
        learner.learn([(Example(message.id, 1, 0.0, (report,)), message)])
        generation = dataclasses.replace(learner.generation(), trained=True)
        model = Model(config, generation, _ON_THE_CPU(generation.references))
        _warm(Scanner(config, policy, model, extractor, completer))
        if config.meaning.enabled:
            warm_up_meaning()
        del learner, generation, model
        heap.release()
        return cls(config, policy, completer)


def _with_encoder_loaded(config: Config) -> Config:
    """Mail is better judged without a damaged encoder than not at all."""
    if encoder := find_encoder(config.meaning):
        if not isinstance(failure := guarded(load_encoder, encoder), Failure):
            return config
        log.error("going on without neighbours by meaning: %s", failure.detail)
    return dataclasses.replace(config, meaning=dataclasses.replace(config.meaning, enabled=False))


def compile_for_store(config: Config) -> None:
    """The model in force runs a set of rules of its own."""
    with Store(config.state_dir, readonly=True) as store:
        LiveModel(config, store, _ON_THE_CPU)


class LoadedModel:
    """One thread may scan while another refreshes."""

    def __init__(self, setup: Setup, with_store: bool, make_index: MakeIndex) -> None:
        config = setup.config
        self.figures: StoreFigures | None = None  # None without the store
        if with_store:
            self._store = _open(config)
            self._live = LiveModel(config, self._store, make_index)
            model = self._live.model()
            self.figures = _figures(self._store, model)
        else:
            untrained = Generation()
            model = Model(config, untrained, make_index(untrained.references))
        self._scanner = _warm(Scanner(config, setup.policy, model, completer=setup.completer))
        self._settings, self._rememberer = config.milter, Rememberer(config)
        heap.release()

    def scan(self, message: Message, envelope: Envelope, queue_id: str, can_act: bool = True) -> Ruling:
        """Without `can_act`, the front end can neither hold nor refuse mail."""
        scan = self._scanner.scan(message, envelope)
        # A recipient beyond the limit may be the most lenient one.
        if self._settings.shadow or len(envelope.recipients) > self._settings.max_recipients:
            scan = scan._replace(ruling=Ruling(scan.ruling.verdict))
        elif not can_act:
            scan = scan._replace(ruling=scan.ruling._replace(action=Action.ACCEPT))
        self._rememberer.scanned(message)
        self._rememberer.judged(queue_id, message, envelope, scan)
        return scan.ruling

    def note_outgoing(self, message: Message, envelope: Envelope) -> None:
        """Mail from a client that logged in, perhaps without its body. It runs on the event loop, after the answer."""
        self._rememberer.sent(message, envelope)

    def close(self) -> None:
        self._rememberer.close()

    def refresh(self) -> None:
        """Take up new examples and generations. Only with the store."""
        self._live.refresh()
        if (model := self._live.model()) is not self._scanner.model:
            has_new_weights = model.generation.table is not self._scanner.model.generation.table
            self._scanner, self.figures = self._scanner.with_model(model), _figures(self._store, model)
            if has_new_weights:
                heap.release()


def _figures(store: Store, model: Model) -> StoreFigures:
    summary, (spam, ham) = store.summary(), store.reports_received()
    return StoreFigures(
        generation=summary.generation or 0,
        references=summary.references,
        published=summary.published or 0.0,
        spam_reports=spam,
        ham_reports=ham,
        users_set_aside=sum(strikes >= MOST_STRIKES for strikes in model.reports.strikes().values()),
    )


def _open(config: Config) -> Store:
    """For reading only, so that no writer can hold a worker up. A missing store is created first."""
    if not (config.state_dir / "data.mdb").exists():
        with Store(config.state_dir):
            pass
    return Store(config.state_dir, readonly=True)
