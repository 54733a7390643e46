"""The references dealt out over one or more GPUs: of n devices, number i holds rows i, i + n, i + 2n and so on."""

import contextlib
import functools
import os
import threading
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from knn_milter.knn.arrays import Result, join, merge, padded, split
from knn_milter.knn.gpu.kernels import RUN, TILE
from knn_milter.knn.gpu.shard import PIECE_BYTES, Shard
from knn_milter.knn.gpu.toolkit import SIMULATED, cuda

_UPLOAD_BYTES = 16 << 20  # in one turn, so that a load does not hold up the searches of another index
_BATCH = 2048
_OLDEST = (7, 5)  # that CUDA 13 compiles for

_process = os.getpid()
_turn = threading.Lock()
_inherited: list[object] = []  # what a forked child has dropped, and must not ask the driver to free

# A small index needs few blocks, and Numba would warn of that at each new launch shape.
warnings.filterwarnings("ignore", message=r".*Grid size \d+ will likely result in GPU under-utilization")


class GpuIndex:
    """Takes checked arguments, and raises whatever CUDA raises. After a failed `add` it must not be used again."""

    def __init__(self, references: np.ndarray, devices: Sequence[int] = ()) -> None:
        _check_process()
        self.width = references.shape[1]
        self.size = 0
        pieces = max(1, -(-self.width // PIECE_BYTES))
        self._padded_width = pieces * PIECE_BYTES
        # Kernels are compiled for the first device, and code for an older one also runs on a newer.
        gpus = sorted((_gpu(number) for number in devices or (0,)), key=lambda gpu: gpu.compute_capability)
        self._shards = [(gpu, Shard(pieces, _multiprocessors(gpu))) for gpu in gpus]
        for gpu in gpus:
            _warm_up(gpu)
        self.add(references)

    def __del__(self) -> None:
        """Free the memory now, and in its own context. Numba would do it some time later, in whichever is current."""
        with contextlib.suppress(Exception):  # nothing can be done about a broken or half-opened device
            if os.getpid() != _process:
                _inherited.append(self._shards)
                return
            while self._shards:
                with self._shards[-1][0]:
                    self._shards.pop()
                    cuda.current_context().memory_manager.deallocations.clear()

    def add(self, rows: np.ndarray) -> None:
        _check_process()
        step = max(1, _UPLOAD_BYTES // self._padded_width)
        for number, (gpu, shard) in enumerate(self._shards):
            share = rows[(number - self.size) % len(self._shards) :: len(self._shards)]
            total = shard.size + len(share)
            for start in range(0, len(share), step):
                chunk = padded(share[start : start + step], self._padded_width)
                with _turn, gpu:
                    shard.reserve(total)
                    shard.add(chunk)
        self.size += len(rows)

    def search(self, queries: np.ndarray, k: int, fused: bool = True) -> Result:
        """k must be from 1 to the size, and at most LARGEST_K. Unfused is the paper's method, kept as a yardstick."""
        _check_process()
        if len(queries) <= _BATCH:
            return self._search_batch(queries, k, fused)
        batches = [self._search_batch(queries[at : at + _BATCH], k, fused) for at in range(0, len(queries), _BATCH)]
        distances, rows = zip(*batches, strict=True)
        return np.concatenate(distances), np.concatenate(rows)

    def _search_batch(self, queries: np.ndarray, k: int, fused: bool) -> Result:
        count = len(queries)
        tiles = np.zeros((1 if count == 1 else -(-count // TILE) * TILE, self._padded_width), np.int8)
        tiles[:count, : self.width] = queries
        started, found = [], []
        with _turn:
            # Every device is set to work before any is waited for.
            for number, (gpu, shard) in enumerate(self._shards):
                if shard.size:
                    with gpu:
                        started.append((number, gpu, shard.start_search(tiles, count, k, fused)))
            for number, gpu, keys in started:
                with gpu:
                    distances, rows = split(keys.copy_to_host().reshape(-1, k)[:count])
                found.append((distances, rows * len(self._shards) + number))
        return found[0] if len(found) == 1 else merge(found, k)


def _check_process() -> None:
    if os.getpid() != _process:
        raise RuntimeError("CUDA was started before this process was forked")


def _gpu(number: int) -> Any:
    if number >= len(cuda.gpus):
        raise RuntimeError(f"there is no GPU {number}: {len(cuda.gpus)} found, numbered from 0")
    gpu = cuda.gpus[number]
    if not SIMULATED and tuple(gpu.compute_capability) < _OLDEST:
        raise RuntimeError(f"GPU {number} is too old: it needs compute capability {_OLDEST[0]}.{_OLDEST[1]}")
    return gpu


def _multiprocessors(gpu: Any) -> int:
    return 1 if SIMULATED else gpu.MULTIPROCESSOR_COUNT


@functools.cache
def _warm_up(gpu: Any) -> None:
    """Compile and load every kernel now, and refuse a device that gets a known answer wrong."""
    size = RUN + 1  # more than one block takes, so that the reduction runs too
    references = np.random.default_rng(0).integers(-128, 128, (size, 2 * PIECE_BYTES), np.int8)
    expected = ((references[:TILE, None].astype(np.int64) - references) ** 2).sum(axis=2)
    expected = np.sort(join((expected, np.arange(size))), axis=1)[:, :3]
    shard = Shard(2, _multiprocessors(gpu))
    with _turn, gpu:
        shard.add(references)
        for count in (1, TILE):
            keys = shard.start_search(references[:count], count, 3, fused=True).copy_to_host()
            if not np.array_equal(keys.reshape(count, 3), expected[:count]):
                raise RuntimeError("the GPU gave a wrong answer to a test search")
