"""Mail through real Postfix while the milter learns, runs its nightly job and suffers faults. Run it as root.

    python -m benchmarks.soak [--messages 200000] [--connections 64] [--faults 20] [--index FILE]

Faults fall in the first half. The second has none, so that the same workers serve all of it and a leak would show.
The sockets stay open between one `serve` and the next, as under systemd. Exits 1 if a message is lost, deferred or
doubly marked, if 0.5% pass unscanned, or if memory grows.
"""

import argparse
import itertools
import os
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.peers import go_offline
from tests.milter import faults
from tests.milter.load import Load
from tests.samples import samples
from tests.servers.postfix import Postfix
from tests.servers.process import wait_for
from tests.servers.serve import Serve

FAULTS = [
    faults.kill_worker,
    faults.reload,
    faults.hang_worker,
    faults.kill_supervisor,
    faults.drop_clients,
    faults.restart,
    faults.bad_reload,
    faults.restart_in_place,
    faults.damage_store,
    faults.damage_kernel_cache,
]
DISK_FAULTS = [faults.fill_disk, faults.protect_disk]
LEARN_SECONDS = 2
STEP_SHARE = 0.015  # of the mail, sent at full speed during one step; a slow step must not use up the rest
ALLOWED_GROWTH = 1.1
ALLOWED_UNSCANNED = 0.005


def corpus(index: Path | None) -> list[tuple[bytes, bool]]:
    if index is None:
        return [(raw, spam) for spam in (True, False) for raw in samples(spam, 2000)]
    lines = (line.split(maxsplit=1) for line in index.read_text().splitlines() if line.strip())
    return [(without_envelope((index.parent / path).read_bytes()), label == "spam") for label, path in lines]


def without_envelope(raw: bytes) -> bytes:
    return raw.partition(b"\n")[2] if raw.startswith(b"From ") else raw


def keep_learning(milter, examples, load, turn: threading.Lock) -> int:
    """One report every few seconds, as from a user's mail client. Returns how many were made."""
    for count, (raw, spam) in enumerate(itertools.cycle(examples)):
        if not load.sending:
            return count
        with turn:
            milter.run("learn", "--spam" if spam else "--ham", "-", input=raw)
        time.sleep(LEARN_SECONDS)
    raise ValueError("there are no examples to learn")


def schedule(milter, kinds, fault_count: int, memory: list[float]):
    """(share of the mail sent, name, step), in order."""
    chosen = itertools.islice(itertools.cycle(kinds), fault_count)
    steps = [(0.02 + 0.45 * n / fault_count, kind.__name__, kind) for n, kind in enumerate(chosen)]
    steps += [(share, "maintain", lambda _: milter.run("maintain")) for share in (0.2, 0.5)]
    steps += [(share / 10, "memory", lambda _: memory.append(faults.memory(milter))) for share in range(6, 11)]
    return sorted(steps, key=lambda step: step[0])


def soak(args, folder: Path, kinds) -> bool:
    mail, memory, done, turn = corpus(args.index), [], Counter(), threading.Lock()
    random.Random(0).shuffle(mail)
    taught, untaught = mail[::2], mail[1::2]
    package = faults.own_package(folder / "package")
    with (
        Serve({"state_dir": str(folder / "disk/state")}, keep_sockets=True, cwd=package) as milter,
        Postfix(milter.socket, settings={"milter_default_action": "accept", "hopcount_limit": "500"}) as postfix,
    ):
        milter.learn([raw for raw, spam in taught if spam], [raw for raw, spam in taught if not spam])
        started = time.monotonic()
        with (
            ThreadPoolExecutor() as pool,
            Load(postfix, [raw for raw, _ in mail], args.connections, args.messages) as load,
        ):
            learner = pool.submit(keep_learning, milter, untaught, load, turn)
            for share, name, step in schedule(milter, kinds, args.faults, memory):
                due = share * args.messages
                load.slow_after = due + STEP_SHARE * args.messages
                wait_for(lambda due=due: len(load.accepted) >= due or not load.sending, "mail", timeout=86400)
                print(f"{time.monotonic() - started:6.0f} s {len(load.accepted):8,} sent: {name}", file=sys.stderr)
                done[name] += load.sending
                with turn:  # `learn` rightly fails on a damaged store or a full disk
                    step(milter)
            seconds = time.monotonic() - started
        tally = load.tally
        rows = {
            "messages accepted": f"{len(load.accepted):,} over {args.connections} connections",
            "messages a second": f"{len(load.accepted) / seconds:,.0f}",
            "deferred or refused": len(load.refused),
            "lost": load.lost,
            "with a verdict": f"{tally['judged']:,}",
            "marked as unscanned": f"{tally['unscanned']:,}",
            "passed by Postfix without an answer": f"{tally['untouched']:,}",
            "with two verdicts": tally["doubled"],
            "slowest message, s": f"{load.slowest:.1f}",
            "reports learned": learner.result(),
            "nightly runs under load": done["maintain"],
            "faults under load": sum(done[kind.__name__] for kind in kinds),
            "anonymous PSS in MB at 60, 70, 80, 90 and 100%": ", ".join(f"{size:.0f}" for size in memory),
        }
    print("| measure | result |\n| --- | --- |", *(f"| {name} | {value} |" for name, value in rows.items()), sep="\n")
    for refusal, count in Counter(load.refused).most_common(5):
        print(f"{count} times: {refusal}", file=sys.stderr)
    if done["memory"] < len(memory) - 1:
        print("The mail ran out before the faults did, so memory was not tested. Send more.", file=sys.stderr)
        return False
    if load.refused or load.lost or tally["doubled"]:
        return False
    unscanned = (tally["unscanned"] + tally["untouched"]) / len(load.accepted)
    return unscanned < ALLOWED_UNSCANNED and memory[-1] <= memory[0] * ALLOWED_GROWTH


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--messages", type=int, default=200_000)
    parser.add_argument("--connections", type=int, default=64)
    parser.add_argument("--faults", type=int, default=20)
    parser.add_argument("--index", type=Path, help="lines of `spam|ham PATH`; the default is synthetic mail")
    args = parser.parse_args()
    if os.geteuid():
        parser.error("Postfix must be started by root")
    go_offline()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "disk").mkdir()
        with faults.own_disk(folder / "disk") as mounted:
            if not mounted:
                print("Cannot mount a file system, so the disk will never be full or read-only.", file=sys.stderr)
            return 0 if soak(args, folder, FAULTS + DISK_FAULTS * mounted) else 1


if __name__ == "__main__":
    sys.exit(main())
