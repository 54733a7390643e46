"""The commands beside bogofilter's. All times include start-up."""

import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.peers import bogofilter_command, bogofilter_lessons, listed
from benchmarks.speed_mail import Workload, write_index
from benchmarks.speed_measure import Row, Usage, command_for, timed
from tests.servers.serve import Serve

_VERDICTS, _BOGOFILTER_VERDICTS = (0, 1), (0, 1, 2)  # as exit statuses
_RUNS, _ROUNDS = 9, 3


class Trained(NamedTuple):
    """The two stores, after learning the same mail."""

    ours: Path
    bogofilter: Path

    def copied(self, folder: str) -> "Trained":
        return Trained(*(Path(shutil.copytree(path, Path(folder, path.name))) for path in self))


def check(stores: Trained, workload: Workload, count: int) -> Iterator[Row]:
    paths = workload.paths(count)
    index = write_index(stores.ours.with_name("check"), ((path, False) for path in paths))
    for path in set(paths):  # so that neither side waits for the disk
        path.read_bytes()
    command = [*command_for(stores.ours), "check", "--index", index]
    mine, as_json, theirs = _medians(
        lambda: (
            timed(command, statuses=_VERDICTS),
            timed([*command, "--json"], statuses=_VERDICTS),
            timed(bogofilter_command(stores.bogofilter, "-bT"), listed(paths), _BOGOFILTER_VERDICTS),
        )
    )
    yield Row(f"`check` of {count:,}: CPU, s", workload.name, mine.cpu, "bogofilter", theirs.cpu)
    yield Row(f"`check --json` of {count:,}: CPU, s", workload.name, as_json.cpu, "bogofilter", theirs.cpu)
    yield Row(f"`check` of {count:,}: wall time, s", workload.name, mine.wall, "bogofilter", theirs.wall)


def learn(stores: Trained, workload: Workload, most: int) -> Iterator[Row]:
    mail = workload.unseen[:most]

    def both() -> tuple[Usage, Usage]:
        with tempfile.TemporaryDirectory() as folder:
            ours, bogofilter = stores.copied(folder)
            mine = timed([*command_for(ours), "learn", "--index", write_index(Path(folder, "index"), mail)])
            lessons = [timed(*lesson) for lesson in bogofilter_lessons(bogofilter, mail)]
        return mine, Usage(*map(sum, zip(*lessons, strict=True)))

    mine, theirs = (1000 * usage.cpu / len(mail) for usage in _medians(both))
    measure = "bulk `learn` into a trained store: CPU a message, ms"
    yield Row(measure, f"{len(mail):,} of {workload.name}", mine, "bogofilter", theirs)


def _medians(one_round: Callable[[], tuple[Usage, ...]]) -> list[Usage]:
    """For each side. They take turns, so that a busy moment falls on all."""
    sides = zip(*(one_round() for _ in range(_ROUNDS)), strict=True)
    return [Usage(*map(statistics.median, zip(*side, strict=True))) for side in sides]


def single(stores: Trained, workload: Workload) -> Iterator[Row]:
    mail = workload.messages(_RUNS)

    def median_ms(command: list[str], statuses: tuple[int, ...]) -> float:
        return 1000 * statistics.median(timed(command, raw, statuses).wall for raw in mail)

    with tempfile.TemporaryDirectory() as folder:
        ours, bogofilter = stores.copied(folder)
        for name, arguments, peer in (
            ("`--help`", ["--help"], bogofilter_command(bogofilter, "--help")),
            ("`status`", ["status"], ["bogoutil", "-w", str(bogofilter), ".MSG_COUNT"]),
            ("one `check`", ["check", "-"], bogofilter_command(bogofilter)),
            ("one piped `learn`", ["learn", "--spam", "-"], bogofilter_command(bogofilter, "-s")),
        ):
            mine = median_ms([*command_for(ours), *arguments], _VERDICTS)
            yield Row(f"{name}, ms", workload.name, mine, "bogofilter", median_ms(peer, _BOGOFILTER_VERDICTS))

    def start() -> float:
        started = time.perf_counter()
        with Serve({"state_dir": str(stores.ours)}):
            return time.perf_counter() - started

    yield Row("a warm `serve` is ready, s", workload.name, statistics.median(start() for _ in range(_ROUNDS)))
