import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from knn_milter.errors import UserError
from knn_milter.knn import Index, devices, layout, scan
from tests.knn.cases import KINDS, assert_exact, check_case, extreme, in_a_child, run_python, strong_axes, uniform


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("outline_bytes", [layout.OUTLINE_BYTES, 0], ids=["plain", "outlined"])
@pytest.mark.parametrize("kind", KINDS)
def test_agrees_with_the_reference(kind, outline_bytes, monkeypatch):
    monkeypatch.setattr(layout, "OUTLINE_BYTES", outline_bytes)
    for seed in range(40):
        check_case(kind, seed, 2500, [1, 2, 5, 33, 150], backend="cpu")


def test_every_k_to_100(rng):
    vectors = strong_axes(rng, 700, 128)
    index = Index(vectors[9:])
    for k in range(1, 101):
        assert_exact(index, vectors[9:], vectors[:9], k)


def test_every_small_width(rng):
    for width in range(70):
        vectors = uniform(rng, 100, width)
        assert_exact(Index(vectors[5:]), vectors[5:], vectors[:5], 7)


@pytest.mark.parametrize("width", [4099, 32_768, 32_769, 70_000])
def test_the_largest_distances_do_not_overflow(rng, width, monkeypatch):
    monkeypatch.setattr(layout, "OUTLINE_BYTES", 0)
    vectors = extreme(rng, 45, width)
    vectors[0], vectors[-1] = -128, 127
    assert_exact(Index(vectors[5:]), vectors[5:], vectors[:5], 40)
    assert_exact(Index(vectors[5:]), vectors[5:], vectors[:1], 40)


@pytest.mark.parametrize("k", [2048, 2049, 10**12])
def test_huge_k(rng, k):
    vectors = uniform(rng, 3000, 3)
    assert_exact(Index(vectors), vectors, vectors[:2], k)


def test_empty_index_and_empty_batch(rng):
    vectors = uniform(rng, 4, 8)
    assert_exact(Index(vectors[:0]), vectors[:0], vectors, 3)
    assert_exact(Index(vectors), vectors, vectors[:0], 3)


def test_rows_added_one_at_a_time_count_at_once(rng):
    vectors = strong_axes(rng, 700, 24)
    index = Index(vectors[:0])
    for size in range(1, len(vectors) + 1):
        index.add(vectors[size - 1 : size])
        assert_exact(index, vectors[:size], vectors[size - 1 : size], 5)


def test_any_memory_order_uses_the_one_compiled_kernel(rng):
    vectors = uniform(rng, 200, 32)
    frozen = np.frombuffer(vectors.tobytes(), np.int8).reshape(vectors.shape)
    for view in (vectors, frozen, np.asfortranarray(vectors), vectors[::-2], vectors[:, ::2]):
        index = Index(view[:50])
        index.add(view[50:])
        assert_exact(index, view, view[:1], np.int64(4))
        assert_exact(index, view, view[:9], 4)
    assert len(scan.search.signatures) == 1


def test_the_index_keeps_its_own_copy(rng):
    vectors = uniform(rng, 50, 16)
    given = vectors.copy()
    index = Index(given)
    given[:] = 0
    index.add(np.tile(vectors, (10, 1)))
    assert_exact(index, np.tile(vectors, (11, 1)), vectors[:3], 20)


@pytest.mark.parametrize("threads", [None, 1, 3])
def test_batches_on_threads(rng, threads):
    vectors = strong_axes(rng, 5000, 32)
    assert_exact(Index(vectors[2000:]), vectors[2000:], vectors[:2000], 5, threads=threads)


def test_only_big_batches_start_threads(rng, monkeypatch):
    started, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda thread: (started.append(thread), start(thread)))
    vectors = uniform(rng, 20_000, 16)
    index = Index(vectors)
    index.search(vectors[:1], 5, threads=8)
    index.search(vectors[:1000], 5, threads=1)
    assert not started
    index.search(vectors[:1000], 5, threads=2)
    assert started


def test_searches_beside_adds_see_whole_rows(rng):
    vectors = strong_axes(rng, 3000, 64)
    index = Index(vectors[:20])

    def search():
        while (size := len(index)) < len(vectors):
            distances, rows = index.search(vectors[size - 1 : size], 30)
            assert distances[0, 0] == 0
            assert (distances[0] == ((vectors[rows[0]].astype(int) - vectors[size - 1]) ** 2).sum(axis=1)).all()

    with ThreadPoolExecutor(3) as pool:
        searches = [pool.submit(search) for _ in range(3)]
        for start in range(20, len(vectors), 7):
            index.add(vectors[start : start + 7])
        for done in searches:
            done.result()


def test_threads_and_adds_work_after_a_fork(rng):
    vectors = uniform(rng, 4000, 16)
    index = Index(vectors[:-1])
    index.search(vectors, 3, threads=2)

    def check():
        index.add(vectors[-1:])
        assert_exact(index, vectors, vectors[-1100:], 3, threads=2)

    assert in_a_child(check)()


@pytest.mark.parametrize("bad", [[[1, 2]], np.zeros(2, np.int8), np.zeros((1, 2), np.uint8), np.zeros((1, 2))])
def test_other_arrays_are_refused(bad):
    index = Index(np.zeros((3, 2), np.int8))
    for call in (Index, index.add, lambda queries: index.search(queries, 1)):
        with pytest.raises(ValueError, match="2-D int8"):
            call(bad)


def test_bad_arguments_are_refused():
    vectors = np.zeros((3, 2), np.int8)
    index = Index(vectors)
    for call in (index.add, lambda queries: index.search(queries, 1)):
        with pytest.raises(ValueError, match="are 3 wide, but the index is 2"):
            call(vectors.T)
    for k in (0, -1, 1.5, None):
        with pytest.raises(ValueError, match="k must"):
            index.search(vectors, k)
    with pytest.raises(ValueError, match="threads must"):
        index.search(vectors, 1, threads=0)
    with pytest.raises(UserError, match="auto, cpu or cuda"):
        Index(vectors, "gpu")
    with pytest.raises(UserError, match="by number"):
        Index(vectors, devices=[-1])


def test_auto_survives_a_gpu_that_will_not_start(rng, monkeypatch, caplog):
    def refuse(references, numbers):
        raise UserError("driver too old")

    for name, value in {"ROUND_TRIP": 0, "START_UP": 0, "gpu_likely": lambda: True, "open_gpus": refuse}.items():
        monkeypatch.setattr(devices, name, value)
    vectors = uniform(rng, 50, 8)
    index = Index(vectors)
    assert_exact(index, vectors, vectors, 3)
    assert_exact(index, vectors, vectors, 3)
    assert caplog.text.count("driver too old") == 1


def test_imports_are_lazy():
    script = """
import sys
import knn_milter.knn
assert "numba" not in sys.modules and "numpy" not in sys.modules
import numpy
from knn_milter.knn.shared import shared_device
assert "numba" not in sys.modules
with shared_device("auto") as make_index:
    make_index(numpy.zeros((9, 9), "int8")).search(numpy.zeros((1, 9), "int8"), 1)
assert "numba.cuda" not in sys.modules
"""
    run_python("-c", script)
