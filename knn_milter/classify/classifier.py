"""A generation at work: it weighs messages, decides on them, and learns between nights."""

import dataclasses
import functools
import math
import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from knn_milter.config import Config
from knn_milter.example import Example
from knn_milter.extract.content import Content
from knn_milter.extract.features import Extractor, Features
from knn_milter.extract.message import Message
from knn_milter.extract.mime import read_content
from knn_milter.extract.rules import GTUBE
from knn_milter.knn import Index
from knn_milter.knn.arrays import Floats, Integers, MakeIndex, Vectors
from knn_milter.model import weights
from knn_milter.model.following import Likeness, Match, followed
from knn_milter.model.generation import Generation, scaled
from knn_milter.model.growing import Growing
from knn_milter.model.margin import voted
from knn_milter.model.reports import Reports, followed_claims, within_limit
from knn_milter.model.scale import at_least, at_most, to_margin, to_score, to_vote
from knn_milter.model.standing import OBVIOUS, Plain
from knn_milter.model.stretches import worst_margin
from knn_milter.model.weights import AXES, WIDTH
from knn_milter.parallel import bounded_batches
from knn_milter.reporters import STRIKE
from knn_milter.verdict import Label, Verdict

_NEAR_MISS = 0.2  # this far below the threshold, a message is unsure
_OVERWHELMING = 0.2  # this far above it, even an unfamiliar one is spam
_PLAINLY_HAM = -0.5  # below this margin, even an unfamiliar one is ham
_LEARNED_WELL = 0.5  # an imported example with a better margin makes no reference
_REPORT_GOAL, _IMPORT_GOAL = 0.5, 0.9  # margins; a report needs less, since its near copies follow it
_GTUBE_LEAD = 10.0


@dataclasses.dataclass(slots=True)
class Evidence:
    message: Message
    content: Content
    rules: tuple[str, ...]
    axes: Floats
    prior: float  # the blend of the axes
    margin: float  # that and the neighbours' vote
    worst: float  # the margin of the text's worst stretch
    familiar: float  # the share of the text's 4-grams that examples hold
    distances: Integers  # to the neighbours, squared
    rows: Integers
    likeness: Likeness | None  # to reported mail


class Neighbour(NamedTuple):
    id: str
    spam: bool
    similarity: float


