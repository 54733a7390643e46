import argparse
import itertools
import textwrap
from typing import TYPE_CHECKING

from msgspec.structs import asdict

from knn_milter.cli.claims import in_words
from knn_milter.cli.history import fields_of
from knn_milter.cli.output import add_json, print_json, print_table
from knn_milter.cli.verdicts import Arrival, add_envelope, verdict_fields
from knn_milter.cluster import open_store
from knn_milter.config import Config
from knn_milter.errors import UserError
from knn_milter.mail import sources
from knn_milter.mail.envelope import Envelope
from knn_milter.service import lookup
from knn_milter.store import Store
from knn_milter.store.history import Kept
from knn_milter.text import plain, when
from knn_milter.verdict import REQUIRED, Verdict

if TYPE_CHECKING:
    from knn_milter.service.explain import Grounds, Precedent


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="a message file, - for standard input, an id or a queue id")
    parser.add_argument("--now", action="store_true", help="judge an id's message afresh, and not as it was then")
    add_envelope(parser)
    add_json(parser)


def run(args: argparse.Namespace, config: Config) -> int:
    from knn_milter.service.explain import explain

    arrival, is_named = Arrival(args, config), lookup.is_name(config, args.source)
    kept = lookup.find(config, args.source) if is_named and not args.now and arrival.envelope == Envelope() else None
    with open_store(config, readonly=True) as store:
        if kept:
            _explain_past(args, config, store, kept)
            return 0
        if is_named:
            message, recipients = lookup.named_message(config, store, args.source)
            mail = sources.Mail(args.source, message, is_named=True, raw=message.raw)
            arrival.envelope = arrival.envelope._replace(recipients=arrival.envelope.recipients or recipients)
        else:
            mail = _read_one(arrival, args.source)
        arrival.set_signals([mail])
        verdict, grounds = explain(config, store, mail.message, arrival.envelope)
    if args.json:
        print_json(verdict_fields(mail, verdict) | asdict(grounds))
    else:
        _print(mail.message.id, verdict, grounds)
    return 0


def _read_one(arrival: Arrival, source: str) -> sources.Mail:
    read = (mail for item in sources.find([source]) for mail in arrival.read(item))
    if len(found := list(itertools.islice(read, 2))) != 1:
        raise UserError(f"explain takes one message, and {source} holds {'several' if found else 'none'}")
    return found[0]


def _explain_past(args: argparse.Namespace, config: Config, store: Store, kept: Kept) -> None:
    from knn_milter.extract.rules import load_rules
    from knn_milter.service.recall import recall
    from knn_milter.service.suspects import set_aside

    entry, grounds = kept.entry, recall(store, kept, load_rules(config.rules), set_aside(config, store))
    if args.json:
        print_json({"source": args.source} | fields_of(entry) | entry.verdict._asdict() | asdict(grounds))
    else:
        recipients = ", ".join(entry.envelope.recipients)
        print(plain(f"As judged on {when(entry.time)}: {entry.queue_id}, from {entry.author} to {recipients}"))
        _print(entry.id, entry.verdict, grounds)


def _print(message_id: str, verdict: Verdict, grounds: Grounds) -> None:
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


def _row(precedent: Precedent) -> tuple[str, ...]:
    return precedent.id, precedent.label, f"{precedent.similarity:.2f}", (precedent.subject or "")[:70]
