"""A generation that is ready to weigh messages. It never changes: `Learner` makes the next."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from knn_milter.config import Config
from knn_milter.extract.features import Features
from knn_milter.knn import Index
from knn_milter.knn.arrays import Searchable
from knn_milter.model import axes, weights
from knn_milter.model.evidence import Evidence
from knn_milter.model.generation import Generation
from knn_milter.model.points import points_of
from knn_milter.model.reports import Reports
from knn_milter.model.scale import with_points
from knn_milter.native.arrays import Floats, Vectors

_UNRELATED = 2 * 127**2  # the squared distance between two messages that have nothing in common
_BEYOND_DOUBT = 0.2  # this far above theta, a message needs no search for a worse stretch


class Neighbour(NamedTuple):
    id: str
    spam: bool
    similarity: float  # 1 at distance 0, and a half for unrelated messages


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
    def __init__(self, config: Config, generation: Generation, index: Searchable | None = None) -> None:
        """`index` holds the generation's references."""
        self.generation = generation
        self.index = index_of(config, generation.references) if index is None else index
        self.reports = Reports(generation.reported, generation.stored, config.authserv_ids)
        self.k = config.model.k or generation.classifier.default_k

    @property
    def uses_gpu(self) -> bool:
        return isinstance(self.index, Index) and self.index.backend == "cuda"

    def weigh(self, mail: Iterable[Features]) -> list[tuple[Features, Evidence]]:
        """The neighbours of all are sought in one search."""
        placed = [(features, place(self.generation, self.generation.table, features)) for features in mail]
        if not placed:
            return []
        all_distances, all_rows = self.index.search(np.array([each.vector for _, each in placed]), self.k)
        generation, classifier, weighed = self.generation, self.generation.classifier, []
        for (features, where), distances, rows in zip(placed, all_distances, all_rows, strict=True):
            margins, worst_stretch = dict(zip(axes.NAMES, where.axes.tolist(), strict=True)), -math.inf
            margin = classifier.vote(where.prior, distances, rows, generation.labels)
            points, threshold = points_of(features.scored, generation), generation.threshold
            enough = with_points(threshold, -sum(points.refined.values()), threshold)
            if generation.trained and margin < enough + _BEYOND_DOUBT:
                worst_stretch = classifier.worst_stretch(
                    generation.table, features.content, margins, where.prior, threshold, enough
                )
            evidence = Evidence(
                rules=features.rules,
                axes=margins,
                prior=where.prior,
                margin=margin,
                worst_stretch=worst_stretch,
                is_unfamiliar=where.familiar < generation.unfamiliar,
                threshold=generation.threshold if generation.trained else None,
                resemblance=self.reports.resemblance(features.message, features.content),
                distances=distances,
                rows=rows,
                points=points,
            )
            weighed.append((features, evidence))
        return weighed

    def with_fewer_neighbours(self, evidence: Evidence, k: int) -> Evidence:
        distances, rows = evidence.distances[:k], evidence.rows[:k]
        margin = self.generation.classifier.vote(evidence.prior, distances, rows, self.generation.labels)
        return evidence._replace(margin=margin, distances=distances, rows=rows)

    def neighbours(self, evidence: Evidence) -> list[Neighbour]:
        labels, names = self.generation.labels, self.generation.names
        return [
            Neighbour(names[row].decode(), bool(labels[row] > 0), 1 / (1 + distance / _UNRELATED))
            for distance, row in zip(evidence.distances.tolist(), evidence.rows.tolist(), strict=True)
            if labels[row]
        ]
