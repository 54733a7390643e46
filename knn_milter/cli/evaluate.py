import argparse
from typing import TYPE_CHECKING

from knn_milter.cli.inputs import Reader, add_index
from knn_milter.cli.output import add_json, print_json, print_table
from knn_milter.config import Config
from knn_milter.errors import UserError

if TYPE_CHECKING:
    from knn_milter.service.evaluate import ErrorRates, Evaluation

_PARTS = {"blocks": 5, "service": 16, "feedback": 2, "folds": 10}  # feedback has none


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Without --index, it uses the stored examples, in order of arrival."
    add_index(parser)
    parser.add_argument(
        "--protocol", choices=_PARTS, default="blocks",
        help="blocks: learn all before each block, then score it (the default); service: import a fifth, then report "
        "only mistakes; feedback: score each message, then learn it; folds: cross-validation, which flatters",
    )  # fmt: skip
    parser.add_argument("--parts", type=int, metavar="N", help="default: 5 blocks, 16 steps in service, 10 folds")
    add_json(parser)


def run(args: argparse.Namespace, config: Config) -> int:
    from knn_milter.service.evaluate import evaluate

    parts = args.parts if args.parts is not None else _PARTS[args.protocol]
    if not 2 <= parts <= 1000:
        raise UserError(f"--parts must be from 2 to 1000, not {parts}")
    reader = Reader(config)
    with reader.corpus(args.index) as corpus:
        figures = evaluate(config, corpus, args.protocol, parts)
    if args.json:
        print_json(figures)
    else:
        _print(figures)
    return reader.status


def _print(figures: Evaluation) -> None:
    low, high = figures.one_minus_auc_interval
    print(f"{figures.spam} spam and {figures.ham} ham scored by {figures.protocol}; {figures.unsure} were unsure.")
    if figures.untrained:
        print(f"{figures.untrained} met an untrained model, since too few examples of a class were left to learn.")
    print(f"1-AUC        {figures.one_minus_auc:.4f}% (95% interval {low:.4f} to {high:.4f})")
    print(f"spam missed  {figures.spam_missed_at_one_in_1000:.2f}% at 0.1% false positives")
    print(
        f"at theta     {figures.ham_flagged:.3f}% of ham flagged ({figures.false_positives}), "
        f"{figures.spam_missed:.2f}% of spam missed ({figures.false_negatives}); theta is about {figures.theta:.3f}"
    )
    _print_sweep("theta", {row.theta: row for row in figures.by_theta})
    _print_sweep("k", {row.k: row for row in figures.by_k})
    if figures.worst:
        print()
        rows = [(row.source, row.label, f"{row.score:.1f}", row.subject[:60]) for row in figures.worst]
        print_table(["worst mistakes ", "label ", "score", "subject "], rows)


def _print_sweep(name: str, errors: dict[float, ErrorRates]) -> None:
    print()
    rows = [(value, f"{row.ham_flagged:.3f}", f"{row.spam_missed:.2f}") for value, row in errors.items()]
    print_table([name, "ham flagged %", "spam missed %"], rows)
