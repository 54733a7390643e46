import argparse
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from knn_milter import sources
from knn_milter.cli.inputs import SOURCE_HELP, add_index
from knn_milter.cli.judging import Judge, add_recipient, verdict_fields
from knn_milter.cli.output import FAILED, add_json, complain, plain
from knn_milter.config import Config
from knn_milter.errors import UserError
from knn_milter.extract.message import Message
from knn_milter.parallel import batches, bounded_batches, cores, map_forked, map_here
from knn_milter.progress import progress
from knn_milter.verdict import Verdict

_LEAST_SHARE, _MOST_SHARE = 100, 500  # items that a process takes at a time

_Describe = Callable[[str, Message, Verdict], str]


class _Checked(NamedTuple):
    lines: str
    any_spam: bool
    problems: list[str]
    items: int


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", nargs="*", metavar="SOURCE", help=SOURCE_HELP)
    add_index(parser)
    add_recipient(parser)
    add_json(parser)


def _as_json(source: str, message: Message, verdict: Verdict) -> str:
    return json.dumps(verdict_fields(source, message, verdict)) + "\n"


def _as_text(source: str, message: Message, verdict: Verdict) -> str:
    return f"{verdict.verdict:6} {verdict.score:6.1f}  {plain(source)}\n"


def _check(job: tuple[Judge, _Describe, list[sources.Item]], share: Sequence[int]) -> _Checked:
    judge, describe, items = job
    lines, any_spam, problems = [], False, []

    def read() -> Iterator[sources.Mail]:
        for at in share:
            try:
                yield from sources.read(items[at], judge.subject_tags)
            except UserError as error:
                problems.append(str(error))

    for batch in bounded_batches(read(), lambda mail: mail.message.size):
        for mail, (_, verdict) in zip(batch, judge([mail.message for mail in batch]), strict=True):
            lines.append(describe(mail.source, mail.message, verdict))
            any_spam |= verdict.verdict == "spam"
    return _Checked("".join(lines), any_spam, problems, len(share))


def run(args: argparse.Namespace, config: Config) -> int:
    if not (args.sources or args.index):
        raise UserError("nothing to check: give a SOURCE or --index FILE (- is standard input)")
    items = sources.find(args.sources) + [item for item, _ in (sources.read_index(args.index) if args.index else ())]
    judge, status = Judge(config, args.user), 0
    if not (args.json or judge.classifier.generation.trained):
        complain(f"there is no trained model in {config.state_dir}, so next to nothing is flagged")
    mapper = map_here if judge.classifier.uses_gpu else map_forked  # CUDA does not survive a fork
    with progress("checking", 0 if sys.stdout.isatty() else len(items)) as advance:
        share = min(max(len(items) // (4 * cores()), _LEAST_SHARE), _MOST_SHARE)
        job = judge, _as_json if args.json else _as_text, items
        for checked in mapper(_check, job, batches(range(len(items)), share)):
            sys.stdout.write(checked.lines)
            for problem in checked.problems:
                complain(problem)
            status = max(status, FAILED if checked.problems else int(checked.any_spam))
            advance(checked.items)
    return status
