"""Learning between nights: from a generation and later examples to another generation.

Only the administrator's examples move the weights here. Users' wait for the night, which can vet them, and act
meanwhile through their near copies.
"""

import dataclasses
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from knn_milter.config import Config
from knn_milter.extract.encoder import meaning_of
from knn_milter.extract.features import Extracting, Features
from knn_milter.mail.content import Content
from knn_milter.mail.message import Message
from knn_milter.mail.mime import read_content
from knn_milter.model import weights
from knn_milter.model.describing import followed_claims, report_rows, stored_row, within_limit
from knn_milter.model.example import Example
from knn_milter.model.generation import Generation
from knn_milter.model.ledger import Ledger
from knn_milter.model.meaning import MOST_REPORTS
from knn_milter.model.model import Place, place
from knn_milter.model.precedents import HAM, SPAM, WITHDRAWN, GrowingPrecedents, Precedents
from knn_milter.model.reporters import STRIKE
from knn_milter.model.standing import OBVIOUS
from knn_milter.native.growing import Growing
from knn_milter.parallel import bounded_batches

_LEARNED_WELL = 0.5  # an example with a better margin makes no reference
_REPORT_GOAL, _IMPORT_GOAL = 0.5, 0.9  # margins; a report needs less, since its near copies follow it

StoredVectors = Callable[[str, list[str]], Mapping[str, bytes]]  # by the encoder's tag and ids


