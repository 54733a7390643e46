import argparse
import itertools
import textwrap
from typing import TYPE_CHECKING

from msgspec.structs import asdict

from knn_milter.cli.claims import in_words
from knn_milter.cli.output import add_json, print_json, print_table
from knn_milter.cli.verdicts import Arrival, add_envelope, verdict_fields
from knn_milter.config import Config
from knn_milter.errors import UserError
from knn_milter.mail import sources
from knn_milter.store import Store
from knn_milter.text import plain
from knn_milter.verdict import REQUIRED, Verdict

if TYPE_CHECKING:
    from knn_milter.service.explain import Grounds, Precedent


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="a message file, or - for standard input")
    add_envelope(parser)
    add_json(parser)


def run(args: argparse.Namespace, config: Config) -> int:
    from knn_milter.service.explain import explain

    arrival = Arrival(args, config)
    read = (mail for item in sources.find([args.source]) for mail in arrival.read(item))
    if len(found := list(itertools.islice(read, 2))) != 1:
        raise UserError(f"explain takes one message, and {args.source} holds {'several' if found else 'none'}")
    arrival.set_signals(found)
    (mail,) = found
    with Store(config.state_dir, readonly=True) as store:
        verdict, grounds = explain(config, store, mail.message, arrival.envelope)
    if args.json:
        print_json(verdict_fields(mail, verdict) | asdict(grounds))
    else:
        _print(mail.message.id, verdict, grounds)
    return 0


def _print(message_id: str, verdict: Verdict, grounds: "Grounds") -> None:
    print(
        f"{verdict.verdict}: score {verdict.score:.1f} of {REQUIRED}, "
        f"vote {verdict.vote:.3f} against {verdict.theta:.3f} ({verdict.reason})"
    )
    print(f"id       {message_id}\nsubject  {plain(grounds.subject)}")
    print(f"text     {plain(textwrap.shorten(grounds.text, 300))}\nrules    {' '.join(verdict.rules)}")
    if grounds.claims:
        print(f"learned  {plain(in_words(grounds.claims))}")
    if came := grounds.envelope:
        print(plain(f"client   {came['ip'] or 'unknown'}, HELO {came['helo'] or 'unknown'}, from <{came['from']}>"))
    print()
    shares = [(each.name, each.kind, f"{each.points:+z.2f}", each.detail) for each in grounds.shares]
    print_table(["evidence ", "kind ", "points", "detail "], shares)
    if grounds.neighbours:
        print()
        print_table(["nearest examples ", "label ", "similarity", "subject "], map(_row, grounds.neighbours))
    if grounds.by_meaning:
        print()
        votes = [(*_row(each), "a report" if each.vote is None else f"{each.vote:+.2f}") for each in grounds.by_meaning]
        print_table(["nearest by meaning ", "label ", "similarity", "subject ", "vote"], votes)
    if grounds.reports:
        print()
        rows = [(*_row(each), "yes" if each.followed else "no", in_words(each.claims)) for each in grounds.reports]
        print_table(["similar reports ", "label ", "similarity", "subject ", "followed ", "claims "], rows)


def _row(precedent: "Precedent") -> tuple[str, ...]:
    return precedent.id, precedent.label, f"{precedent.similarity:.2f}", (precedent.subject or "")[:70]
