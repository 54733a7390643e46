import argparse
import json
from typing import Any

from knn_milter.cli.claims import add_user, claim_fields, in_words
from knn_milter.cli.inputs import Reader, add_index
from knn_milter.cli.output import add_json, plain, print_table
from knn_milter.config import Config
from knn_milter.store import Store
from knn_milter.suspects import set_aside


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Without --index, it uses the stored examples. `learn` corrects one, and `forget ID` removes it."
    add_index(parser)
    add_user(parser, "instead, list all that this user taught")
    add_json(parser)


def run(args: argparse.Namespace, config: Config) -> int:
    from knn_milter.cli.corpus import open_corpus
    from knn_milter.nightly.audit import audit, taught_by

    with Store(config.state_dir, readonly=True) as store:
        suspects = set() if args.index else set_aside(config, store)
    reader = Reader(config)
    with open_corpus(config, args.index, reader) as corpus:
        rows = taught_by(args.user, corpus) if args.user else audit(config, corpus)
    if not args.index:
        examples = {example.id: example for example in corpus.examples}
        rows = [row | {"claims": claim_fields(examples[row["id"]], suspects)} for row in rows]
    if args.json:
        print(json.dumps(rows))
        return reader.status
    if rows:
        print_table(["example ", "label ", "neighbours against", "subject ", "claims "], map(_line, rows))
    else:
        print(f"{plain(args.user)} has taught nothing." if args.user else "No label is contradicted.")
    if suspects:
        print(f"Set aside, so that their reports act for no one else: {plain(', '.join(sorted(suspects)))}.")
    return reader.status


def _line(row: dict[str, Any]) -> tuple[str, ...]:
    against = f"{row['against']:.0%}" if "against" in row else ""
    return row["source"], row["label"], against, row["subject"][:70], in_words(row.get("claims", []))
