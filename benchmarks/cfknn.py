"""The CFKNN paper's comparison: the serial form against rounds, run here, on MapReduce and on Spark.

    python -m benchmarks.cfknn [INDEX] [--size 125000] [--share 0.1] [--rounds 3 4 5] [--engines local mapreduce spark]

The points are those of INDEX's mail, or else from two overlapping Gaussians. Four fifths are condensed, to at most
`--share` of them; the paper has no such limit. Those kept then classify the rest by a plain vote. CPU is summed over
all processes, Java's too. An engine's start includes a first small job, and is no part of its other rows.
"""

import argparse
import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.speed_measure import family, figure, print_table, say
from knn_milter.config import Config
from knn_milter.config.learning import Condense, Nightly
from knn_milter.knn import Index
from knn_milter.knn.condense import Kept, in_rounds, serially
from knn_milter.mail import sources
from knn_milter.nightly.engines.choice import open_engine
from knn_milter.nightly.fit import fit
from knn_milter.parallel import Job, Runner, run_job
from knn_milter.service.corpus import in_memory

K, SETTINGS = 5, Condense()
LAST_ALPHA = SETTINGS.last_alphas[0]


class Points(NamedTuple):
    vectors: np.ndarray
    spam: np.ndarray

    def only(self, rows: Any) -> Points:
        return Points(self.vectors[rows], self.spam[rows])

    @property
    def seeds(self) -> np.ndarray:
        seeds = np.zeros(len(self.spam), np.bool_)
        for label in (False, True):
            seeds[np.flatnonzero(self.spam == label)[: SETTINGS.seeds]] = True
        return seeds


def gaussians(size: int) -> Points:
    """In the plane, with centres 4 standard deviations apart: at best 97.7% can be classified."""
    random = np.random.default_rng(0)
    spam = random.random(size) < 0.5
    vectors = random.normal(np.where(spam, 1, -1)[:, None] * 2**0.5, 1, (size, 2))
    return Points((vectors * 20).round().clip(-127, 127).astype(np.int8), spam)


def of_mail(index: Path) -> Points:
    corpus = in_memory((*next(sources.read(item))[:2], spam) for item, spam in sources.read_index(index))
    points = fit(Config(), corpus.distinct(range(len(corpus.examples))), corpus.fetch).points
    return Points(points.vectors, points.spam).only(np.random.default_rng(0).permutation(len(points.spam)))


def accuracy(references: Points, test: Points) -> float:
    _, rows = Index(references.vectors, "cpu").search(test.vectors, K)
    return float(np.mean((references.spam[rows].mean(1) > 0.5) == test.spam))


def cpu_seconds() -> float:
    """Of this process and its descendants, with those that have ended."""
    ticks = 0
    for pid in family(os.getpid()):
        with contextlib.suppress(OSError):
            ticks += sum(map(int, Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def stopwatch() -> Callable[[], list[str]]:
    cpu, wall = cpu_seconds(), time.perf_counter()
    return lambda: [figure(cpu_seconds() - cpu), figure(time.perf_counter() - wall)]


def one_pass(points: Points, most: int) -> np.ndarray:
    return serially(*points, points.seeds, LAST_ALPHA, most, K)


def rounds_on(run: Runner, points: Points, rounds: int, most: int) -> tuple[np.ndarray, int]:
    """Those that are kept, and the number of maps."""
    maps = []

    def counting(job: Job, items: Iterable[Any]) -> Any:
        items = list(items)
        maps.append(len(items))
        return run(job, items)

    alphas = np.linspace(SETTINGS.first_alpha, LAST_ALPHA, rounds).tolist()
    search = Kept(points.vectors[:0], np.empty(0), K)
    return in_rounds(*points, points.seeds, alphas, most, search, counting), sum(maps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("index", type=Path, nargs="?")
    parser.add_argument("--size", type=int, default=125_000, help="of the Gaussians")
    parser.add_argument("--share", type=float, default=SETTINGS.max_share, help="0 for no limit")
    parser.add_argument("--rounds", type=int, nargs="+", default=[3, 4, 5])
    engines = ["local", "mapreduce", "spark"]
    parser.add_argument("--engines", nargs="+", choices=engines, default=engines)
    args = parser.parse_args()
    points = of_mail(args.index) if args.index else gaussians(args.size)
    fifth = len(points.spam) // 5
    test, train = points.only(slice(fifth)), points.only(slice(fifth, None))
    few, most = train.only(slice(1000)), int(args.share * len(train.spam)) or sys.maxsize

    def outcome(kept: np.ndarray) -> list[str]:
        return [f"{kept.sum():,}", f"{100 * accuracy(train.only(kept), test):.2f}"]

    rows = [["no condensing", "", "", "", *outcome(np.ones(len(train.spam), np.bool_))]]
    rows.append(["a random sample", "", "", "", *outcome(np.arange(len(train.spam)) < most)])
    one_pass(few, 1000)  # to load the kernels
    elapsed, kept = stopwatch(), one_pass(train, most)
    rows.append(["serial", "", *elapsed(), *outcome(kept)])
    expected = {rounds: rounds_on(run_job, train, rounds, most)[0] for rounds in args.rounds}
    for name in args.engines:
        say(f"condensing on the engine {name}")
        elapsed = stopwatch()
        with open_engine(Nightly(name)) as engine:
            rounds_on(engine.condense, few, 1, 1000)
            rows.append([f"{name}, to start", "", *elapsed(), "", ""])
            for rounds in args.rounds:
                elapsed, (kept, maps) = stopwatch(), rounds_on(engine.condense, train, rounds, most)
                rows.append([f"{name}, {rounds} rounds", str(maps), *elapsed(), *outcome(kept)])
                if not np.array_equal(kept, expected[rounds]):
                    raise SystemExit(f"{name} kept other points than the local engine")
    print_table(["form", "maps", "CPU, s", "wall, s", "kept", "accuracy, %"], rows)


if __name__ == "__main__":
    main()
