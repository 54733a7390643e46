import argparse
import json
from typing import Any

from knn_milter.cli.inputs import Reader, add_index
from knn_milter.cli.output import add_json, print_table
from knn_milter.config import Config
from knn_milter.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Without --index, it uses the stored examples, in order of arrival."
    add_index(parser)
    parser.add_argument(
        "--protocol", choices=("folds", "blocks", "feedback"), default="folds",
        help="folds: cross-validation (the default); blocks: learn all before each block, then score it; "
        "feedback: score each message, then learn it",
    )  # fmt: skip
    parser.add_argument("--parts", type=int, metavar="N", help="folds or blocks (default: 10 folds, 5 blocks)")
    add_json(parser)


def run(args: argparse.Namespace, config: Config) -> int:
    from knn_milter.cli.corpus import evaluate, open_corpus

    parts = args.parts if args.parts is not None else 10 if args.protocol == "folds" else 5
    if not 2 <= parts <= 1000:
        raise UserError(f"--parts must be from 2 to 1000, not {parts}")
    reader = Reader(config)
    with open_corpus(config, args.index, reader) as corpus:
        figures = evaluate(config, corpus, args.protocol, parts)
    if args.json:
        print(json.dumps(figures))
    else:
        _print(figures)
    return reader.status


def _print(figures: dict[str, Any]) -> None:
    low, high = figures["one_minus_auc_interval"]
    print("{spam} spam and {ham} ham scored by {protocol}; {unsure} were unsure.".format(**figures))
    if figures["untrained"]:
        print(f"{figures['untrained']} met an untrained model, since too few examples of a class were left to learn.")
    print(f"1-AUC        {figures['one_minus_auc']:.4f}% (95% interval {low:.4f} to {high:.4f})")
    print(f"spam missed  {figures['spam_missed_at_0.1_fp']:.2f}% at 0.1% false positives")
    print(
        "at theta     {ham_flagged:.3f}% of ham flagged ({false_positives}), {spam_missed:.2f}% of spam missed "
        "({false_negatives}); theta is about {theta:.3f}".format(**figures)
    )
    for key in ("theta", "k"):
        print()
        rows = [(row[key], f"{row['ham_flagged']:.3f}", f"{row['spam_missed']:.2f}") for row in figures[f"by_{key}"]]
        print_table([key, "ham flagged %", "spam missed %"], rows)
    if figures["worst"]:
        print()
        rows_ = [(row["source"], row["label"], f"{row['score']:.1f}", row["subject"][:60]) for row in figures["worst"]]
        print_table(["worst mistakes ", "label ", "score", "subject "], rows_)
