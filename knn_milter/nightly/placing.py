"""Examples as points in the model's space, and what the references say of them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from knn_milter.config import Config
from knn_milter.extract.tokens import Ids
from knn_milter.model.axes import AXES
from knn_milter.model.classifiers import CLASSIFIERS
from knn_milter.model.example import Example
from knn_milter.model.generation import Generation
from knn_milter.model.model import index_of
from knn_milter.model.weights import WIDTH, place, project
from knn_milter.native.arrays import Flags, Floats, Integers, Vectors
from knn_milter.native.jit import kernel
from knn_milter.nightly.extraction import Extracted

_NO_FOLD = -1


class Points(NamedTuple):
    vectors: Vectors
    priors: Floats
    spam: Flags
    folds: Integers  # _NO_FOLD for an example that no weights were fitted on


@kernel
def _place_all(table: Floats, ids: Ids, bounds: Integers, axes: Floats, given: bool, vectors: Vectors) -> Floats:
    priors = np.empty(len(bounds), np.float32)
    for row in range(len(bounds)):
        if given:
            priors[row] = place(table, ids, bounds[row], axes[row], vectors[row])
        else:
            priors[row] = project(table, ids, bounds[row], axes[row], vectors[row])[0]
    return priors


def place_all(generation: Generation, data: Extracted, held_out_axes: Floats | None = None) -> tuple[Vectors, Floats]:
    """Vectors and priors."""
    size = len(data.bounds)
    axes = np.empty((size, len(AXES)), np.float32) if held_out_axes is None else held_out_axes
    vectors = np.empty((size, WIDTH), np.int8)
    priors = _place_all(generation.table, data.ids, data.bounds, axes, held_out_axes is not None, vectors)
    return generation.classifier.vectors(vectors, data.attributes, generation.ranges), priors


def with_unfitted(
    points: Points, generation: Generation, examples: Sequence[Example], batches: Iterable[Extracted]
) -> Points:
    """`points`, and then those of examples that the weights were not fitted on. `batches` holds their features."""
    pieces, done = [points], 0
    for batch in batches:
        spam = np.array([example.spam for example in examples[done : done + len(batch.bounds)]])
        pieces.append(Points(*place_all(generation, batch), spam, np.full(len(spam), _NO_FOLD)))
        done += len(spam)
    return Points(*map(np.concatenate, zip(*pieces, strict=True)))


def labels_of(spam: Flags) -> Vectors:
    return np.where(spam, 1, -1).astype(np.int8)


def margins_by(config: Config, references: Vectors, labels: Vectors, vectors: Vectors, priors: Floats) -> Floats:
    classifier = CLASSIFIERS[config.model.classifier]
    distances, rows = index_of(config, references).search(vectors, config.model.k or classifier.default_k)
    margins = [classifier.vote(*each, labels) for each in zip(priors.tolist(), distances, rows, strict=True)]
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
