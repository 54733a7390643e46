"""The neighbours by meaning: references that vote with learned weights, and reports that their rewordings follow."""

import functools
import math
from typing import NamedTuple

import numpy as np

from knn_milter.extract.encoder import cosines, grasp_of, meaning_of
from knn_milter.extract.encoder_files import EncoderFiles
from knn_milter.knn import Index
from knn_milter.knn.arrays import MakeIndex, Searchable
from knn_milter.mail.content import Content
from knn_milter.mail.message import Message
from knn_milter.model.generation import Generation
from knn_milter.model.reports import Reports
from knn_milter.model.rewording import ALIKE, PLAINLY_NEARER, Meaning, Rewording, is_rewording
from knn_milter.native.arrays import Floats

MOST_REPORTS = 5000  # whose vectors a fit keeps
_SHARPNESS = 2.0
_REPORTS_SOUGHT = 8
_SHOWN = 10


class Voter(NamedTuple):
    id: str
    spam: bool
    similarity: float
    vote: float


def likeness(cosine: Floats) -> Floats:
    """How much of its weight a reference gives a message."""
    shares: Floats = np.exp(_SHARPNESS * (cosine - 1), dtype=np.float32)
    return shares


def warm_up() -> None:
    """Load the compiled search by which all the references vote."""
    references = np.zeros((1000, 1), np.int8)
    Index(references, backend="cpu").search(references[:1], len(references))


class Meanings:
    def __init__(self, generation: Generation, encoder: EncoderFiles, reports: Reports, make_index: MakeIndex) -> None:
        self._generation, self._encoder, self._reports, self._make_index = generation, encoder, reports, make_index

    @functools.cached_property
    def _references(self) -> Searchable:
        return self._make_index(self._generation.meanings)

    @functools.cached_property
    def _reported(self) -> Searchable:
        return self._make_index(self._generation.report_meanings)

    def of(self, message: Message, content: Content) -> Meaning:
        """All the references vote: the far ones, being many, tell the message's broad kind."""
        generation, query = self._generation, meaning_of(self._encoder, content)[None]
        (distances,), (rows,) = self._references.search(query, len(generation.meanings))
        similarities, labels = cosines(distances, query.size), generation.meaning_labels[rows]
        vote = math.fsum((likeness(similarities) * generation.meaning_weights[rows]).tolist())
        nearest = {spam: float(similarities[(labels > 0) == spam].max(initial=0)) for spam in (False, True)}
        rewordings: list[Rewording] = []
        if len(generation.report_meanings):
            (distances,), (reported,) = self._reported.search(query, _REPORTS_SOUGHT)
            for row, similarity in zip(reported.tolist(), cosines(distances, query.size).tolist(), strict=True):
                if similarity > ALIKE and is_rewording(similarity, grasp_of(self._encoder, content)):
                    found = self._reports.rewordings(generation.report_names[row], similarity, message, content)
                    rewordings += [each for each in found if similarity > nearest[not each.spam] + PLAINLY_NEARER]
        return Meaning(vote, generation.meaning_share, rewordings, rows[:_SHOWN], similarities[:_SHOWN])

    def nearest(self, meaning: Meaning) -> list[Voter]:
        generation, rows = self._generation, meaning.rows
        votes = likeness(meaning.similarities) * generation.meaning_weights[rows]
        columns = generation.meaning_names[rows].astype(str), generation.meaning_labels[rows] > 0, meaning.similarities
        return list(map(Voter, *(column.tolist() for column in (*columns, votes)), strict=True))
