"""CPU a message through spamc and `filter`, beside the milter of the same service: `python -m benchmarks.spamd INDEX`.

It learns every other message of the index, and times the rest. The ways in take turns.
"""

import argparse
import os
import pwd
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks.speed_measure import cpu_seconds, family, figure, print_table
from knn_milter.mail.sources import read_index
from tests.servers.client import Client
from tests.spamd.clients import Spamd

_TURN = 50  # messages
_SETTLE_SECONDS = 0.6  # for the history to be written
_FEW = 5  # messages, for the ways that start a Python process
_LARGE = b"Subject: large\nContent-Type: application/zip\n\n" + (b"QUJD" * 19 + b"\n") * 130_000

Way = Callable[[bytes], object]


def _reaped_seconds(pids: Sequence[int]) -> float:
    """The CPU of their children that have ended, such as those that store reports."""
    rows = [Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split() for pid in pids]
    return sum(int(row[13]) + int(row[14]) for row in rows) / os.sysconf("SC_CLK_TCK")


def _race(server: Spamd, ways: dict[str, Way], mail: Sequence[bytes], kind: str) -> list[list[str]]:
    assert server.process
    pids = family(server.process.pid)

    def readings() -> list[float]:
        clients = resource.getrusage(resource.RUSAGE_CHILDREN)
        return [cpu_seconds(pids) + _reaped_seconds(pids), clients.ru_utime + clients.ru_stime]

    spent = {name: [0.0, 0.0] for name in ways}
    for at in range(0, len(mail), _TURN):
        for name, way in ways.items():
            before = readings()
            for raw in mail[at : at + _TURN]:
                way(raw)
            time.sleep(_SETTLE_SECONDS)
            spent[name] = [sum_ + now - then for sum_, now, then in zip(spent[name], readings(), before, strict=True)]
    return [[name, kind, *(figure(1000 * each / len(mail)) for each in spent[name])] for name in ways]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index")
    parser.add_argument("--count", type=int, default=1000, help="messages to learn, and to time")
    args = parser.parse_args()
    listed = read_index(args.index)
    listed = listed[:: max(len(listed) // (2 * args.count), 1)][: 2 * args.count]
    mail = [(Path(item.path).read_bytes(), spam) for item, spam in listed]
    spam, ham = ([raw for raw, label in mail[::2] if label == wanted] for wanted in (True, False))
    timed = [raw for raw, _ in mail[1::2]]
    with Spamd({"spamd": {"tell_from": [pwd.getpwuid(os.getuid()).pw_name]}}, spam=spam, ham=ham) as server:

        def milter(raw: bytes) -> None:
            with Client(server.socket) as client:
                client.send(raw)

        def spamc(*options: str) -> Way:
            def send(raw: bytes) -> None:
                if (done := server.spamc(*options, input=raw)).returncode > 1:
                    sys.exit(f"spamc exited with status {done.returncode}")

            return send

        command = [*server.command, "-c", server.config, "filter"]
        quick: dict[str, Way] = {"milter": milter, "spamc -c": spamc("-c"), "spamc": spamc()}
        slow: dict[str, Way] = {
            "filter": lambda raw: subprocess.check_output(command, input=raw),
            "spamc -L": spamc("-L", "spam", "-u", "user@example.com"),
        }
        slow["filter"](timed[0])  # it may have to compile
        rows = _race(server, quick, timed, "the index") + _race(server, quick, [_LARGE] * 10, "10 MB")
        rows += _race(server, slow, timed[:_FEW], "the index")
    print_table(["way", "mail", "the service, ms", "the client's program, ms"], rows)


if __name__ == "__main__":
    main()
