import argparse
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from knn_milter.cli.claims import add_user
from knn_milter.cli.inputs import SOURCE_HELP, Reader, add_index
from knn_milter.cli.output import FAILED, complain, complain_of_refusal
from knn_milter.cluster import open_store
from knn_milter.config import Config
from knn_milter.errors import UserError
from knn_milter.mail import sources
from knn_milter.mail.addresses import user_name
from knn_milter.model.example import ADMINISTRATOR
from knn_milter.service import lookup
from knn_milter.service.export import read_claims
from knn_milter.service.learn import teach
from knn_milter.service.lessons import Chosen, Lesson
from knn_milter.store import Store

JUNK_IN_HELP = "learn the Junk folders below these as spam, whatever they are called"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--spam", nargs="*", action="extend", metavar="SOURCE", help=f"an id, {SOURCE_HELP}")
    parser.add_argument("--ham", nargs="*", action="extend", metavar="SOURCE", help="likewise")
    parser.add_argument("--junk-in", nargs="+", action="extend", default=[], metavar="FOLDER", help=JUNK_IN_HELP)
    parser.add_argument("sources", nargs="*", metavar="SOURCE", help="more for --spam or --ham, if only one is given")
    add_index(parser)
    add_user(parser, "whose reports these are (default: the administrator's)")
    parser.add_argument("--attached", action="store_true", help="learn the forwarded messages, not their wrappers")
    parser.add_argument("-q", "--quiet", action="store_true", help="print only errors")


def run(args: argparse.Namespace, config: Config) -> int:
    labelled = {spam: names for spam, names in ((True, args.spam), (False, args.ham)) if names is not None}
    if args.sources and len(labelled) != 1:
        raise UserError(f"say whether {args.sources[0]} is spam or ham: put it right after --spam or --ham")
    if not (labelled or args.index or args.junk_in) or not all(names + args.sources for names in labelled.values()):
        raise UserError("nothing to learn: give --spam SOURCE, --ham SOURCE or --index FILE (- is standard input)")
    coverage = sources.Coverage()
    named = [(item, True) for item in sources.find(args.junk_in, "junk", coverage)]
    ids: list[tuple[str, bool]] = []
    for is_spam, names in labelled.items():
        files = [word for word in names + args.sources if not lookup.is_name(config, word)]
        ids += [(word, is_spam) for word in names + args.sources if not os.path.lexists(word) and word not in files]
        named += [(item, is_spam) for item in sources.find(files, "spam" if is_spam else "ham", coverage)]
    listed = sources.read_index(args.index, coverage) if args.index else []
    exported = read_claims(Path(args.index)) if args.index else {}
    reader = Reader(config, args.attached)

    def lessons(items: list[tuple[sources.Item, bool]], if_named: Chosen) -> Iterator[Lesson]:
        for mail, spam in reader.read(items):
            user = args.user or user_name(mail.forwarder)
            lesson = Lesson(mail.message, spam, user, if_named if mail.is_named else Chosen.FOUND, owners=mail.owners)
            # An export names each file by its stored id, which in an older format may not be the message's.
            ids = (mail.message.id, Path(mail.source).stem) if exported else ()
            if found := next((exported[name, spam] for name in ids if (name, spam) in exported), None):
                lesson, mail.message.signals = (
                    lesson._replace(exported=found.claims, owners=found.owners),
                    found.signals,
                )
            yield lesson

    def of_ids(store: Store) -> Iterator[Lesson]:
        for word, spam in ids:
            try:
                message, recipients = lookup.named_message(config, store, word)
            except UserError as error:
                complain(error)
                reader.status = FAILED
            else:
                yield Lesson(message, spam, args.user or ADMINISTRATOR, owners=recipients)

    # A folder of forwarded reports is read again and again, and that must not repeat them.
    of_arguments = lessons(named, Chosen.LISTED if args.attached else Chosen.NAMED)
    with open_store(config) as store:
        tally = teach(config, store, itertools.chain(of_ids(store), of_arguments, lessons(listed, Chosen.LISTED)))
        spam, ham = store.counts()
    if not args.quiet:
        for line in coverage.lines():
            print(line)
        print(f"{tally.added} added, {tally.flipped} flipped, {tally.unchanged} already known: {spam} spam, {ham} ham")
        if tally.outranked:
            cure = "" if args.user else " To overrule that, name their files on the command line."
            print(f"{tally.outranked} keep the other label, which they were given with more weight.{cure}")
        if config.model.shortfall(spam, ham):
            least = config.model.min_examples
            print(f"Until there are {least} of each, only the rules and near copies of reported spam flag mail.")
    complain_of_refusal(tally.refusal)
    return reader.status
