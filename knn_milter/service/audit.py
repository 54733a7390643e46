"""The label audit: examples that their neighbours contradict, or all that one user taught."""

from collections.abc import Collection

import numpy as np
from msgspec import Struct

from knn_milter.config import Config
from knn_milter.model.example import label_of
from knn_milter.model.model import index_of
from knn_milter.nightly.engines.choice import LOCAL
from knn_milter.nightly.extraction import extract, joined
from knn_milter.nightly.fit import fit
from knn_milter.nightly.placing import place_all
from knn_milter.service.claims import ShownClaim, shown_claims
from knn_milter.service.corpus import Corpus

_AGAINST = 0.8  # of the neighbours
_NO_ROW = -1


class Audited(Struct, frozen=True, omit_defaults=True):
    source: str
    id: str
    label: str
    subject: str
    claims: list[ShownClaim]
    against: float | None = None  # the share of its neighbours


def audit(config: Config, corpus: Corpus, set_aside: Collection[str] = ()) -> list[Audited]:
    """The most doubtful first. All examples vote here, not only the references, and the axes must agree."""
    examples = corpus.distinct(range(len(corpus.examples)))
    candidate = fit(config, examples, corpus.fetch)
    generation, points = candidate.generation, candidate.points
    row_of = {example.id: row for row, example in enumerate(candidate.fitted)}
    judged = [example for example in examples if example.id in row_of]
    rows = [row_of[example.id] for example in judged]
    vectors, margins = points.vectors[rows], candidate.margins[rows]
    if candidate.set_aside:  # these are no points of the fit, so they are placed here
        data = joined(extract(config, candidate.set_aside, corpus.fetch, generation.recipe(config), LOCAL))
        their_vectors, their_margins = place_all(generation, data)
        vectors, margins = np.concatenate([vectors, their_vectors]), np.concatenate([margins, their_margins])
        judged, rows = judged + candidate.set_aside, rows + [_NO_ROW] * len(candidate.set_aside)

    rightness = np.where([example.spam for example in judged], margins, -margins)
    suspects = np.argsort(rightness)[: np.count_nonzero(rightness < 0)]
    k = config.model.k or generation.classifier.default_k
    _, all_neighbours = index_of(config, points.vectors).search(vectors[suspects], k + 1)
    positions, doubtful = {example.id: at for at, example in enumerate(corpus.examples)}, []
    for suspect, neighbours in zip(suspects, all_neighbours, strict=True):
        example, others = judged[suspect], neighbours[neighbours != rows[suspect]][:k]
        against = float(np.mean(points.spam[others] != example.spam))
        if against >= _AGAINST:
            doubtful.append(_audited(corpus, positions[example.id], set_aside, against))
    return doubtful


def taught_by(user: str, corpus: Corpus, set_aside: Collection[str]) -> list[Audited]:
    """The newest first."""
    times = {
        at: claim.at for at, example in enumerate(corpus.examples) for claim in example.claims if claim.user == user
    }
    return [_audited(corpus, at, set_aside) for at in sorted(times, key=lambda at: -times[at])]


def _audited(corpus: Corpus, at: int, set_aside: Collection[str], against: float | None = None) -> Audited:
    example, source = corpus.examples[at], corpus.sources[at]
    is_stored = source == example.id  # mail from an index has no one's claims
    claims = shown_claims(example, set_aside) if is_stored else []
    return Audited(source, example.id, label_of(example.spam), corpus.subject(at), claims, against)
