import argparse

from knn_milter.config import Config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--prepare", action="store_true", help="only check the settings and compile, then exit")
    parser.epilog = (
        "SIGHUP reloads the settings and the rules. SIGUSR2 restarts it with its socket open. "
        "SIGTERM stops it once the mail in hand is done."
    )


def run(args: argparse.Namespace, config: Config) -> int:
    from knn_milter.daemon.preparation import prepare
    from knn_milter.daemon.supervisor import serve

    if args.prepare:
        prepare(config)
        return 0
    return serve(args.config)
