import argparse
import re

from knn_milter.cluster import open_store
from knn_milter.config import Config
from knn_milter.errors import UserError
from knn_milter.mail.addresses import user_name
from knn_milter.text import plain


def _name(text: str) -> str:
    """Also as people paste it: `Name <address>` or `mailto:address`."""
    name = user_name(text.rpartition("<")[2].strip(" \t>,;").removeprefix("mailto:"))
    if not re.fullmatch(r"[^\s@*]+(@[^\s@*]+)?", name):
        raise argparse.ArgumentTypeError(f"{text!r} is not one address or login name")
    return name


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It cannot be undone. It fits a new model and drops all earlier ones, so try --dry-run first."
    parser.add_argument("names", nargs="+", type=_name, metavar="ADDRESS", help="one person's addresses or login names")
    parser.add_argument("--dry-run", action="store_true", help="count what would go, and change nothing")


def run(args: argparse.Namespace, config: Config) -> int:
    from knn_milter.dovecot import erasing
    from knn_milter.mail.person import Person
    from knn_milter.service.cluster_status import cluster_status
    from knn_milter.service.erase import erase

    if not config.state_dir.is_dir():
        raise UserError(f"there is no {config.state_dir}; is state_dir right?")
    # First, or a report could move from the queue to the store between the two searches.
    queued = erasing.erase(config, Person(args.names), args.dry_run)
    with open_store(config, readonly=args.dry_run) as store:
        erased = erase(config, store, args.names, args.dry_run)
        cluster = cluster_status(config, store)
    found = erased.examples
    spam = sum(example.spam for example in found.removed)
    print(plain(f"{'Would erase' if args.dry_run else 'Erased'}, of {', '.join(sorted(found.person.names))}:"))
    counts = [
        (len(found.removed), f"examples ({spam} spam, {len(found.removed) - spam} ham)"),
        (len(found.shared), "reports or copies of examples that others have too"),
        (erased.history, "entries of the history"),
        (erased.recent, "remembered envelopes and notes"),
        (queued, "queued reports"),
        (erased.list_entries, "entries of the console's lists"),
        (erased.generations, "kept models, for one that is fitted afresh"),
    ]
    for count, what in counts:
        print(f"{count:8} {what}")
    for login, count in found.other_logins.items():
        print(plain(f"{count} examples are from the mailbox of the login {login}. If that is theirs, name it too."))
    if cluster and (owing := [node.name for node in cluster.nodes if node.owes_erasure]):
        print(plain(f"These nodes erase their own files now, or when they return: {', '.join(owing)}."))
    if not args.dry_run:
        print("Exports, backups, logs and the mailboxes themselves are not touched.")
    return 0
