import argparse

from knn_milter.cli.output import add_json, print_json
from knn_milter.config import Config
from knn_milter.text import plain


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It changes nothing, and exits 1 if it finds a fault."
    add_json(parser)


def run(args: argparse.Namespace, config: Config) -> int:
    from knn_milter.service.doctor import examine

    status = 0
    for name, faults, skipped in examine(config):
        status |= bool(faults)
        if args.json:
            print_json({"check": name, "faults": [fault._asdict() for fault in faults], "skipped": skipped or None})
            continue
        if not faults:
            print(f"{'-' if skipped else 'ok':6}{name:10}{skipped}".rstrip())
        for problem, cure in faults:
            print(f"{'FAULT':6}{name:10}{plain(problem)}\n{'':16}{plain(cure)}")
    return status
