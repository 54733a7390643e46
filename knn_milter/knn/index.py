"""The index: it checks arguments, and sends each search to the CPU or to the GPUs."""

import logging
import os
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from knn_milter.knn import devices as policy
from knn_milter.knn.arrays import MOST_ROWS, WIDEST, Result, checked, checked_count
from knn_milter.knn.cpu import CpuIndex

if TYPE_CHECKING:
    from knn_milter.knn.gpu.index import GpuIndex

log = logging.getLogger(__name__)

# Held while any index changes, and across a fork, so that no child inherits half a change or a lock with no owner.
changing = threading.RLock()
os.register_at_fork(before=changing.acquire, after_in_parent=changing.release, after_in_child=changing.release)


class Index:
    """Exact search of int8 vectors by squared Euclidean distance. Safe from concurrent threads and after a fork.

    `cuda` raises UserError unless it can open the GPUs numbered in `devices` (by default the first). `auto` turns to
    them once searches big enough to gain have cost as much as starting CUDA would. If a GPU fails later, the failure
    is logged and the CPU takes over, with the same results.
    """

    def __init__(self, references: np.ndarray, backend: str = "auto", devices: Sequence[int] = ()) -> None:
        policy.check_settings(backend, devices)
        self._width = checked(references, "references").shape[1]
        _check_size(len(references))
        self._cpu = CpuIndex(references)
        self._devices = tuple(devices)
        self._gpu: GpuIndex | None = None
        self._backend = backend
        self._spent = 0
        if backend == "cuda":
            self._gpu = policy.open_gpus(self._cpu.references, self._devices)
        else:
            self._cpu.prepare()

    def __len__(self) -> int:
        return len(self._cpu.references)

    @property
    def references(self) -> np.ndarray:
        """A read-only view of the references so far."""
        view = self._cpu.references.view()
        view.flags.writeable = False
        return view

    @property
    def backend(self) -> str:
        """`cuda` while the references are on a working GPU, else `cpu`."""
        return "cuda" if self._gpu is not None and self._backend != "cpu" else "cpu"

    def add(self, rows: np.ndarray) -> None:
        """Append references. They take the next row numbers."""
        checked(rows, "rows", self._width)
        with changing:
            _check_size(len(self) + len(rows))
            if self._gpu is not None and self._backend != "cpu":
                try:
                    self._gpu.add(rows)
                except Exception as error:
                    self._give_up_gpu(error)
            self._cpu.add(rows)

    def search(self, queries: np.ndarray, k: int, threads: int | None = None) -> Result:
        """The squared distances and the rows of each query's min(k, len) nearest, ties to the lower row.

        A big batch is spread over `threads`, by default one for each core. A single query never starts a thread.
        """
        count, size = len(checked(queries, "queries", self._width)), len(self._cpu.references)
        if type(k) is not int or k < 1:
            k = checked_count(k, "k")
        if threads is not None and (type(threads) is not int or threads < 1):
            threads = checked_count(threads, "threads")
        if k > size:
            k = size
        if not k or not count:
            return np.empty((count, k), np.int64), np.empty((count, k), np.int64)
        if self._backend != "cpu" and (found := self._search_gpu(queries, k)):
            return found
        return self._cpu.search(queries, k, threads)

    def _search_gpu(self, queries: np.ndarray, k: int) -> Result | None:
        """None leaves the search to the CPU."""
        if self._backend == "auto":
            cost = policy.cpu_cost(len(self._cpu.references), self._width, len(queries))
            if cost < policy.ROUND_TRIP:
                return None
            self._spent += cost
            if self._gpu is None and self._spent < policy.START_UP:
                return None
        if k > policy.LARGEST_K or self._width > WIDEST:
            with changing:
                self._cpu.prepare()
            return None
        try:
            gpu = self._gpu or self._start_gpu()
            return gpu.search(queries, k) if gpu else None
        except Exception as error:  # the driver, the compiler and their wrappers share no base class
            self._give_up_gpu(error)
            return None

    def _start_gpu(self) -> "GpuIndex | None":
        with changing:
            if self._gpu is None and policy.gpu_likely():
                self._gpu = policy.open_gpus(self._cpu.references, self._devices)
            elif self._gpu is None:
                self._backend = "cpu"
            return self._gpu

    def _give_up_gpu(self, error: Exception) -> None:
        # The GPU's arrays stay referenced: freeing them would call a driver that is broken, or is another process's.
        log.warning("GPU search failed, so the CPU takes over: %s", error)
        with changing:
            self._cpu.prepare()
            self._backend = "cpu"


def _check_size(size: int) -> None:
    if size > MOST_ROWS:
        raise ValueError(f"an index holds at most {MOST_ROWS} references, not {size}")
