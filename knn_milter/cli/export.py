import argparse
from pathlib import Path

from knn_milter.cluster import open_store
from knn_milter.config import Config
from knn_milter.service.export import export
from knn_milter.text import plain


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="a new or empty folder")


def run(args: argparse.Namespace, config: Config) -> int:
    with open_store(config, readonly=True) as store:
        count = export(store, args.folder)
    print(plain(f"{count} examples exported; to read them back: knn-milter learn --index {args.folder / 'index'}"))
    return 0
