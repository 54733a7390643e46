import argparse
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from knn_milter.cli.inputs import SOURCE_HELP, add_index
from knn_milter.cli.output import FAILED, add_json, complain
from knn_milter.cli.verdicts import Arrival, add_envelope, verdict_fields
from knn_milter.cluster import open_store
from knn_milter.config import Config
from knn_milter.errors import UserError
from knn_milter.mail import sources
from knn_milter.parallel import batches, bounded_batches, cores, map_forked, map_here
from knn_milter.progress import progress
from knn_milter.text import plain
from knn_milter.verdict import Verdict

if TYPE_CHECKING:
    from knn_milter.service.scan import Scanner

_LEAST_SHARE, _MOST_SHARE = 100, 500  # items that a process takes at a time


class _Job(NamedTuple):
    scanner: Scanner
    arrival: Arrival
    items: list[sources.Item]
    line_for: Callable[[sources.Mail, Verdict], str]


class _Checked(NamedTuple):
    lines: str
    any_spam: bool
    problems: list[str]
    items: int


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", nargs="*", metavar="SOURCE", help=SOURCE_HELP)
    add_index(parser)
    add_envelope(parser)
    add_json(parser)


def _as_json(mail: sources.Mail, verdict: Verdict) -> str:
    return json.dumps(verdict_fields(mail, verdict)) + "\n"


def _as_text(mail: sources.Mail, verdict: Verdict) -> str:
    return f"{verdict.verdict:6} {verdict.score:6.1f}  {plain(mail.source)}\n"


def _check(job: _Job, share: Sequence[int]) -> _Checked:
    lines, any_spam, problems = [], False, []

    def read() -> Iterator[sources.Mail]:
        for at in share:
            try:
                yield from job.arrival.read(job.items[at])
            except UserError as error:
                problems.append(str(error))

    for batch in bounded_batches(read(), lambda mail: mail.message.size + len(mail.raw)):
        job.arrival.set_signals(batch)
        scans = job.scanner.scan_all([mail.message for mail in batch], job.arrival.envelope)
        for mail, scan in zip(batch, scans, strict=True):
            lines.append(job.line_for(mail, scan.ruling.verdict))
            any_spam |= scan.ruling.verdict.verdict == "spam"
    return _Checked("".join(lines), any_spam, problems, len(share))


def run(args: argparse.Namespace, config: Config) -> int:
    from knn_milter.service.scan import Scanner  # after the arguments are parsed, so that --help is quick

    if not (args.sources or args.index):
        raise UserError("nothing to check: give a SOURCE or --index FILE (- is standard input)")
    arrival = Arrival(args, config)
    items = sources.find(args.sources) + [item for item, _ in (sources.read_index(args.index) if args.index else ())]
    with open_store(config, readonly=True) as store:
        scanner = Scanner.of_store(config, store)
    if not (args.json or scanner.model.generation.trained):
        complain(f"there is no trained model in {config.state_dir}, so only the rules judge")
    job = _Job(scanner, arrival, items, _as_json if args.json else _as_text)
    mapper = map_here if scanner.model.uses_gpu else map_forked  # CUDA does not survive a fork
    share, status = min(max(len(items) // (4 * cores()), _LEAST_SHARE), _MOST_SHARE), 0
    with progress("checking", 0 if sys.stdout.isatty() else len(items)) as advance:
        for checked in mapper(_check, job, batches(range(len(items)), share)):
            sys.stdout.write(checked.lines)
            for problem in checked.problems:
                complain(problem)
            status = max(status, FAILED if checked.problems else int(checked.any_spam))
            advance(checked.items)
    return status
