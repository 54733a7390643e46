"""The owner and its clients. Most tests run the owner on a thread, with a CPU index in place of the GPU."""

import os
import signal
import subprocess
import threading
import time

import numpy as np
import pytest

from knn_milter.knn import Index, client, devices, wire
from knn_milter.knn.arrays import join
from knn_milter.knn.client import SharedIndex
from knn_milter.knn.owner import Owner
from knn_milter.knn.shared import shared_device
from tests.knn.cases import assert_exact, in_a_child, reference, ties

VECTORS = ties(np.random.default_rng(0), 200, 12)


class Device:
    """Notes its loads and searches, and can be held up or broken."""

    def __init__(self):
        self.loads, self.batches, self.failure = 0, [], None
        self.running, self.entered = threading.Event(), threading.Event()
        self.running.set()

    def load(self, references):
        if self.failure:
            raise self.failure
        self.loads += 1
        return Loaded(self, references)


class Loaded:
    def __init__(self, device, references):
        self.device, self.index, self.width = device, Index(references, "cpu"), references.shape[1]

    def search(self, queries, k):
        self.device.entered.set()
        self.device.running.wait()
        if self.device.failure:
            raise self.device.failure
        self.device.batches.append(len(queries))
        return self.index.search(queries, k)


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(client, "TIMEOUT_SECONDS", 30)


@pytest.fixture
def device():
    return Device()


@pytest.fixture
def owner_socket(device):
    def serve():
        owner = Owner(inside, device.load)
        while True:
            try:
                if not owner.step():
                    return
            except RuntimeError:
                continue

    owner_socket, inside = wire.pair()
    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    with inside:
        with owner_socket:
            yield owner_socket
            device.running.set()
        thread.join(30)
    assert not thread.is_alive()


@pytest.fixture
def children(monkeypatch):
    """The processes that shared_device starts, with the simulator for a GPU."""
    started, popen = [], subprocess.Popen
    monkeypatch.setenv("NUMBA_ENABLE_CUDASIM", "1")
    monkeypatch.setattr(subprocess, "Popen", lambda *args, **kw: started.append(popen(*args, **kw)) or started[-1])
    return started


def search_until(index, condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        assert_exact(index, VECTORS[: len(index)], VECTORS[:1], 3)
        time.sleep(0.01)


def attached(index):
    search_until(index, lambda: index.backend == "cuda")
    return index


def test_results_join_shared_and_added_rows(owner_socket, device):
    index = attached(SharedIndex(VECTORS[:50], owner_socket))
    index.add(VECTORS[50:])
    for k in (1, 15, 60, 1000):
        device.batches.clear()
        assert_exact(index, VECTORS, VECTORS[:150], k)
        assert sum(device.batches) == 150
    assert_exact(index, VECTORS, VECTORS[:0], 3)


def test_workers_with_equal_references_share_one_copy(owner_socket, device):
    indexes = [attached(SharedIndex(VECTORS[:size], owner_socket)) for size in (50, 50, 60)]
    assert device.loads == 2
    for index in indexes:
        assert_exact(index, VECTORS[: len(index)], VECTORS[45:65], 4)


def test_queries_that_arrive_during_a_search_form_one_batch(owner_socket, device):
    connections = [wire.attach(owner_socket, VECTORS) for _ in range(4)]
    device.running.clear()
    for row, connection in enumerate(connections):
        connection.send(wire.K.pack(5) + VECTORS[row].tobytes())
        assert device.entered.wait(30)
    device.running.set()
    for row, connection in enumerate(connections):
        with connection:
            assert wire.read_reply(connection) == join(reference(VECTORS, VECTORS[row : row + 1], 5)).tobytes()
    assert device.batches == [1, 3]


def test_a_hung_gpu_is_waited_for_once(owner_socket, device, monkeypatch, caplog):
    monkeypatch.setattr(client, "TIMEOUT_SECONDS", 0.05)
    device.running.clear()
    index = SharedIndex(VECTORS, owner_socket)
    search_until(index, lambda: "timed out" in caplog.text)
    assert index.backend == "cpu"
    assert_exact(index, VECTORS, VECTORS, 3)


@pytest.mark.parametrize("when", ["loading", "searching"])
def test_a_failure_is_logged_once_and_the_gpu_is_tried_again(owner_socket, device, monkeypatch, caplog, when):
    monkeypatch.setattr(client, "RETRY_SECONDS", 0)
    index = SharedIndex(VECTORS, owner_socket)
    if when == "searching":
        attached(index)
    device.failure = RuntimeError("out of memory")
    search_until(index, lambda: "out of memory" in caplog.text)
    device.failure = None
    attached(index)
    assert caplog.text.count("out of memory") == 1


@pytest.mark.parametrize("backend", ["cpu", "auto"])
def test_no_gpu_means_no_process(backend, children, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with shared_device(backend) as make_index:
        assert_exact(make_index(VECTORS), VECTORS, VECTORS, 3)
    assert not children


def test_auto_keeps_small_sets_on_the_cpu(children, monkeypatch):
    monkeypatch.setattr(devices, "gpu_likely", lambda: True)
    monkeypatch.setattr(devices, "ROUND_TRIP", VECTORS.size)
    with shared_device("auto") as make_index:
        assert type(make_index(VECTORS[1:])) is Index
        assert isinstance(make_index(VECTORS), SharedIndex)
    assert children[0].poll() is not None


def test_the_owner_outlives_workers_and_errors_and_is_not_needed(children, caplog):
    manager = shared_device("cuda")
    with manager as make_index:
        assert in_a_child(lambda: manager.__exit__(None, None, None))()
        index = make_index(VECTORS[:9])
        with wire.attach(index._gpus._owner, VECTORS[:9]) as connection, pytest.raises(OSError):
            connection.send(wire.K.pack(1) + b"torn")
            wire.read_reply(connection)
        attached(index)
        os.kill(children[0].pid, signal.SIGKILL)
        search_until(index, lambda: index.backend == "cpu")
        assert "the CPU takes over" in caplog.text
