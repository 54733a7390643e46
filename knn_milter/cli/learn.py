import argparse
from collections.abc import Sequence
from pathlib import Path

from knn_milter import sources
from knn_milter.backup import read_claims
from knn_milter.cli.inputs import SOURCE_HELP, Reader, add_index
from knn_milter.config import Config
from knn_milter.errors import UserError
from knn_milter.example import Claim
from knn_milter.extract.message import Message
from knn_milter.learning import learn_claims
from knn_milter.store import Store


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--spam", nargs="*", action="extend", metavar="SOURCE", help=SOURCE_HELP)
    parser.add_argument("--ham", nargs="*", action="extend", metavar="SOURCE", help="likewise")
    parser.add_argument("sources", nargs="*", metavar="SOURCE", help="more for --spam or --ham, if only one is given")
    add_index(parser)
    parser.add_argument("--user", default="", metavar="ADDRESS", help="whose reports these are")
    parser.add_argument("--attached", action="store_true", help="learn the forwarded messages, not their wrappers")
    parser.add_argument("-q", "--quiet", action="store_true", help="print only errors")


def run(args: argparse.Namespace, config: Config) -> int:
    labelled = {spam: names for spam, names in ((True, args.spam), (False, args.ham)) if names is not None}
    if args.sources and len(labelled) != 1:
        raise UserError(f"say whether {args.sources[0]} is spam or ham: put it right after --spam or --ham")
    if not (labelled or args.index) or not all(names + args.sources for names in labelled.values()):
        raise UserError("nothing to learn: give --spam SOURCE, --ham SOURCE or --index FILE (- is standard input)")
    items = [(item, spam) for spam, names in labelled.items() for item in sources.find(names + args.sources)]
    claims = {}
    if args.index:
        items += sources.read_index(args.index)
        claims = read_claims(Path(args.index))

    def claimed(name: str, message: Message, spam: bool) -> Sequence[Claim]:
        """An export names each file by its stored id, which in format 1 may not be the message's."""
        return claims.get((message.id, spam)) or claims.get((Path(name).stem, spam), ())

    reader = Reader(config, args.attached)
    mail = (
        (mail.message, spam, claimed(mail.source, mail.message, spam) if claims else ())
        for mail, spam in reader.read(items)
    )
    with Store(config.state_dir) as store:
        tally = learn_claims(config, store, mail, args.user)
        spam, ham = store.counts()
    if not args.quiet:
        print(f"{tally.added} added, {tally.flipped} flipped, {tally.unchanged} already known: {spam} spam, {ham} ham")
        if config.model.shortfall(spam, ham):
            least = config.model.min_examples
            print(f"Until there are {least} of each, only near copies of reported spam are flagged.")
    return reader.status
