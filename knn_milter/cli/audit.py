import argparse
import json

from knn_milter.cli.inputs import Reader, add_index
from knn_milter.cli.output import add_json, print_table
from knn_milter.config import Config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Without --index, it uses the stored examples. `forget ID` removes one."
    add_index(parser)
    add_json(parser)


def run(args: argparse.Namespace, config: Config) -> int:
    from knn_milter.cli.corpus import open_corpus
    from knn_milter.nightly.audit import audit

    reader = Reader(config)
    with open_corpus(config, args.index, reader) as corpus:
        doubtful = audit(config, corpus)
    if args.json:
        print(json.dumps(doubtful))
    elif doubtful:
        rows = [(row["source"], row["label"], f"{row['against']:.0%}", row["subject"][:70]) for row in doubtful]
        print_table(["example ", "label ", "neighbours against", "subject "], rows)
    else:
        print("No label is contradicted.")
    return reader.status
