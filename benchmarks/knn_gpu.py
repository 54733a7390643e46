"""The GPU tests, then the GPU benchmark, in under five minutes.

    python -m benchmarks.knn_gpu [--sizes N ...] [--width N] [--no-tests]

Needs numba, numba-cuda, NumPy and pytest; PyTorch is timed too if it is there. Exits 1 if a target is missed, and 2
if there is no GPU, a test fails or a result is wrong.
"""

import argparse
import importlib.util
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.knn_common import AXES, WIDTH, K, model_shaped, seconds
from knn_milter.errors import UserError
from knn_milter.knn import Index
from knn_milter.knn.devices import open_gpus
from knn_milter.native.jit import kernel
from knn_milter.parallel import cores

BATCH = 1024
DEADLINE_SECONDS = 280
PAPERS_SPEED_UP = 7
CACHED_BYTES = 1 << 30  # a smaller scan is partly a test of the launch and the cache, so no share is asked of it


@kernel
def sequential(references, query, k):
    """The paper's baseline: one thread works out each Euclidean distance in turn and keeps the k smallest."""
    nearest = np.full(k, np.inf, np.float32)
    for row in range(len(references)):
        total = np.float32(0)
        for column in range(len(query)):
            total += np.float32(references[row, column] - query[column]) ** 2
        if total < nearest[-1]:
            nearest[-1] = total
            nearest.sort()
    return nearest


def run_tests():
    tests = ["tests/knn/gpu_suite.py", "tests/knn/test_cuda.py", "-k", "not test_suite_"]
    command = [sys.executable, "-m", "pytest", "-q", "--confcutdir=tests/knn", *tests]
    return subprocess.run(command, cwd=Path(__file__).parents[1]).returncode == 0


def many(base, count):
    """Copies of the base with the sketch rotated, since drawing 50 million vectors would take minutes."""
    vectors = np.empty((count, base.shape[1]), np.int8)
    for copy, start in enumerate(range(0, count, len(base))):
        part = vectors[start : start + len(base)]
        part[:, :AXES] = base[: len(part), :AXES]
        part[:, AXES:] = np.roll(base[: len(part), AXES:], copy, axis=1)
    return vectors


