"""The commands beside bogofilter's. All times include start-up."""

import functools
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.peers import bogofilter_command, bogofilter_lessons, listed
from benchmarks.speed_mail import Workload, write_index
from benchmarks.speed_measure import ENCODER, Row, Usage, command_for, timed
from tests.servers.client import Client
from tests.servers.serve import Serve

_VERDICTS, _BOGOFILTER_VERDICTS = (0, 1), (0, 1, 2)  # as exit statuses
_RUNS, _ROUNDS = 9, 3
_HISTORY = 1000  # messages


class Trained(NamedTuple):
    """The two stores, after learning the same mail."""

    ours: Path
    bogofilter: Path

    def copied(self, folder: str) -> Trained:
        return Trained(*(Path(shutil.copytree(path, Path(folder, path.name))) for path in self))


def check(stores: Trained, workload: Workload, count: int) -> Iterator[Row]:
    """Without the encoder, a small corpus is read round and round. With it, that would be cheaper than new mail."""
    for encoder, words in ENCODER.items():
        paths = workload.paths(min(count, len(workload.unseen)) if encoder else count)
        index = write_index(stores.ours.with_name("check"), ((path, False) for path in paths))
        for path in set(paths):  # so that neither side waits for the disk
            path.read_bytes()
        ours = functools.partial(timed, [*command_for(stores.ours, encoder), "check", "--index", index], b"", _VERDICTS)
        peer = functools.partial(
            timed, bogofilter_command(stores.bogofilter, "-bT"), listed(paths), _BOGOFILTER_VERDICTS
        )
        mine, theirs = (1000 * usage.cpu / len(paths) for usage in _medians(ours, peer))
        mail = f"{len(paths):,} of {workload.name}"
        yield Row(f"bulk `check`: CPU a message, ms, {words}", mail, mine, "bogofilter", theirs)


def learn(stores: Trained, workload: Workload, most: int) -> Iterator[Row]:
    mail = workload.unseen[:most]

    def ours(encoder: bool) -> Usage:
        with tempfile.TemporaryDirectory() as folder:
            index = write_index(Path(folder, "index"), mail)
            return timed([*command_for(stores.copied(folder).ours, encoder), "learn", "--index", index])

    def peer() -> Usage:
        with tempfile.TemporaryDirectory() as folder:
            lessons = [timed(*lesson) for lesson in bogofilter_lessons(stores.copied(folder).bogofilter, mail)]
        return Usage(*map(sum, zip(*lessons, strict=True)))

    sides = *(functools.partial(ours, encoder) for encoder in ENCODER), peer
    *mine, theirs = (1000 * usage.cpu / len(mail) for usage in _medians(*sides))
    for words, each in zip(ENCODER.values(), mine, strict=True):
        measure = f"bulk `learn` into a trained store: CPU a message, ms, {words}"
        yield Row(measure, f"{len(mail):,} of {workload.name}", each, "bogofilter", theirs)


def _medians(*sides: Callable[[], Usage]) -> list[Usage]:
    """For each side. They take turns, so that a busy moment falls on all."""
    by_side = zip(*([side() for side in sides] for _ in range(_ROUNDS)), strict=True)
    return [Usage(*map(statistics.median, zip(*runs, strict=True))) for runs in by_side]


def single(stores: Trained, workload: Workload) -> Iterator[Row]:
    mail = workload.messages(_RUNS)

    with tempfile.TemporaryDirectory() as folder:
        ours = stores.copied(folder).ours
        with Serve({"state_dir": str(ours)}) as server, Client(server.socket) as client:  # to make a history
            for raw in workload.messages(_HISTORY):
                client.send(raw)
        for arguments in ("--help", "status", "history", "check -", "filter", "learn --spam -"):
            runs = [timed([*command_for(ours), *arguments.split()], raw, _VERDICTS) for raw in mail]
            wall, cpu = map(statistics.median, zip(*runs, strict=True))
            yield Row(f"`{arguments}`: wall time, ms", workload.name, 1000 * wall)
            yield Row(f"`{arguments}`: CPU, ms", workload.name, 1000 * cpu)
        yield Row(
            "`evaluate` of the stored examples: CPU, s", workload.name, timed([*command_for(ours), "evaluate"]).cpu
        )

    def start() -> float:
        started = time.perf_counter()
        with Serve({"state_dir": str(stores.ours), "meaning": {}}):
            return time.perf_counter() - started

    yield Row("a warm `serve` is ready, s", workload.name, statistics.median(start() for _ in range(_ROUNDS)))
