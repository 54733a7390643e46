import argparse
from pathlib import Path

from knn_milter.config import Config
from knn_milter.service.fetch_model import fetch_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", type=Path, metavar="FOLDER", help="default: the setting meaning.model")


def run(args: argparse.Namespace, config: Config) -> int:
    if not (args.folder or config.meaning.enabled):
        print("meaning.enabled is false, so no encoder is needed.")
        return 0
    folder = args.folder or config.meaning.model
    if not fetch_model(folder):
        print(f"The encoder is in {folder} already.")
    elif folder.resolve() == config.meaning.model.resolve():
        print(f"The encoder is in {folder}. Reload the service; it votes from the next `maintain` on.")
    else:
        print(f"The encoder is in {folder}. Set meaning.model to that folder.")
    return 0
