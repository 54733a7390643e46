import argparse
import contextlib
import itertools

from knn_milter.cli.moments import MOMENT_HELP, moment
from knn_milter.cli.output import add_json, complain, print_json, print_table
from knn_milter.config import Config
from knn_milter.errors import UserError
from knn_milter.store.history import Entry, Query, open_history
from knn_milter.text import when

_LINES = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The newest come last. `explain ID` and `learn --spam|--ham ID` take the ids."
    parser.add_argument("words", nargs="*", metavar="WORD", help="of the subject or an address; an id or a queue id")
    parser.add_argument("--from", dest="sender", default="", metavar="ADDRESS", help="or a domain; envelope or header")
    parser.add_argument("--to", default="", metavar="ADDRESS", help="or a domain; of the envelope")
    parser.add_argument("--since", type=moment, metavar="TIME", help=MOMENT_HELP)
    parser.add_argument("--until", type=moment, metavar="TIME", help="likewise")
    parser.add_argument("--verdict", default="", type=str.lower, choices=("spam", "unsure", "ham", ""), metavar="V")
    parser.add_argument("--action", default="", choices=("accept", "hold", "reject", ""), metavar="A", help="e.g. hold")
    parser.add_argument(
        "--limit", type=int, metavar="N", help=f"only the newest N; 0: all (default: {_LINES}, JSON all)"
    )
    add_json(parser)


def run(args: argparse.Namespace, config: Config) -> int:
    if not config.history.days:
        raise UserError("there is no history, since history.days is 0")
    query = Query(" ".join(args.words), args.sender, args.to, args.verdict, args.action, args.since, args.until)
    limit = (0 if args.json else _LINES) if args.limit is None else max(args.limit, 0)
    with contextlib.closing(open_history(config)) as history:
        found = (each.entry for each in history.search(query))
        entries = list(itertools.islice(found, limit or None))[::-1]
        has_more = next(found, None) is not None
    if args.json:
        for entry in entries:
            print_json(fields_of(entry))
    elif entries:
        heads = ["time ", "id ", "queue id ", "verdict ", "score", "from ", "to ", "subject "]
        print_table(heads, map(_row, entries))
    else:
        print(f"No message of the last {config.history.days} days matches.")
    if has_more and args.limit is None:
        complain(f"these are the newest {limit}; `--limit 0` shows all")
    return 0


def fields_of(entry: Entry) -> dict[str, object]:
    return {
        "id": entry.id,
        "time": entry.time,
        "queue_id": entry.queue_id,
        "from": entry.author_address or entry.envelope.sender,
        "envelope_from": entry.envelope.sender,
        "header_from": entry.author,
        "to": entry.envelope.recipients,
        "client": entry.envelope.client_ip,
        "subject": entry.subject,
        "verdict": entry.verdict.verdict,
        "score": entry.verdict.score,
        "reason": entry.verdict.reason,
        "action": entry.action,
    }


def _row(entry: Entry) -> tuple[str, ...]:
    first, *others = entry.envelope.recipients or [""]
    verdict = entry.verdict.verdict + ("" if entry.action == "accept" else f", {entry.action}")
    sender, to = entry.author_address or entry.envelope.sender, first[:50] + (f" +{len(others)}" if others else "")
    score = f"{entry.verdict.score:z.1f}"
    return when(entry.time), entry.id, entry.queue_id, verdict, score, sender[:50], to, entry.subject[:70]
