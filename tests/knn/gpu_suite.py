"""The tests that run kernels. test_cuda.py runs them in Numba's simulator, and on a GPU if there is one."""

import gc
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from knn_milter.errors import UserError
from knn_milter.knn import Index, client, devices
from knn_milter.knn.gpu import index as gpu_index
from knn_milter.knn.gpu import shard
from knn_milter.knn.gpu.kernels import RUN
from knn_milter.knn.gpu.toolkit import SIMULATED, cuda
from knn_milter.knn.shared import shared_device
from tests.knn.cases import KINDS, assert_exact, check_case, extreme, in_a_child, ties, uniform

pytestmark = pytest.mark.filterwarnings("ignore:.*Grid size")

if SIMULATED:
    sys.setswitchinterval(1e-5)  # the simulator polls its threads at each barrier

# Naming a device twice gives it two shares, so sharing is tested with a single GPU too.
SEVERAL = [number % len(cuda.gpus) for number in range(3)]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("kind", KINDS)
def test_agrees_with_the_reference(kind):
    if SIMULATED:
        cases = [(seed, 3 * RUN, [1, 3], 40) for seed in range(KINDS.index(kind), KINDS.index(kind) + 2)]
    else:
        cases = [(seed, 20_000, [1, 2, 17, 40], 200) for seed in range(21)]
    for case in cases:
        assert check_case(kind, *case, backend="cuda").backend == "cuda"


def test_several_gpus_share_the_references(rng):
    vectors = ties(rng, 2 * RUN, 8)
    index = Index(vectors[:2], "cuda", SEVERAL)
    for size in (2, 3, 7, len(vectors)):
        index.add(vectors[len(index) : size])
        assert_exact(index, vectors[:size], vectors[-1:], 9)
    assert index.backend == "cuda"


def test_empty_index_and_no_columns(rng):
    for vectors, size in ((uniform(rng, 3, 5), 0), (uniform(rng, 3, 0), 3)):
        index = Index(vectors[:size], "cuda")
        assert_exact(index, vectors[:size], vectors, 2)
        assert index.backend == "cuda"


def test_many_runs_a_block(rng):
    vectors = uniform(rng, 7 * RUN + 1 if SIMULATED else 1_200_001, 16)
    index = Index(vectors, "cuda")
    assert_exact(index, vectors, vectors[-1:], 15)
    assert_exact(index, vectors, vectors[-17:], 3)
    assert index.backend == "cuda"


def test_batches_and_uploads_in_several_turns(rng, monkeypatch):
    monkeypatch.setattr(gpu_index, "_BATCH", 4)
    monkeypatch.setattr(gpu_index, "_UPLOAD_BYTES", 16 * 7)
    vectors = uniform(rng, 30, 16)
    assert_exact(devices.open_gpus(vectors, ()), vectors, vectors[:9], 3)


def test_the_largest_k_and_width(rng):
    vectors = extreme(rng, 300, 4)
    assert_exact(devices.open_gpus(vectors, ()), vectors, vectors[:1], devices.LARGEST_K)
    vectors = np.repeat(np.array([[-128], [127]], np.int8), 600 if SIMULATED else 32_768, axis=1)
    assert_exact(devices.open_gpus(vectors, ()), vectors, vectors[:1], 2)


