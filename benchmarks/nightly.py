"""The time and peak memory of `maintain` on big stores of varied synthetic mail.

    python -m benchmarks.nightly [--sizes 100000 1000000] [--stores DIR]

Each run is a store's first, so it has no earlier model to be compared with; `--nights 2` adds one that has. Memory
is PSS, summed over the job's processes and sampled five times a second. The store's mapped pages are part of it,
though the kernel can drop them, so the peak is also given without any mapped file.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.speed_measure import command_for, family, figure, megabytes, print_table, say
from benchmarks.speed_store import filled_store
from knn_milter.parallel import cores

_WARM_UP = 3000  # examples: enough for the job to compile every kernel


def _childrens_cpu() -> float:
    return os.times().children_user + os.times().children_system


def night(state_dir: Path) -> tuple[float, float, list[float], dict]:
    """Seconds of wall and of CPU time, the two peaks and the job's summary."""
    peaks = [0.0, 0.0]
    with tempfile.TemporaryFile() as output:
        started, cpu = time.perf_counter(), _childrens_cpu()
        with subprocess.Popen([*command_for(state_dir), "maintain", "--json"], stdout=output) as job:
            while job.poll() is None:
                peaks = list(map(max, peaks, megabytes(family(job.pid), ("Pss", "Pss_Anon")), strict=True))
                time.sleep(0.2)
        seconds = time.perf_counter() - started
        if job.returncode:
            raise subprocess.CalledProcessError(job.returncode, job.args)
        output.seek(0)
        return seconds, _childrens_cpu() - cpu, peaks, json.load(output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100_000, 1_000_000], metavar="N")
    parser.add_argument("--nights", type=int, default=1, metavar="N", help="runs on each store")
    parser.add_argument("--stores", type=Path, metavar="DIR", help="keep the stores here, for `benchmarks.speed` too")
    args = parser.parse_args()
    if min(args.sizes) < 100 or args.nights < 1:
        parser.error("a store takes at least 100 examples and one night")
    rows, times = [], []
    with tempfile.TemporaryDirectory() as scratch:
        night(filled_store(Path(scratch) / "warm-up", _WARM_UP))
        for size in args.sizes:
            state_dir = filled_store(args.stores or Path(scratch), size)
            for _ in range(args.nights):
                say(f"maintaining {size:,} examples")
                seconds, cpu, peaks, summary = night(state_dir)
                times.append(seconds)
                figures = (seconds, seconds / times[0], cpu, *peaks, (state_dir / "data.mdb").stat().st_size / 2**20)
                rows.append([f"{size:,}", str(summary["generation"]), f"{summary['references']:,}"])
                rows[-1] += map(figure, figures)
    print(f"`maintain` on {cores()} cores:\n")
    heads = "examples|generation|references|seconds|times the first|CPU, s|peak PSS, MB|without files, MB|store, MB"
    print_table(heads.split("|"), rows)


if __name__ == "__main__":
    main()
