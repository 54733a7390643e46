import argparse
import itertools
import json
import textwrap
from typing import Any

from knn_milter import sources
from knn_milter.cli.claims import claim_fields, in_words, label
from knn_milter.cli.judging import Judge, add_recipient, verdict_fields
from knn_milter.cli.output import add_json, plain, print_table
from knn_milter.config import Config
from knn_milter.errors import UserError
from knn_milter.reporters import user_name
from knn_milter.store import Store
from knn_milter.suspects import set_aside
from knn_milter.verdict import REQUIRED

_REPORTS_SHOWN = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="a message file, or - for standard input")
    add_recipient(parser)
    add_json(parser)


def run(args: argparse.Namespace, config: Config) -> int:
    from knn_milter.extract.mime import read_content
    from knn_milter.model.weights import AXES

    read = (pair for item in sources.find([args.source]) for pair in sources.read(item, config.subject_tags))
    if len(found := list(itertools.islice(read, 2))) != 1:
        raise UserError(f"explain takes one message, and {args.source} holds {'several' if found else 'none'}")
    (source, message, *_), judge = found[0], Judge(config, args.user)
    evidence, verdict = judge([message])[0]
    followed = judge.classifier.followed_report(evidence, user_name(args.user or ""))
    matches = evidence.likeness.matches[:_REPORTS_SHOWN] if evidence.likeness else []
    shown = {(match.id, match.spam): match for match in [*matches, *filter(None, [followed])]}

    with Store(config.state_dir, readonly=True) as store:
        suspects = set_aside(config, store)

        def claims_on(name: str) -> list[dict[str, Any]]:
            return [claim for example in store.examples([name]) for claim in claim_fields(example, suspects)]

        def described(name: str, spam: bool, similarity: float) -> dict[str, Any]:
            example = store.message(name)
            subject = read_content(example).subject.decode(errors="replace") if example else None
            fields = {"id": name, "label": label(spam), "similarity": similarity, "subject": subject}
            return fields | {"claims": claims_on(name)}

        explanation = verdict_fields(source, message, verdict) | {
            "subject": evidence.content.subject.decode(errors="replace"),
            "text": evidence.content.text.decode(errors="replace"),
            "axes": dict(zip(AXES, evidence.axes.tolist(), strict=True)),
            "neighbours": [described(*neighbour) for neighbour in judge.classifier.neighbours(evidence)],
            "reports": [described(*match[:3]) | {"followed": match == followed} for match in shown.values()],
            "claims": claims_on(message.id),
        }
    if args.json:
        print(json.dumps(explanation))
    else:
        _print(explanation)
    return 0


def _print(facts: dict[str, Any]) -> None:
    print(
        "{verdict}: score {score:.1f} of {0}, vote {vote:.3f} against {theta:.3f} ({reason})".format(REQUIRED, **facts)
    )
    print(f"id       {facts['id']}\nsubject  {plain(facts['subject'])}")
    print(f"text     {plain(textwrap.shorten(facts['text'], 300))}\nrules    {' '.join(facts['rules'])}")
    if facts["claims"]:
        print(f"learned  {plain(in_words(facts['claims']))}")
    print()
    print_table(["axis ", "ham -1 to spam +1"], [(name, f"{value:+.2f}") for name, value in facts["axes"].items()])
    if facts["neighbours"]:
        print()
        print_table(["nearest examples ", "label ", "similarity", "subject "], map(_row, facts["neighbours"]))
    if facts["reports"]:
        print()
        rows = [(*_row(row), "yes" if row["followed"] else "no", in_words(row["claims"])) for row in facts["reports"]]
        print_table(["similar reports ", "label ", "similarity", "subject ", "followed ", "claims "], rows)


def _row(example: dict[str, Any]) -> tuple[str, ...]:
    return example["id"], example["label"], f"{example['similarity']:.2f}", (example["subject"] or "")[:70]
