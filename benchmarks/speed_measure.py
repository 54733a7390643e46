"""Measuring processes: CPU and memory, always summed over a process and all its descendants."""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from tests.servers.serve import COMMAND

_MAPPING = re.compile(r"^\w+-\w+ \S+ (\w+) (\S+) (\d+) .*?^Rss: +(\d+).*?^Anonymous: +(\d+)", re.M | re.S)
ENCODER = {True: "with the encoder", False: "without it"}


class Row(NamedTuple):
    """A line of the table."""

    measure: str
    mail: str
    ours: float
    peer: str = ""
    theirs: float | None = None
    more_is_better: bool = False


class Usage(NamedTuple):
    wall: float
    cpu: float


def say(text: str) -> None:
    print(f"{time.strftime('%H:%M:%S')} {text}", file=sys.stderr, flush=True)


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def print_table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for cells in (heads, ["---"] * len(heads), *rows):
        print(f"| {' | '.join(cells)} |")


def command_for(state_dir: Path, encoder: bool = True) -> list[str]:
    """knn-milter with default settings and this store."""
    config = state_dir.with_name(f"{state_dir.name}-{encoder}.yaml")
    config.write_text(f"state_dir: {state_dir.absolute()}\nmeaning: {{enabled: {encoder}}}\n")
    return [*COMMAND, "-c", str(config)]


def timed(command: Sequence[str | Path], stdin: bytes = b"", statuses: Sequence[int] = (0,)) -> Usage:
    with tempfile.TemporaryFile() as given:
        given.write(stdin)
        given.seek(0)
        started = time.perf_counter()
        process = subprocess.Popen(command, stdin=given, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in statuses:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Usage(wall, usage.ru_utime + usage.ru_stime)


def family(*roots: int) -> list[int]:
    children = defaultdict(list)
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            children[int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])].append(int(pid))
    found = list(roots)
    for pid in found:
        found += children[pid]
    return found


def cpu_seconds(pids: Iterable[int]) -> float:
    """By each process's own clock, as clock_getcpuclockid(3) names it: /proc counts only in ticks."""
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)


def own_megabytes(pids: Sequence[int]) -> float:
    """What they would hold on a machine of their own: PSS would give other processes a share of the libraries."""
    mapped: dict[tuple[str, ...], int] = {}  # kB, by the place in a file
    for pid in pids:
        for *place, resident, copied in _MAPPING.findall(Path(f"/proc/{pid}/smaps").read_text()):
            mapped[*place] = max(mapped.get((*place,), 0), int(resident) - int(copied))
    return sum(mapped.values()) / 1024 + megabytes(pids, ["Pss_Anon"])[0]


def megabytes(pids: Iterable[int], fields: Sequence[str] = ("Pss",)) -> list[float]:
    """For each field of smaps_rollup."""
    totals = [0.0] * len(fields)
    for pid in pids:
        with contextlib.suppress(OSError, IndexError):  # it has ended
            text = Path(f"/proc/{pid}/smaps_rollup").read_text()
            for at, field in enumerate(fields):
                totals[at] += int(text.split(f"\n{field}:")[1].split()[0]) / 1024
    return totals
