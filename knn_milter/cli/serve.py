import argparse

from knn_milter.config import Config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "SIGHUP reloads the settings and the rules. SIGTERM stops it once the mail in hand is done."


def run(args: argparse.Namespace, config: Config) -> int:
    from knn_milter.milter.supervisor import serve

    return serve(args.config)