class Classifier:
    """It owns `generation`, and changes it as it learns. Any threads may share it."""

    def __init__(self, config: Config, generation: Generation, make_index: MakeIndex | None = None) -> None:
        self.generation = generation
        self._settings = config.model
        self._k = dataclasses.replace(config.model, classifier="paper" if generation.paper else "learned").neighbours
        self._most_references = 2 * config.nightly.condense.max_references
        self._extractor = Extractor(generation.recipe(config))
        make_index = make_index or functools.partial(
            Index, backend=config.engine.backend, devices=config.engine.devices
        )
        self._index = make_index(generation.references)
        self._references, self._labels = Growing(generation.references), Growing(generation.labels)
        self._names = Growing(generation.names)
        self._most_stored = 2 * config.nightly.fit_examples
        self.reports = Reports(generation.reported, generation.stored, config.authserv_ids)
        self._lock = threading.Lock()

    @property
    def uses_gpu(self) -> bool:
        return isinstance(self._index, Index) and self._index.backend == "cuda"

    def weigh(self, message: Message) -> Evidence:
        return self.weigh_all([message])[0]

    def weigh_all(self, messages: Sequence[Message]) -> list[Evidence]:
        with self._lock:
            axes, vectors = self._room(len(messages))
            placed = [
                (features.content, features.rules, self._place(features, axes, vectors, row))
                for row, features in enumerate(self._extractor.extract(messages))
            ]
            all_distances, all_rows = self._index.search(vectors, self._k)
            paper, labels, weighed = self.generation.paper, self._labels.rows, []
            for row, (content, rules, (prior, familiar)) in enumerate(placed):
                message, distances, rows = messages[row], all_distances[row], all_rows[row]
                margin = voted(paper, prior, distances, rows, labels)
                worst = -math.inf
                if self.generation.trained and not paper:
                    worst = worst_margin(self.generation.table, content, axes[row], prior, self.generation.threshold)
                likeness = self.reports.likeness(message, content)
                weighed.append(
                    Evidence(
                        message, content, rules, axes[row], prior, margin, worst, familiar, distances, rows, likeness
                    )
                )
            return weighed

    def _room(self, count: int) -> tuple[Floats, Vectors]:
        return np.empty((count, len(AXES)), np.float32), np.empty((count, self.generation.references.shape[1]), np.int8)

    def _place(self, features: Features, axes: Floats, vectors: Vectors, row: int) -> tuple[float, float]:
        """Fill this row of `axes` and `vectors`. Returns the prior, and the share of the text that is familiar."""
        generation, learned = self.generation, vectors
        if generation.paper:
            vectors[row], learned = scaled(features.attributes, generation.ranges), np.empty((1, WIDTH), np.int8)
            axes, row = axes[row:], 0
        return weights.project(generation.table, features.ids, features.bounds, axes, learned, row)

    def with_fewer_neighbours(self, evidence: Evidence, k: int) -> Evidence:
        distances, rows = evidence.distances[:k], evidence.rows[:k]
        margin = voted(self.generation.paper, evidence.prior, distances, rows, self._labels.rows)
        return dataclasses.replace(evidence, margin=margin, distances=distances, rows=rows)

    def decide(self, evidence: Evidence, user: str = "", theta: float | None = None) -> Verdict:
        """The verdict for one recipient, who may have a theta and reports of their own."""
        generation, margin, reason = self.generation, evidence.margin, "vote"
        theta = theta or self._settings.theta
        threshold = to_margin(theta) if theta else generation.threshold
        doubt = threshold - _NEAR_MISS
        if not generation.trained:
            threshold, doubt, reason = 1.0, 0.5, "untrained"
            margin = at_most(margin, threshold)
        elif evidence.familiar < generation.unfamiliar and _PLAINLY_HAM < margin < threshold + _OVERWHELMING:
            margin, doubt, reason = at_most(margin, threshold), _PLAINLY_HAM, "unfamiliar"

        if generation.trained and margin < threshold <= evidence.worst:
            margin, reason = evidence.worst, "stretch"
        if report := self.followed_report(evidence, user):
            if report.spam and margin < threshold:
                margin, reason = at_least(margin, threshold), "near-copy"
            elif not report.spam and margin >= doubt:
                margin, reason = at_most(margin, doubt), "near-copy"
        if GTUBE in evidence.rules:
            margin, reason = threshold + _GTUBE_LEAD, "gtube"
        label: Label = "spam" if margin >= threshold else "unsure" if margin >= doubt else "ham"
        score = to_score(margin, threshold)
        return Verdict(label, score, to_vote(margin), to_vote(threshold), reason, evidence.rules)

    def followed_report(self, evidence: Evidence, user: str) -> Match | None:
        prior = evidence.prior if self.generation.trained else None
        return followed(evidence.likeness, user, prior) if evidence.likeness else None

    def neighbours(self, evidence: Evidence) -> list[Neighbour]:
        """Similarity is 1 at distance 0, and a half at the distance between two unrelated messages."""
        labels, names = self._labels.rows, self._names.rows
        return [
            Neighbour(names[row].decode(), bool(labels[row] > 0), 1 / (1 + distance / (2 * 127**2)))
            for distance, row in zip(evidence.distances.tolist(), evidence.rows.tolist(), strict=True)
            if labels[row]
        ]

    def learn(self, examples: Iterable[tuple[Example, Message]]) -> None:
        """Count each example at once, in place of any earlier form of it."""
        for batch in bounded_batches(examples, lambda pair: pair[1].size):
            with self._lock:
                extracted, room = self._extractor.extract([message for _, message in batch]), self._room(1)
                for (example, message), features in zip(batch, extracted, strict=True):
                    self._learn(example, message, features, *room)

    def _learn(self, example: Example, message: Message, features: Features, axes: Floats, vectors: Vectors) -> None:
        generation, reports = self.generation, self.reports
        prior, _ = self._place(features, axes, vectors, 0)
        held_out = reports.held_out_margin(example.id)
        margin = prior if held_out is None else held_out
        plain = Plain(generation.plain_ham, generation.plain_spam, generation.threshold) if generation.trained else None
        strike = plain.strike(margin, example.spam) if plain else OBVIOUS
        is_wrong = generation.trained and (prior >= generation.threshold) != example.spam
        claims, deciding = followed_claims(example, margin, plain), example.claims[-1]

        reports.withdraw_reports(example.id)
        if strike != STRIKE or not example.rests_on_few:
            self._withdraw_example(example.id)
        if example.backers:
            # Users move the weights only at night, when their claims can be vetted.
            is_stored = not (example.is_reported or is_wrong)
        else:
            is_stored = example.is_reported or strike != STRIKE
            if is_stored:
                self._step(example, features, prior, vectors)
            if is_wrong and not example.is_reported:  # a step may not put it right, so its copies follow until a fit
                claims[deciding] = OBVIOUS
        if is_stored and len(reports.stored) < self._most_stored:
            reports.add_stored(example, message, features.content, margin)
        reports.add_reports(example, claims, message, features.content, margin)

    def _step(self, example: Example, features: Features, prior: float, vectors: Vectors) -> None:
        generation, spam, is_reported = self.generation, example.spam, example.is_reported
        sign = 1 if spam else -1
        generation.examples += 1
        goal = _REPORT_GOAL if is_reported else _IMPORT_GOAL
        run = max(sign * generation.run, 0.0) if generation.trained else 0.0  # there is no theta to cross yet
        tables = generation.table, generation.counts
        moved = weights.update(*tables, features.ids, features.bounds, generation.examples, spam, goal, run)
        generation.run = sign * (run + moved)
        wanted = generation.paper or (sign * prior < _LEARNED_WELL and not (spam and is_reported))
        if wanted and len(self._index) < self._most_references:
            self._rows_of[example.id].append(len(self._index))
            self._references.append(vectors[0])
            self._labels.append(sign)
            self._names.append(example.id.encode())
            self._index.add(vectors)

    def describe_reports(self, examples: Iterable[tuple[Example, Message]]) -> None:
        """Have near copies follow these examples' reports, which the weights hold already."""
        for example, message in examples:
            self.reports.add_reports(example, followed_claims(example, 0.0, None), message, read_content(message), 0.0)

    def withdraw(self, name: str) -> None:
        """Stop counting an example as a reference and as a report. Only a refit takes it out of the weights."""
        self.reports.withdraw_reports(name)
        self._withdraw_example(name)

    def _withdraw_example(self, name: str) -> None:
        self.reports.stored.withdraw(name)
        for row in self._rows_of.pop(name, ()):
            self._labels.rows[row] = 0

    @functools.cached_property
    def _rows_of(self) -> defaultdict[str, list[int]]:
        """Each example's rows among the references."""
        rows = defaultdict(list)
        for row, name in enumerate(self._names.rows.tolist()):
            rows[name.decode()].append(row)
        return rows

    def learned(self) -> Generation:
        """The generation with all that has been learned since."""
        stored = self.reports.stored.rows
        return dataclasses.replace(
            self.generation,
            references=self._references.rows,
            labels=self._labels.rows,
            names=self._names.rows,
            reported=within_limit(self.reports.reports.rows),
            stored=stored[stored["label"] != 0],
            undescribed=self.generation.undescribed[:0],
        )
