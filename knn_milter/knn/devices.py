"""When to use a GPU. The choice is made without touching CUDA, since a process that has cannot fork workers."""

import glob
import importlib.util
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Protocol

import numpy as np

from knn_milter.errors import UserError
from knn_milter.knn.arrays import WIDEST, Result
from knn_milter.parallel import cores

if TYPE_CHECKING:
    from knn_milter.knn.cpu import CpuIndex
    from knn_milter.knn.gpu.index import GpuIndex

BACKENDS = ("auto", "cpu", "cuda")
LARGEST_K = 128  # the GPU keeps its candidates in shared memory; a larger k goes to the CPU

# What `auto` assumes, in bytes of references that one core scans for a single query in the same time.
ROUND_TRIP = 32 << 20  # a search on the GPU, however small
START_UP = 500 << 30  # importing CUDA and compiling the kernels


class Gpus(Protocol):
    """What an index asks of its GPUs. After `add` or `search` has raised, it calls `note_failure`."""

    @property
    def working(self) -> bool: ...
    def add(self, rows: np.ndarray) -> None: ...
    def search(self, queries: np.ndarray, k: int) -> Result | None: ...  # None leaves it to the CPU
    def note_failure(self) -> None: ...


class OwnGpus:
    """Opened by this process: `at_once`, or when they would pay. `changing` holds the references still."""

    # Time on the CPU, in searches that a GPU would have done sooner. All indexes count, since CUDA starts only once in
    # a process, and the night makes a new index for every round.
    spent = 0

    def __init__(
        self, cpu: "CpuIndex", devices: Sequence[int], changing: AbstractContextManager[object], at_once: bool
    ) -> None:
        self._cpu, self._devices, self._changing, self._at_once = cpu, tuple(devices), changing, at_once
        self._index = open_gpus(cpu.references, self._devices) if at_once else None
        self._given_up = False

    @property
    def working(self) -> bool:
        return self._index is not None and not self._given_up

    def add(self, rows: np.ndarray) -> None:
        if self._index is not None and not self._given_up:
            self._index.add(rows)

    def search(self, queries: np.ndarray, k: int) -> Result | None:
        size, width = self._cpu.references.shape
        if self._given_up or k > LARGEST_K or width > WIDEST:
            return None
        if not self._at_once:
            cost = cpu_cost(size, width, len(queries))
            if cost < ROUND_TRIP:
                return None
            OwnGpus.spent += cost // min(cores(), len(queries))
            if self._index is None and OwnGpus.spent >= START_UP:
                self._open()
        return self._index.search(queries, k) if self._index is not None else None

    def note_failure(self) -> None:
        # The GPU's arrays stay referenced: freeing them would call a driver that is broken, or is another process's.
        self._given_up = True
        OwnGpus.start_over()  # or every new index would try again at once

    @staticmethod
    def start_over() -> None:
        OwnGpus.spent = 0

    def _open(self) -> None:
        with self._changing:
            if not gpu_likely():
                self._given_up = True
            elif self._index is None:
                self._index = open_gpus(self._cpu.references, self._devices)


os.register_at_fork(after_in_child=OwnGpus.start_over)


def check_settings(backend: str, devices: Sequence[int]) -> None:
    if backend not in BACKENDS:
        raise UserError(f"unknown kNN back end {backend!r}: use auto, cpu or cuda")
    if not all(isinstance(device, int) and device >= 0 for device in devices):
        raise UserError(f"GPUs are chosen by number, from 0, not as {devices!r}")


def gpu_likely() -> bool:
    """Whether a GPU and numba-cuda seem to be there. Only opening the device can tell for sure."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    has_device = bool(glob.glob("/dev/nvidia[0-9]*")) or os.path.exists("/dev/dxg")  # the latter under WSL
    return has_device and importlib.util.find_spec("numba_cuda") is not None


def cpu_cost(references: int, width: int, queries: int) -> int:
    """In the unit of ROUND_TRIP. The queries of a batch share their loads, so each further one costs less."""
    return references * width * (queries + 3) // 4


def open_gpus(references: np.ndarray, devices: Sequence[int]) -> "GpuIndex":
    """Put the references on the GPUs. This is the one call that brings CUDA into the process."""
    try:
        from knn_milter.knn.gpu.index import GpuIndex

        return GpuIndex(references, devices)
    except Exception as error:  # the driver, the compiler and their wrappers share no base class
        reason = " ".join(str(error).split())[:200].rstrip(":. ") or type(error).__name__
        raise UserError(
            f"the cuda back end cannot start ({reason}). It needs an NVIDIA GPU, its driver and"
            " `pip install '.[cuda]'`; without them, choose the back end auto or cpu"
        ) from error
