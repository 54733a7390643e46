"""The state of a site's store and model."""

from typing import Literal

from msgspec import Struct

from knn_milter.config import Config
from knn_milter.extract.encoder_files import find_encoder
from knn_milter.model.example import label_of
from knn_milter.model.reporters import Reporter
from knn_milter.model.summary import Summary
from knn_milter.service.cluster_status import ClusterStatus, cluster_status
from knn_milter.service.suspects import set_aside
from knn_milter.store import Store


class ExampleCounts(Struct, frozen=True):
    spam: int
    ham: int


class ModelStatus(Struct, frozen=True):
    generation: int
    references: int
    trained: bool
    theta: float | None
    published: float | None
    changes_since: int
    rules: int  # with the retired ones
    retired_rules: list[str]


class MeaningStatus(Struct, frozen=True):
    state: Literal["on", "waiting", "missing", "off"]  # waiting: for a fit with this encoder
    folder: str
    references: int
    share: float


class LatestReport(Struct, frozen=True):
    time: float
    label: str
    id: str


class ReporterStatus(Struct, frozen=True):
    user: str | None  # None for the administrator
    spam: int
    ham: int
    imports: int
    latest: LatestReport | None
    set_aside: bool


class Status(Struct, frozen=True):
    state_dir: str
    examples: ExampleCounts
    model: ModelStatus
    meaning: MeaningStatus
    generations: list[int]
    reporters: list[ReporterStatus]  # the latest to report first
    set_aside: list[str]
    cluster: ClusterStatus | None


def status(config: Config, store: Store) -> Status:
    summary, head, suspects = store.summary(), store.head(), set_aside(config, store)
    meaning = meaning_status(config, summary)
    model = ModelStatus(
        generation=head.generation,
        references=summary.references,
        trained=summary.is_trained,
        theta=config.model.theta or (summary.meaning if summary.meaning and meaning.state == "on" else summary).theta,
        published=summary.published,
        changes_since=head.change - summary.change,
        rules=len(summary.rules),
        retired_rules=summary.retired,
    )
    reporters = [_reporter(each, each.user in suspects) for each in store.reporters()]
    counts = ExampleCounts(*store.counts())
    return Status(
        str(config.state_dir), counts, model, meaning, store.generations(), reporters, sorted(suspects),
        cluster_status(config, store),
    )  # fmt: skip


def meaning_status(config: Config, summary: Summary) -> MeaningStatus:
    encoder, folder, fitted = find_encoder(config.meaning), str(config.meaning.model), summary.meaning
    if encoder and fitted and fitted.encoder == encoder.tag:
        return MeaningStatus("on", folder, fitted.references, fitted.share)
    return MeaningStatus("waiting" if encoder else "missing" if config.meaning.enabled else "off", folder, 0, 0.0)


def _reporter(reporter: Reporter, is_set_aside: bool) -> ReporterStatus:
    latest = (
        LatestReport(reporter.last_at, label_of(reporter.last_spam), reporter.last_id) if reporter.last_id else None
    )
    return ReporterStatus(reporter.user or None, reporter.spam, reporter.ham, reporter.imports, latest, is_set_aside)
