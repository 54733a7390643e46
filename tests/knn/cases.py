"""The reference search, and the seeded cases on which every back end must agree with it."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from knn_milter.knn import Index

ROOT = Path(__file__).parents[2]


def reference(references, queries, k):
    # Exact: every sum is a whole number far below 2**53.
    references, queries = references.astype(float), queries.astype(float)
    distances = (queries**2).sum(axis=1)[:, None] + (references**2).sum(axis=1) - 2 * queries @ references.T
    rows = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, rows, axis=1).astype(np.int64), rows


def assert_exact(index, references, queries, k, **options):
    for found, expected in zip(index.search(queries, k, **options), reference(references, queries, k), strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)


def uniform(rng, count, width):
    return rng.integers(-128, 128, (count, width), np.int8)


def extreme(rng, count, width):
    """Whole rows at the ends of the range, and mixtures of them."""
    return np.where(rng.random((count, width)) < rng.choice([0, 0.5, 1], (count, 1)), 127, -128).astype(np.int8)


def ties(rng, count, width):
    return (rng.random((count, width)) < 2 / max(width, 4)).astype(np.int8)


def duplicates(rng, count, width):
    return uniform(rng, 5, width)[rng.integers(0, 5, count)]


def on_a_line(rng, count, width):
    """Here the bounds that reject references early hold with equality."""
    return (rng.integers(-127, 128, (count, 1)) * (np.arange(width) < rng.integers(1, 17))).astype(np.int8)


def strong_axes(rng, count, width):
    strong = rng.random(width) < 0.1
    return (rng.integers(-100, 100, (count, 1)) * strong + rng.integers(-9, 10, (count, width))).astype(np.int8)


def ever_nearer(rng, count, width):
    """Each row is nearer to the last ones than those before it, so a running top k changes all the time."""
    return np.repeat(np.linspace(-128, 127, count)[:, None], width, axis=1).astype(np.int8)


KINDS = [uniform, extreme, ties, duplicates, on_a_line, strong_axes, ever_nearer]


def check_case(kind, seed, most_references, batches, widest=200, **settings):
    """Build an index in up to three steps, and compare it with the reference after the first and the last."""
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    size = int(rng.integers(most_references + 1) if seed % 4 else rng.integers(40))
    width, k, batch = int(rng.integers(1, widest + 1)), int(rng.integers(1, 101)), batches[seed % len(batches)]
    vectors = kind(rng, size + batch, width)
    references, queries = vectors[:size], vectors[size:]
    steps = sorted(rng.integers(size + 1, size=seed % 3))
    first, *later = np.split(references, steps)
    index = Index(first, **settings)
    assert_exact(index, first, queries[:1], k)
    for rows in later:
        index.add(rows)
    assert len(index) == size
    assert_exact(index, references, queries, k)
    return index


def run_python(*arguments, cwd=ROOT, **environment):
    """Numba reads its settings once, at import, so each set of them needs a process."""
    environment = {**os.environ, "PYTHONPATH": str(cwd), **environment}
    done = subprocess.run(
        [sys.executable, *arguments], cwd=cwd, env=environment, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def in_a_child(check):
    """Fork, and return a function that waits for the check and says whether it passed."""
    child = os.fork()
    if not child:
        try:
            check()
            os._exit(0)
        finally:
            os._exit(1)
    return lambda: os.waitpid(child, 0)[1] == 0
