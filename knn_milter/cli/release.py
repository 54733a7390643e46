import argparse

from knn_milter.cli.output import FAILED, complain
from knn_milter.cluster import open_store
from knn_milter.config import Config
from knn_milter.errors import UserError
from knn_milter.service.release import release


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Run it as root, on the machine that holds the message. `history --action hold` lists the ids."
    parser.add_argument("queue_ids", nargs="+", metavar="QUEUE_ID")


def run(args: argparse.Namespace, config: Config) -> int:
    status = 0
    with open_store(config) as store:
        for queue_id in args.queue_ids:
            try:
                release(config, store, queue_id)
                print(f"{queue_id.rstrip('!:')} is learned as ham, and on its way without its spam flag.")
            except UserError as error:
                complain(error)
                status = FAILED
    return status
