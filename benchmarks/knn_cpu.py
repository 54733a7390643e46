"""The CPU search against the faster of FAISS's two exact scans, on the same threads and in the same run.

    python -m benchmarks.knn_cpu [--sizes N ...] [--threads N] [--vectors FILE.npy]

Needs the `bench` extra. Exits 1 if a target is missed.
"""

import argparse
import sys
import time

import faiss
import numpy as np

from benchmarks.knn_common import K, model_shaped, seconds, uniform
from knn_milter.knn import Index

BATCH = 1024
SINGLES = 64


def faiss_indexes(references):
    width = references.shape[1]
    indexes = {
        "flat": faiss.IndexFlatL2(width),
        "8-bit": faiss.IndexScalarQuantizer(width, faiss.ScalarQuantizer.QT_8bit_direct_signed, faiss.METRIC_L2),
        "8-bit unsigned": faiss.IndexScalarQuantizer(width, faiss.ScalarQuantizer.QT_8bit_direct, faiss.METRIC_L2),
    }
    for name, index in indexes.items():
        shift = 128 if name == "8-bit unsigned" else 0
        index.add(references.astype(np.float32) + shift)
        yield name, index, shift


def time_a_query(search, queries, batch, clock):
    """Seconds for each query, when they come `batch` at a time."""
    calls = [queries[start : start + batch] for start in range(0, len(queries), batch)]
    return seconds(lambda: [search(call) for call in calls], clock=clock) / len(queries)


def compare(kind, vectors, target, threads):
    """Print a line for single queries and one for batches. True if both reach the target."""
    # With one thread, CPU time gives the same answer on a busy machine as on an idle one.
    clock = time.process_time if threads == 1 else time.perf_counter
    queries, references = vectors[:BATCH], vectors[BATCH:]
    index = Index(references, "cpu")
    expected = index.search(queries[:4], K)[0]
    build = seconds(lambda: Index(references, "cpu"), clock=clock)
    peers = list(faiss_indexes(references))
    for name, peer, shift in peers:
        if not np.array_equal(peer.search(queries[:4].astype(np.float32) + shift, K)[0], expected):
            sys.exit(f"FAISS's {name} index finds other distances")
    passed = True
    for batch, sample in ((1, queries[:SINGLES]), (BATCH, queries)):
        ours = time_a_query(lambda call: index.search(call, K, threads), sample, batch, clock)
        theirs, fastest = min(
            (
                time_a_query(lambda call, p=peer: p.search(call, K), sample.astype(np.float32) + shift, batch, clock),
                name,
            )
            for name, peer, shift in peers
        )
        passed &= theirs >= target * ours
        print(
            f"| {kind} | {len(references):,} | {batch:,} | {ours * 1e6:,.1f} | {theirs * 1e6:,.1f} ({fastest})"
            f" | {theirs / ours:.1f} | {target} | {build * 1e3:,.1f} |",
            flush=True,
        )
    return passed


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sizes", type=int, nargs="*", default=[10_000, 100_000, 1_000_000], metavar="N")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--vectors", help=f"also time these int8 vectors; {BATCH} of them serve as the queries")
    arguments = parser.parse_args()
    faiss.omp_set_num_threads(arguments.threads)
    print(f"FAISS {faiss.__version__}, k = {K}, threads = {arguments.threads}\n")
    print("| vectors | references | batch | ours, µs a query | FAISS, µs a query | ratio | target | build, ms |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: |")
    passed = True
    for kind, make, target in (("model-shaped", model_shaped, 2), ("uniform", uniform, 1)):
        for size in arguments.sizes:
            passed &= compare(kind, make(BATCH + size), target, arguments.threads)
    if arguments.vectors:
        vectors = np.random.default_rng(0).permutation(np.load(arguments.vectors))
        passed &= compare("from the file", vectors, 2, arguments.threads)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
