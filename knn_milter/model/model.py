"""A generation that is ready to weigh messages. It never changes: `Learner` makes the next."""

import functools
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from knn_milter.config import Config
from knn_milter.extract.features import Features
from knn_milter.knn import Index
from knn_milter.knn.arrays import MakeIndex, Searchable
from knn_milter.model import axes, weights
from knn_milter.model.evidence import Evidence
from knn_milter.model.generation import Generation
from knn_milter.model.meaning import Meanings
from knn_milter.model.points import points_of
from knn_milter.model.reports import Reports
from knn_milter.model.rewording import MOST_FALL, is_within_reach
from knn_milter.model.scale import to_margin, with_points
from knn_milter.native.arrays import Floats, Integers, Vectors

_UNRELATED = 2 * 127**2  # the squared distance between two messages that have nothing in common
_BEYOND_DOUBT = MOST_FALL  # this far above theta, a message needs no search for a worse stretch


class Neighbour(NamedTuple):
    id: str
    spam: bool
    similarity: float  # 1 at distance 0, and a half for unrelated messages


Nearest = tuple[list[bytes], list[int], list[int]]  # the neighbours' ids, labels and distances: quick to take down


class Place(NamedTuple):
    """Of one message in a generation's space."""

    vector: Vectors
    axes: Floats  # by family
    prior: float
    familiar: float  # the share of its text that examples hold


def place(generation: Generation, table: Floats, features: Features) -> Place:
    """`table` is the generation's weights, or a learner's."""
    margins, learned = np.empty(len(axes.AXES), np.float32), np.empty(weights.WIDTH, np.int8)
    prior, familiar = weights.project(table, features.ids, features.bounds, margins, learned)
    return Place(
        generation.classifier.vectors(learned, features.attributes, generation.ranges), margins, prior, familiar
    )


def index_of(config: Config, references: Vectors) -> Index:
    return Index(references, config.engine.backend, config.engine.devices)


class Model:
    def __init__(
        self, config: Config, generation: Generation, index: Searchable | None = None,
        make_index: MakeIndex | None = None,
    ) -> None:  # fmt: skip
        """`index` holds the generation's references."""
        make_index = make_index or functools.partial(index_of, config)
        self.generation = generation
        self.index = make_index(generation.references) if index is None else index
        self.reports = Reports(generation.reported, generation.stored, config.authserv_ids)
        self.k = config.model.k or generation.classifier.default_k
        self.encoder = generation.usable_encoder(config)
        self.meanings = Meanings(generation, self.encoder, self.reports, make_index) if self.encoder else None
        self.threshold = generation.meaning_threshold if self.encoder else generation.threshold
        thetas = {config.model.theta, *(recipient.theta for recipient in config.recipients.values())}
        self._thresholds = [to_margin(theta) for theta in thetas if theta] + [self.threshold] * (not config.model.theta)

    @property
    def uses_gpu(self) -> bool:
        return isinstance(self.index, Index) and self.index.backend == "cuda"

    def weigh(self, mail: Iterable[Features]) -> list[tuple[Features, Evidence]]:
        """The neighbours of all are sought in one search."""
        placed = [(features, place(self.generation, self.generation.table, features)) for features in mail]
        if not placed:
            return []
        all_distances, all_rows = self.index.search(np.array([each.vector for _, each in placed]), self.k)
        return [
            (features, self._evidence(features, where, distances, rows))
            for (features, where), distances, rows in zip(placed, all_distances, all_rows, strict=True)
        ]

    def _evidence(self, features: Features, where: Place, distances: Integers, rows: Integers) -> Evidence:
        generation, classifier, content = self.generation, self.generation.classifier, features.content
        margins, points = (
            dict(zip(axes.NAMES, where.axes.tolist(), strict=True)),
            points_of(features.scored, generation),
        )
        margin, refined = classifier.vote(where.prior, distances, rows, generation.labels), sum(points.refined.values())
        meaning, worst_stretch = None, -math.inf
        if self.meanings and not points.is_decisive:
            bars = (with_points(threshold, -refined, threshold) for threshold in self._thresholds)
            if any(is_within_reach(margin, bar, of_reports=bool(len(generation.report_names))) for bar in bars):
                meaning = self.meanings.of(features.message, content)
        enough = with_points(self.threshold, -refined, self.threshold)
        if generation.trained and margin < enough + _BEYOND_DOUBT:
            worst_stretch = classifier.worst_stretch(
                generation.table, content, margins, where.prior, self.threshold, enough
            )
        return Evidence(
            rules=features.rules,
            axes=margins,
            prior=where.prior,
            margin=margin,
            worst_stretch=worst_stretch,
            is_unfamiliar=where.familiar < generation.unfamiliar,
            threshold=self.threshold if generation.trained else None,
            resemblance=self.reports.resemblance(features.message, content),
            distances=distances,
            rows=rows,
            points=points,
            meaning=meaning,
        )

    def with_fewer_neighbours(self, evidence: Evidence, k: int) -> Evidence:
        distances, rows = evidence.distances[:k], evidence.rows[:k]
        margin = self.generation.classifier.vote(evidence.prior, distances, rows, self.generation.labels)
        return evidence._replace(margin=margin, distances=distances, rows=rows)

    def neighbours(self, evidence: Evidence) -> list[Neighbour]:
        return neighbours_in(self.nearest(evidence))

    def nearest(self, evidence: Evidence, most: int | None = None) -> Nearest:
        rows, generation = evidence.rows[:most], self.generation
        return generation.names[rows].tolist(), generation.labels[rows].tolist(), evidence.distances[:most].tolist()


def neighbours_in(nearest: Nearest) -> list[Neighbour]:
    return [
        Neighbour(name.decode(), label > 0, 1 / (1 + distance / _UNRELATED))
        for name, label, distance in zip(*nearest, strict=True)
        if label
    ]