def copy_bandwidth(cuda):
    """Bytes read and written in a second by a copy within the device."""
    length = min(1 << 30, cuda.current_context().get_memory_info().free // 4)
    source, target = cuda.device_array(length, np.int8), cuda.device_array(length, np.int8)

    def copy():
        for _ in range(10):
            target.copy_to_device(source)
        cuda.synchronize()

    return 20 * length / seconds(copy)


def time_torch(references, batches, expected):
    """For each batch, the time and name of PyTorch's quickest search that gets the distances right."""
    best = [(np.inf, "")] * len(batches)
    if not importlib.util.find_spec("torch"):
        return best
    from benchmarks import knn_torch

    for name in knn_torch.PRODUCTS:
        try:
            search = knn_torch.searcher(name, references)
            for number, queries in enumerate(batches):
                if not np.array_equal(search(queries, K)[0], expected[number][0]):
                    raise ValueError("its distances are not exact")
                best[number] = min(best[number], (seconds(lambda s=search, q=queries: s(q, K)), name))
        except Exception as error:  # too little memory, or a build without this product
            print(f"PyTorch {name} is left out at {len(references):,}: {str(error)[:100]!r}", file=sys.stderr)
        search = None
        knn_torch.release()
    return best


def compare(references, queries, bandwidth):
    """Print a line for one query and one for a batch, and return the targets missed."""
    batches = [queries[:1], queries]
    cpu, gpu = Index(references, "cpu"), open_gpus(references, ())
    expected = [cpu.search(batch, K) for batch in batches]
    for batch, result in zip(batches, expected, strict=True):
        if not np.array_equal(gpu.search(batch, K), result):
            raise UserError(f"the GPU and the CPU disagree on {len(references):,} references")
    # The CPU's time for one query depends on the query, so it gets several.
    singles = [queries[row : row + 1] for row in range(8)]
    on_cpu = [seconds(lambda: [cpu.search(one, K) for one in singles]) / 8, seconds(lambda: cpu.search(queries, K))]
    on_gpu = [seconds(lambda batch=batch: gpu.search(batch, K)) for batch in batches]
    unfused = seconds(lambda: gpu.search(batches[0], K, fused=False))
    baseline = seconds(lambda: sequential(references, queries[0], K))
    cpu = gpu = None
    missed = []
    for batch, ours, host, (peer, name) in zip(
        batches, on_gpu, on_cpu, time_torch(references, batches, expected), strict=True
    ):
        single, speed_up, share = len(batch) == 1, baseline * len(batch) / ours, references.nbytes / ours / bandwidth
        cells = [
            f"{len(references):,}",
            f"{len(batch):,}",
            f"{ours * 1e3:,.3f}",
            f"{share:.0%}" if single else "",
            f"{speed_up:,.0f}",
            f"{unfused / ours:.1f}" if single else "",
            f"{host / ours:.2f}",
            f"{peer / ours:.2f} ({name})" if name else "",
        ]
        print("| " + " | ".join(cells) + " |", flush=True)
        targets = {
            "70% of the copy bandwidth": not single or references.nbytes < CACHED_BYTES or share >= 0.7,
            "twice PyTorch" if single else "level with PyTorch": peer >= (2 if single else 1) * ours,
            "the paper's speed-up": speed_up > PAPERS_SPEED_UP,
        }
        missed += [f"{target}, for {cells[1]} against {cells[0]}" for target, met in targets.items() if not met]
    return missed


def fits(length, cuda):
    """The host holds the vectors, and the CPU index its two copies."""
    host = int(re.search(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text())[1]) << 10
    return 3.5 * length < host and 1.3 * length < cuda.current_context().get_memory_info().free


def benchmark(sizes, width, deadline):
    from knn_milter.knn.gpu.toolkit import cuda

    bandwidth = copy_bandwidth(cuda)
    name = cuda.get_current_device().name
    print(f"\n{name}, copying {bandwidth / 1e9:,.0f} GB/s; {cores()} CPU cores; width {width}, k = {K}")
    print("The last four columns are that search's time over the GPU's. The sequential one is timed on one query.\n")
    print("| references | queries | GPU, ms | of copy bandwidth | sequential | paper's kernels | our CPU | PyTorch |")
    print("| ---: " * 8 + "|")
    base = model_shaped(BATCH + min(max(sizes), 1_000_000), width=width)
    queries, base = base[:BATCH], base[BATCH:]
    sequential(base[:1], queries[0], K)
    missed, pace = [], 0.0
    for size in sorted(sizes):
        start = time.monotonic()
        if not fits(size * width, cuda):
            print(f"{size:,} references are left out: too little memory")
        elif start + pace * size > deadline:
            print(f"{size:,} references are left out: too little time; name the size with --sizes and --no-tests")
        else:
            missed += compare(many(base, size), queries, bandwidth)
            pace = (time.monotonic() - start) / max(size, 10_000_000)  # smaller sizes take about equally long
    return missed


def main():
    deadline = time.monotonic() + DEADLINE_SECONDS
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    sizes = [10_000, 100_000, 1_000_000, 10_000_000, 50_000_000]
    parser.add_argument("--sizes", type=int, nargs="+", default=sizes, metavar="N")
    parser.add_argument("--width", type=int, default=WIDTH, metavar="N", help="the text encoder's is 384")
    parser.add_argument("--no-tests", action="store_true")
    arguments = parser.parse_args()
    try:
        open_gpus(np.zeros((1, 1), np.int8), ())
        if not arguments.no_tests and not run_tests():
            return 2
        missed = benchmark(arguments.sizes, arguments.width, deadline)
    except UserError as error:
        print(error, file=sys.stderr)
        return 2
    print("", *(f"Missed: {target}" for target in missed), sep="\n")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
