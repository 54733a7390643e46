"""What each part of the classifier contributes, by leaving it out; and what condensing and pruning save.

python -m benchmarks.parts INDEX [--protocol fifths|folds] [--only parts|feedback|condense]
"""

import argparse
import contextlib
import dataclasses
import functools
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.accuracy import read_mail, splits_of
from benchmarks.speed_stages import microseconds
from knn_milter.cli.output import print_table
from knn_milter.config import Config
from knn_milter.config.learning import Condense, Model, Nightly, Prune
from knn_milter.extract.rules import RuleSet, load_rules
from knn_milter.knn.vote import plain_vote
from knn_milter.mail import sources
from knn_milter.mail.envelope import Envelope
from knn_milter.mail.mime import read_content
from knn_milter.model import model
from knn_milter.model.axes import AXES
from knn_milter.model.evidence import Evidence
from knn_milter.nightly import fit as fitting
from knn_milter.nightly.measures import misranked
from knn_milter.policy import Policy
from knn_milter.service.corpus import Corpus, in_memory
from knn_milter.service.protocols import Split, run_feedback
from knn_milter.service.scan import Scanner

# So that a first block with very little spam is fitted too.
BASE = Config(model=Model(min_examples=5))


def percent(scores: Sequence[float], spam: Sequence[bool]) -> str:
    return f"{100 * misranked(np.array(scores), np.array(spam)):.4f}"


def scanner_on(config: Config, corpus: Corpus, learn: Sequence[int]) -> Scanner:
    generation = fitting.fit(config, corpus.distinct(learn), corpus.fetch).generation
    return Scanner(config, Policy(config), model.Model(config, generation))


def weighed(config: Config, corpus: Corpus, splits: list[Split]) -> Iterator[tuple[model.Model, Evidence]]:
    for learn, score in splits:
        scanner = scanner_on(config, corpus, learn)
        yield from ((scanner.model, scanner.scan(corpus.message(at), Envelope()).evidence) for at in score)


def margins(config: Config, corpus: Corpus, splits: list[Split]) -> list[float]:
    return [evidence.margin for _, evidence in weighed(config, corpus, splits)]


def parts(corpus: Corpus, splits: list[Split], spam: list[bool]) -> None:
    columns: dict[str, list[float]] = {}
    for fitted, each in weighed(BASE, corpus, splits):
        row = {"everything": each.margin, "without the neighbours": each.prior}
        row |= {f"without {axis.name}": each.margin - axis.share * each.axes[axis.name] for axis in AXES}
        row["the neighbours alone"] = plain_vote(each.distances, each.rows, fitted.generation.labels)
        for name, value in row.items():
            columns.setdefault(name, []).append(value)
    paper = Config(model=dataclasses.replace(BASE.model, classifier="paper"))
    columns["the paper's classifier"] = margins(paper, corpus, splits)
    print_table(["classifier ", "1-AUC %"], [(name, percent(scores, spam)) for name, scores in columns.items()])


def feedback(corpus: Corpus) -> None:
    without: dict[str, Any] = {
        "everything": contextlib.nullcontext(),
        "without updates between nights": patch("knn_milter.model.weights.update", lambda *_: 0.0),
        "without near copies": patch("knn_milter.model.decision.followed", lambda *_: None),
    }
    rows = []
    for name, change in without.items():
        with change:
            results = run_feedback(Config(), corpus)
        wrong = [each.spam for each in results if each.spam != (each.verdict.verdict == "spam")]
        scores, spam = [each.verdict.score for each in results], [each.spam for each in results]
        rows.append((name, percent(scores, spam), wrong.count(False), wrong.count(True)))
    print_table(["immediate feedback ", "1-AUC %", "ham flagged", "spam missed"], rows)


def condense(corpus: Corpus, splits: list[Split], spam: list[bool]) -> None:
    """Sizes and times are those of the last split."""
    examples, messages = corpus.distinct(splits[-1][0]), [corpus.message(at) for at in splits[-1][1][:2000]]
    rows = []
    for form in ("none", "serial", "rounds"):
        config = dataclasses.replace(BASE, nightly=Nightly(condense=Condense(form=form)))
        accuracy, start = percent(margins(config, corpus, splits), spam), time.perf_counter()
        scanner = scanner_on(config, corpus, splits[-1][0])
        seconds, size = time.perf_counter() - start, len(scanner.model.generation.references)
        inline = f"{microseconds(functools.partial(scanner.scan, envelope=Envelope()), messages, 5):.1f}"
        rows.append((form, size, f"{100 * size / len(examples):.1f}", accuracy, f"{seconds:.1f}", inline))
    print_table(["condensation ", "references", "% of examples", "1-AUC %", "fit, s", "a scan, µs"], rows)

    contents, rules, lines = list(map(read_content, messages)), load_rules(BASE.rules), []
    for enabled in (False, True):
        config = dataclasses.replace(BASE, nightly=Nightly(prune=Prune(enabled=enabled)))
        retired = fitting.fit(config, examples, corpus.fetch, time_rules=True).generation.retired
        inline = f"{microseconds(RuleSet(rules, frozenset(retired)).match, contents, 5):.1f}"
        lines.append((enabled, len(rules) - len(retired), inline))
    print_table(["pruning ", "rules that run", "matching, µs"], lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("index", type=Path)
    parser.add_argument("--protocol", choices=("fifths", "folds"), default="fifths")
    parser.add_argument("--only", choices=("parts", "feedback", "condense"))
    args = parser.parse_args()
    corpus = in_memory((*next(sources.read(item))[:2], spam) for item, spam in sources.read_index(args.index))
    splits = splits_of(read_mail(args.index), args.protocol)
    spam = [corpus.examples[at].spam for _, score in splits for at in score]
    if args.only in (None, "parts"):
        parts(corpus, splits, spam)
    if args.only in (None, "feedback"):
        feedback(corpus)
    if args.only in (None, "condense"):
        condense(corpus, splits, spam)


if __name__ == "__main__":
    main()