def test_the_papers_two_phases_repeat_until_k_remain(rng, monkeypatch):
    monkeypatch.setattr(shard, "SPAN", RUN)
    vectors = ties(rng, 5 * RUN, 20)
    assert_exact(devices.open_gpus(vectors, ()), vectors, vectors[:2], RUN // 4, fused=False)


def test_adding_uploads_only_the_new_rows(rng, monkeypatch):
    vectors = uniform(rng, RUN + RUN // 2, 16)
    index = Index(vectors[: RUN // 2], "cuda")
    sent, upload = [], shard.upload
    monkeypatch.setattr(shard, "upload", lambda target, source: (sent.append(source.nbytes), upload(target, source)))
    index.add(vectors[RUN // 2 :])
    assert sent == [RUN * 16]
    assert_exact(index, vectors, vectors[:1], 5)
    assert index.backend == "cuda"


def test_a_k_too_large_for_the_gpu_goes_to_the_cpu(rng):
    vectors = uniform(rng, 200, 4)
    index = Index(vectors, "cuda")
    assert_exact(index, vectors, vectors[:2], devices.LARGEST_K + 1)
    assert index.backend == "cuda"


def test_concurrent_threads(rng):
    vectors = uniform(rng, 30, 8)
    index = Index(vectors, "cuda")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda row: assert_exact(index, vectors, vectors[row : row + 1], 3), range(8)))
    assert index.backend == "cuda"


@pytest.mark.parametrize("step", ["add", "start_search"])
def test_a_failure_falls_back_to_the_cpu(rng, monkeypatch, caplog, step):
    def fail(*arguments):
        raise RuntimeError("fallen off the bus")

    vectors = uniform(rng, 30, 8)
    index = Index(vectors[:20], "cuda")
    monkeypatch.setattr(shard.Shard, step, fail)
    index.add(vectors[20:])
    assert_exact(index, vectors, vectors, 3)
    assert_exact(index, vectors, vectors, 3)
    assert index.backend == "cpu"
    assert caplog.text.count("fallen off the bus") == 1


def test_a_forked_child_uses_the_cpu(rng):
    vectors = uniform(rng, 30, 8)
    indexes = [Index(vectors, "cuda")]
    assert_exact(indexes[0], vectors, vectors[:1], 3)

    def check():
        assert_exact(indexes[0], vectors, vectors[:1], 3)
        assert indexes.pop().backend == "cpu"
        gc.collect()

    assert in_a_child(check)()
    assert_exact(indexes[0], vectors, vectors[1:2], 3)
    assert indexes[0].backend == "cuda"


@pytest.mark.skipif(SIMULATED, reason="the simulator has no memory of its own")
def test_a_dropped_index_frees_its_memory(rng):
    vectors = uniform(rng, 3000, 8)
    gc.collect()
    with cuda.gpus[0]:
        memory = cuda.current_context().memory_manager
    before = len(memory.allocations)
    assert_exact(devices.open_gpus(vectors, ()), vectors, vectors[:1], 3)
    assert len(memory.allocations) <= before and not len(memory.deallocations)


def test_auto_waits_until_the_gpu_pays(rng, monkeypatch, caplog):
    vectors = uniform(rng, 30, 8)
    cost = devices.cpu_cost(30, 8, 5)
    for name, value in {"ROUND_TRIP": cost, "START_UP": 2 * cost, "gpu_likely": lambda: True}.items():
        monkeypatch.setattr(devices, name, value)
    monkeypatch.setattr(devices, "cores", lambda: 1)
    devices.OwnGpus.start_over()
    index = Index(vectors)
    for count, backend in [(1, "cpu")] * 9 + [(5, "cpu"), (5, "cuda")]:
        assert_exact(index, vectors, vectors[:count], 3)
        assert index.backend == backend

    # CUDA has started, so another index need not wait, but a forked child cannot use it.
    def backend_of_another():
        another = Index(vectors)
        assert_exact(another, vectors, vectors[:5], 3)
        return another.backend

    def check():
        assert backend_of_another() == "cpu" and not caplog.text

    assert backend_of_another() == "cuda"
    assert in_a_child(check)()


def test_a_missing_device_is_a_clear_error(rng):
    with pytest.raises(UserError, match="there is no GPU 99"):
        Index(uniform(rng, 3, 3), "cuda", [99])


def test_forked_workers_share_the_owner(rng, monkeypatch):
    monkeypatch.setattr(client, "TIMEOUT_SECONDS", 60)
    vectors = ties(rng, 24, 12)
    with shared_device("cuda") as make_index:
        index = make_index(vectors[:20])

        def work():
            deadline = time.monotonic() + 60
            while index.backend != "cuda" and time.monotonic() < deadline:
                assert_exact(index, vectors[:20], vectors[:1], 3)
                time.sleep(0.02)
            index.add(vectors[20:])
            assert_exact(index, vectors, vectors[-1:], 3)
            assert index.backend == "cuda"

        workers = [in_a_child(work) for _ in range(2)]
        assert [passed() for passed in workers] == [True, True]
