import argparse

from knn_milter.cluster import open_store
from knn_milter.config import Config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("generation", nargs="?", type=int, help="one that `status` lists (default: the previous one)")


def run(args: argparse.Namespace, config: Config) -> int:
    from knn_milter.service.maintain import roll_back

    with open_store(config) as store:
        generation = roll_back(config, store, args.generation)
    print(f"Generation {generation} is in force, with all that was learned since it was fitted.")
    return 0