class Learner:
    """For one thread. It never writes to an array that a generation holds: it copies the array first."""

    def __init__(
        self, config: Config, generation: Generation, extractor: Extracting, stored_vectors: StoredVectors | None = None
    ) -> None:
        self._encoder, self._stored_vectors = generation.usable_encoder(config), stored_vectors
        self._report_meanings, self._report_names = (
            Growing(generation.report_meanings),
            Growing(generation.report_names),
        )
        self._base, self._extractor, self._authserv_ids = generation, extractor, config.authserv_ids
        self._most_references = 2 * config.nightly.condense.max_references
        self._most_stored = 2 * config.nightly.fit_examples
        self._table, self._counts, self._owns_weights = generation.table, generation.counts, False
        self._examples, self._run = generation.examples, generation.run
        self._references, self._names = Growing(generation.references), Growing(generation.names)
        self._labels = Growing(generation.labels)
        self._reference_rows = Ledger(generation.names)
        self._reported, self._stored = GrowingPrecedents(generation.reported), GrowingPrecedents(generation.stored)

    def generation(self, for_a_moment: bool = False) -> Generation:
        """With all that has been learned. One that is only `for_a_moment` saves a copy, and the next step spoils it."""
        self._owns_weights = self._owns_weights and for_a_moment
        return dataclasses.replace(
            self._base,
            examples=self._examples,
            run=self._run,
            table=self._table,
            counts=self._counts,
            references=self._references.rows,
            labels=self._labels.rows,
            names=self._names.rows,
            reported=self._reported.frozen(),
            stored=self._stored.frozen(),
            report_meanings=self._report_meanings.rows,
            report_names=self._report_names.rows,
            undescribed=self._base.undescribed[:0],
        )

    def generation_to_store(self) -> Generation:
        """Without the precedents that were withdrawn, and within the limit on reports."""
        generation = self.generation()
        stored, reported = generation.stored.rows, within_limit(generation.reported.rows)
        standing = np.flatnonzero(np.isin(generation.report_names, reported["id"]))[-2 * MOST_REPORTS :]
        return dataclasses.replace(
            generation,
            report_meanings=generation.report_meanings[standing],
            report_names=generation.report_names[standing],
            reported=Precedents.of(reported),
            stored=Precedents.of(stored[stored["label"] != WITHDRAWN]),
        )

    def learn(self, examples: Iterable[tuple[Example, Message]]) -> None:
        """Count each example at once, in place of any earlier form of it."""
        for batch in bounded_batches(examples, lambda pair: pair[1].size):
            extracted = self._extractor.extract([message for _, message in batch])
            for (example, _), features in zip(batch, extracted, strict=True):
                self._learn(example, features)

    def describe_reports(self, examples: Iterable[tuple[Example, Message]]) -> None:
        """Have near copies follow the reports on these examples, which the weights hold already."""
        for example, message in examples:
            strikes = followed_claims(example, 0.0, None)
            self._reported.extend(
                report_rows(example, strikes, message, read_content(message), 0.0, self._authserv_ids)
            )

    def withdraw(self, example_id: str) -> None:
        """Stop counting an example as a reference and as a precedent. Only a refit takes it out of the weights."""
        self._reported.withdraw(example_id)
        self._withdraw_label(example_id)

    def _withdraw_label(self, example_id: str) -> None:
        self._stored.withdraw(example_id)
        if rows := self._reference_rows.pop(example_id):
            labels = self._labels.rows.copy()
            labels[rows] = WITHDRAWN
            self._labels = Growing(labels)

    def _learn(self, example: Example, features: Features) -> None:
        where, plain = place(self._base, self._table, features), self._base.plain
        held_out = [*self._stored.margins_of(example.id), *self._reported.margins_of(example.id)]
        margin = held_out[0] if held_out else where.prior
        is_contradicted = plain is not None and plain.strike(margin, example.spam) == STRIKE
        is_mistaken = plain is not None and (where.prior >= plain.threshold) != example.spam
        strikes = followed_claims(example, margin, plain)

        self._reported.withdraw(example.id)
        if not (is_contradicted and example.rests_on_few):
            self._withdraw_label(example.id)
        if example.backers:
            is_believed = not (example.is_reported or is_mistaken)
        else:
            is_believed = example.is_reported or not is_contradicted
            if is_believed:
                self._move_weights(example, features)
                self._add_reference(example, where)
            if is_mistaken and not example.is_reported:  # a step may not put it right, so its copies follow until a fit
                strikes[example.claims[-1]] = OBVIOUS
        message, content = features.message, features.content
        if is_believed and len(self._stored) < self._most_stored:
            self._stored.extend(stored_row(example, message, content, margin))
        if strikes:
            self._reported.extend(report_rows(example, strikes, message, content, margin, self._authserv_ids))
        if example.is_reported:
            self._add_meaning(example, content)

    def _add_meaning(self, example: Example, content: Content) -> None:
        if not self._encoder or example.id.encode() in self._report_names.rows:
            return
        known = self._stored_vectors(self._encoder.tag, [example.id]) if self._stored_vectors else {}
        vector = np.frombuffer(known[example.id], np.int8) if known else meaning_of(self._encoder, content)
        self._report_meanings.append(vector)
        self._report_names.append(example.id.encode())

    def _move_weights(self, example: Example, features: Features) -> None:
        if not self._owns_weights:
            self._table, self._counts, self._owns_weights = self._table.copy(), self._counts.copy(), True
        sign = SPAM if example.spam else HAM
        goal = _REPORT_GOAL if example.is_reported else _IMPORT_GOAL
        run = max(sign * self._run, 0.0) if self._base.trained else 0.0  # there is no theta to cross yet
        self._examples += 1
        moved = weights.update(
            self._table, self._counts, features.ids, features.bounds, self._examples, example.spam, goal, run
        )
        self._run = sign * (run + moved)

    def _add_reference(self, example: Example, where: Place) -> None:
        """Reported spam makes none: its near copies are checked against the stored ham, and the vote is not."""
        sign = SPAM if example.spam else HAM
        is_needed = sign * where.prior < _LEARNED_WELL and not (example.spam and example.is_reported)
        count = len(self._references.rows)
        if (is_needed or self._base.classifier.keeps_every_example) and count < self._most_references:
            self._reference_rows.add(example.id, count)
            self._references.append(where.vector)
            self._labels.append(sign)
            self._names.append(example.id.encode())
