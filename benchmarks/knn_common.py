"""Vectors and timing for the kNN benchmarks."""

import statistics
import time

import numpy as np

WIDTH = 128
_SCALES = np.array([1, 0.55, 0.55, 0.5, 0.25, 0.25])
AXES = len(_SCALES)
K = 15


def uniform(count, seed=0):
    return np.random.default_rng(seed).integers(-128, 128, (count, WIDTH), np.int8)


def model_shaped(count, seed=0, width=WIDTH):
    """Correlated margins in two broad clusters, then a sketch of norm 127. Half the rows belong to campaigns."""
    rng = np.random.default_rng(seed)

    def originals(count):
        margin = np.where(rng.random(count) < 0.5, 70, -70) + rng.normal(0, 22, count)
        vectors = rng.standard_normal((count, width), np.float32)
        vectors[:, :AXES] = _SCALES * (margin[:, None] + 18 * vectors[:, :AXES])
        vectors[:, AXES:] *= 127 / np.linalg.norm(vectors[:, AXES:], axis=1, keepdims=True)
        return vectors

    vectors = originals(count)
    campaigns = originals(count // 40 + 1)
    members = np.flatnonzero(rng.random(count) < 0.5)
    # Cubing makes a few campaigns large and most of them small.
    chosen = (rng.random(len(members)) ** 3 * len(campaigns)).astype(int)
    vectors[members] = campaigns[chosen] + 4 * rng.standard_normal((len(members), width), np.float32)
    return np.clip(np.rint(vectors), -128, 127).astype(np.int8)


def seconds(call, budget=0.3, clock=time.perf_counter):
    """The median time of a call, over as many as fit the budget. The first is a warm-up unless it uses it all."""
    times = []
    deadline = time.perf_counter() + budget
    while not times or time.perf_counter() < deadline:
        start = clock()
        call()
        times.append(clock() - start)
    return statistics.median(times[1:] or times)
