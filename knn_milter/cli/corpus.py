"""The labelled mail that `evaluate`, `audit` and `report` work on."""

import contextlib
from collections.abc import Iterator
from typing import Any

from knn_milter import sources
from knn_milter.cli.inputs import Reader
from knn_milter.config import Config
from knn_milter.errors import UserError
from knn_milter.nightly.fit import fit
from knn_milter.report import evaluation
from knn_milter.report.evaluation import Corpus
from knn_milter.report.figures import figures
from knn_milter.store import Store


def stored(store: Store) -> Corpus:
    examples = sorted(store.snapshot()[1], key=lambda example: example.arrival)
    return Corpus(examples, [example.id for example in examples], store.copies)


@contextlib.contextmanager
def open_corpus(config: Config, index: str | None, reader: Reader) -> Iterator[Corpus]:
    if index:
        labelled = reader.read(sources.read_index(index))
        yield evaluation.in_memory((mail.source, mail.message, spam) for mail, spam in labelled)
    else:
        with Store(config.state_dir, readonly=True) as store:
            yield stored(store)


def evaluate(config: Config, corpus: Corpus, protocol: str, parts: int) -> dict[str, Any]:
    if not evaluation.suffice(config, corpus.examples):
        raise UserError(f"an evaluation takes at least {config.model.min_examples} examples of each class")

    def fit_on(examples: Any) -> Any:
        return fit(config, examples, corpus.fetch).generation

    if protocol == "feedback":
        results = evaluation.run_feedback(config, corpus, fit_on)
    else:
        splits = (
            evaluation.folds(corpus, parts) if protocol == "folds" else evaluation.blocks(len(corpus.examples), parts)
        )
        results = evaluation.run_splits(config, corpus, splits, fit_on)
    return {"protocol": protocol} | figures(corpus, results)
