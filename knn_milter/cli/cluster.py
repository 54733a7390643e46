"""The `cluster` command."""

import argparse

from knn_milter.config import Config
from knn_milter.errors import UserError

_JOINED = {
    "as a copy": "This server is in the cluster, and up to date",
    "as the first": "The cluster now holds this server's examples and models",
    "with its examples": "This server's examples are added to the cluster's, whose model it now uses",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    actions.add_parser("join", help="move this server's store into the database that cluster.database names")
    leave = actions.add_parser("leave", help="make this server's copy a store of its own")
    leave.add_argument("--force", action="store_true", help="even if the database cannot be reached")
    sync = actions.add_parser("sync", help="catch up once, and deliver the reports that wait")
    sync.add_argument("-q", "--quiet", action="store_true", help="print only errors")
    actions.add_parser("follow", help="keep up, in the foreground, on a server that does not run `serve`")
    remove = actions.add_parser("remove", help="strike off a node that is gone for good")
    remove.add_argument("node", metavar="NODE", help="its name or its id, as `status` lists them")


def run(args: argparse.Namespace, config: Config) -> int:
    if not config.cluster.database and args.action != "leave":
        raise UserError("there is no cluster, since cluster.database is not set")
    from knn_milter.cluster import link, moving
    from knn_milter.log import log_to_stderr
    from knn_milter.store.cluster import nodes
    from knn_milter.store.cluster.store import ClusterStore

    if args.action == "follow":
        log_to_stderr()
        link.follow(config)
    with ClusterStore(config) as store:
        if args.action == "join":
            news = _JOINED[moving.join(config, store)]
            print("{}: {} spam, {} ham.".format(news, *store.counts()))
        elif args.action == "leave":
            moving.leave(config, store, args.force)
            print("This server has a store of its own: {} spam, {} ham.".format(*store.counts()))
            if config.cluster.database:
                print("Now take cluster.database out of the settings, and run `systemctl reload knn-milter`.")
        elif args.action == "sync":
            delivered = moving.sync(config, store)
            if not args.quiet:
                print("{} reports delivered: {} spam, {} ham".format(delivered, *store.counts()))
        else:
            with store.session.connected() as database:
                nodes.remove(database, args.node)
            print("It is removed. Empty its state_dir, since erasures no longer reach it.")
    return 0
