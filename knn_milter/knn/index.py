"""The index: it checks arguments, offers each search to the GPUs, and has the CPU answer whenever they do not."""

import logging
import os
import threading
from collections.abc import Sequence

import numpy as np

from knn_milter.knn.arrays import MOST_ROWS, Result, checked, checked_count
from knn_milter.knn.cpu import CpuIndex
from knn_milter.knn.devices import Gpus, OwnGpus, check_settings

log = logging.getLogger(__name__)

# Held while any index changes, and across a fork, so that no child inherits half a change or a lock with no owner.
_changing = threading.RLock()
os.register_at_fork(before=_changing.acquire, after_in_parent=_changing.release, after_in_child=_changing.release)


class Index:
    """Exact search of int8 vectors by squared Euclidean distance. Safe from concurrent threads and after a fork.

    `cuda` raises UserError unless it can open the GPUs numbered in `devices` (by default the first). `auto` turns to
    them once searches big enough to gain have cost as much as starting CUDA would. If a GPU fails later, the failure
    is logged and the CPU takes over, with the same results.
    """

    def __init__(self, references: np.ndarray, backend: str = "auto", devices: Sequence[int] = ()) -> None:
        check_settings(backend, devices)
        self._width = checked(references, "references").shape[1]
        _check_size(len(references))
        self._cpu = CpuIndex(references)
        self._gpus: Gpus | None = None
        self._gpu_failure = ""  # the last one, until a search succeeds
        if backend != "cpu":
            self._gpus = OwnGpus(self._cpu, devices, _changing, at_once=backend == "cuda")
        if backend != "cuda":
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
        return "cuda" if self._gpus is not None and self._gpus.working else "cpu"

    def add(self, rows: np.ndarray) -> None:
        """Append references. They take the next row numbers."""
        checked(rows, "rows", self._width)
        with _changing:
            _check_size(len(self) + len(rows))
            if self._gpus is not None:
                try:
                    self._gpus.add(rows)
                except Exception as error:
                    self._fall_back(self._gpus, error)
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
        if self._gpus is not None and (found := self._search_gpus(self._gpus, queries, k)):
            return found
        return self._cpu.search(queries, k, threads)

    def _search_gpus(self, gpus: Gpus, queries: np.ndarray, k: int) -> Result | None:
        """None leaves the search to the CPU."""
        try:
            if found := gpus.search(queries, k):
                self._gpu_failure = ""
                return found
        except Exception as error:  # the driver, the compiler and their wrappers share no base class
            self._fall_back(gpus, error)
        if not self._cpu.is_prepared:
            with _changing:
                self._cpu.prepare()
        return None

    def _fall_back(self, gpus: Gpus, error: Exception) -> None:
        gpus.note_failure()
        failure = str(error) or type(error).__name__
        if failure != self._gpu_failure:
            log.warning("GPU search failed, so the CPU takes over: %s", failure)
        self._gpu_failure = failure


def _check_size(size: int) -> None:
    if size > MOST_ROWS:
        raise ValueError(f"an index holds at most {MOST_ROWS} references, not {size}")
