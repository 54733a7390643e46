import argparse
import itertools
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
from knn_milter.parallel import batches, map_forked, map_here
from knn_milter.progress import progress
from knn_milter.verdict import Verdict

_BATCH = 200  # items for a process
_STAGE = 32  # messages that go through one step before the next, which keeps its code in the cache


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


def _as_json(source: str, verdict: Verdict) -> str:
    return json.dumps(verdict_fields(source, verdict)) + "\n"


def _as_text(source: str, verdict: Verdict) -> str:
    return f"{verdict.verdict:6} {verdict.score:6.1f}  {plain(source)}\n"


def _check(shared: tuple[Judge, Callable[[str, Verdict], str]], items: Sequence[sources.Item]) -> _Checked:
    (judge, describe), problems = shared, []

    def read() -> Iterator[tuple[str, Message]]:
        for item in items:
            try:
                yield from sources.read(item, judge.subject_tags)
            except UserError as error:
                problems.append(str(error))

    mail, judged = read(), []
    while few := list(itertools.islice(mail, _STAGE)):
        judged += [(source, judge(message)[1]) for source, message in few]
    any_spam = any(verdict.verdict == "spam" for _, verdict in judged)
    return _Checked("".join(itertools.starmap(describe, judged)), any_spam, problems, len(items))


def run(args: argparse.Namespace, config: Config) -> int:
    if not (args.sources or args.index):
        raise UserError("nothing to check: give a SOURCE or --index FILE (- is standard input)")
    items = sources.find(args.sources) + [item for item, _ in (sources.read_index(args.index) if args.index else ())]
    judge, status = Judge(config, args.user), 0
    if not (args.json or judge.classifier.generation.trained):
        complain(f"there is no trained model in {config.state_dir}, so next to nothing is flagged")
    mapper = map_here if judge.classifier.uses_gpu else map_forked  # CUDA does not survive a fork
    with progress("checking", 0 if sys.stdout.isatty() else len(items)) as advance:
        for checked in mapper(_check, (judge, _as_json if args.json else _as_text), batches(items, _BATCH)):
            sys.stdout.write(checked.lines)
            for problem in checked.problems:
                complain(problem)
            status = max(status, FAILED if checked.problems else int(checked.any_spam))
            advance(checked.items)
    return status
