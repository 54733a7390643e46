"""Examples as points in the model's space, and what the references say of them."""

from typing import NamedTuple

import numpy as np

from knn_milter.config import Config
from knn_milter.extract.tokens import Ids
from knn_milter.knn import Index
from knn_milter.knn.arrays import Flags, Floats, Integers, Vectors
from knn_milter.knn.jit import kernel
from knn_milter.model.generation import Generation, scaled
from knn_milter.model.margin import voted
from knn_milter.model.weights import AXES, WIDTH, place, project
from knn_milter.nightly.extraction import Extracted


class Points(NamedTuple):
    vectors: Vectors
    priors: Floats
    spam: Flags
    folds: Integers  # -1 for an example that no weights were fitted on


@kernel
def _place_all(table: Floats, ids: Ids, bounds: Integers, axes: Floats, given: bool, vectors: Vectors) -> Floats:
    priors = np.empty(len(bounds), np.float32)
    for row in range(len(bounds)):
        if given:
            priors[row] = place(table, ids, bounds[row], axes[row], vectors[row])
        else:
            priors[row] = project(table, ids, bounds[row], axes, vectors, row)[0]
    return priors


def place_all(generation: Generation, data: Extracted, held_out_axes: Floats | None = None) -> tuple[Vectors, Floats]:
    """Vectors and priors."""
    size = len(data.bounds)
    axes = np.empty((size, len(AXES)), np.float32) if held_out_axes is None else held_out_axes
    vectors = np.empty((size, WIDTH), np.int8)
    priors = _place_all(generation.table, data.ids, data.bounds, axes, held_out_axes is not None, vectors)
    return scaled(data.attributes, generation.ranges) if generation.paper else vectors, priors


def labels_of(spam: Flags) -> Vectors:
    return np.where(spam, 1, -1).astype(np.int8)


def margins_by(config: Config, references: Vectors, labels: Vectors, vectors: Vectors, priors: Floats) -> Floats:
    index = Index(references, config.engine.backend, config.engine.devices)
    distances, rows = index.search(vectors, config.model.neighbours)
    paper = config.model.classifier == "paper"
    margins = [voted(paper, *each, labels) for each in zip(priors.tolist(), distances, rows, strict=True)]
    return np.array(margins, np.float32)


def held_out_margins(config: Config, points: Points, chosen: Flags, queries: Integers) -> Floats:
    """The margins of the examples `queries`, voted on by the chosen examples of the other folds."""
    margins = np.empty(len(queries), np.float32)
    for fold in np.unique(points.folds[queries]):
        here, voters = points.folds[queries] == fold, chosen & (points.folds != fold)
        references, asked = points.vectors[voters], queries[here]
        margins[here] = margins_by(
            config, references, labels_of(points.spam[voters]), points.vectors[asked], points.priors[asked]
        )
    return margins
