import argparse

from knn_milter.config import Config
from knn_milter.store import Store


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("generation", nargs="?", type=int, help="one that `status` lists (default: the previous one)")


def run(args: argparse.Namespace, config: Config) -> int:
    from knn_milter.nightly.job import fold_in

    with Store(config.state_dir) as store, store.modelling():
        generation = store.roll_back(args.generation)
        fold_in(config, store)
    print(f"Generation {generation} is in force, with all that was learned since it was fitted.")
    return 0
