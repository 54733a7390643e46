"""Time everything that a user calls, with default settings, beside its peers in the same run.

    python -m benchmarks.speed INDEX... [--only PART...]

Run it as root on a quiet machine. All sides learn the same random part of each corpus and are timed on the rest. A
corpus of one class is timed with what was learned from the first that has both. Nothing can reach a network, so
Rspamd runs without its network checks. CPU is summed over all of a filter's processes, and leaves out the client's.
Ours is timed with the encoder and without it. benchmarks/peers.py says where the peers come from.

    milter     CPU a message, p99 latency and memory, driven by a milter client
    postfix    messages a second, and CPU a message, behind Postfix
    sockets    a unix socket against an inet one, behind Postfix (first corpus only)
    spamc      CPU a message through spamc, beside SpamAssassin's spamd
    check      bulk `check`
    learn      bulk `learn` into a trained store
    single     the commands on one message or none, and a warm start (first corpus only)
    stages     the cost of each inline stage
    scale      inline cost with a big synthetic store against a small one; it takes several minutes
"""

import argparse
import compileall
import contextlib
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import knn_milter
from benchmarks import peers, speed_commands, speed_milter, speed_spamc
from benchmarks.speed_commands import Trained
from benchmarks.speed_mail import Site, Workload, sites, write_index
from benchmarks.speed_measure import Row, command_for, figure, print_table, say, timed
from knn_milter.errors import UserError
from knn_milter.parallel import cores

PARTS = ("milter", "postfix", "sockets", "spamc", "check", "learn", "single", "stages", "scale")
_SERVED = {"milter", "postfix", "sockets"}
_FIRST_ONLY = {"sockets", "single"}

Parts = Iterator[tuple[str, Iterator[Row]]]


def _train(site: Site, folder: Path) -> Trained:
    stores = Trained(folder / "ours", folder / "bogofilter")
    command = command_for(stores.ours)
    timed([*command, "learn", "--index", write_index(folder / "learned", site.learned)])
    timed([*command, "maintain", "--quiet"])
    timed([*command, "check", site.learned[0][0]], statuses=(0, 1))  # compiles what the others have not
    for lesson in peers.bogofilter_lessons(stores.bogofilter, site.learned):
        timed(*lesson)
    return stores


def _parts(site: Site, wanted: set[str], args: argparse.Namespace) -> Parts:
    """Each part's rows are measured only when they are read."""
    own = site.workloads[0]
    say(f"{own.name}: learning {len(site.learned):,} messages")
    with tempfile.TemporaryDirectory() as folder:
        stores = _train(site, Path(folder))
        if wanted & _SERVED:
            with peers.Rspamd() as peer:
                peer.learn(site.learned)
                for workload in site.workloads:
                    yield "milter", speed_milter.milter(stores.ours, peer, workload, args.messages)
                    yield "postfix", speed_milter.postfix(stores.ours, peer, workload, args.messages)
                yield "sockets", speed_milter.sockets(stores.ours, peer, own, args.messages // 10)
        for workload in site.workloads:
            yield "spamc", speed_spamc.spamc(stores.ours, site.learned, workload, args.messages // 5)
            yield "check", speed_commands.check(stores, workload, args.bulk)
        yield "learn", speed_commands.learn(stores, own, args.bulk)
        yield "single", speed_commands.single(stores, own)
        if "stages" in wanted:
            # In another process: with Numba loaded here, the next milter would share its pages and seem smaller.
            with ProcessPoolExecutor(1) as apart:
                for workload in site.workloads:
                    yield "stages", iter(apart.submit(_stages, stores.ours, workload, args.messages // 4).result())


def _stages(state: Path, workload: Workload, count: int) -> list[Row]:
    from benchmarks.speed_stages import stages

    return list(stages(state, workload, count))


def _measure(found: list[Site], args: argparse.Namespace, rows: dict[str, list[Row]]) -> None:
    def take(part: str, measured: Iterator[Row]) -> None:
        for row in measured:
            say(" | ".join(filter(None, _cells(row))))
            rows[part].append(row)

    wanted = set(args.only) - {"scale"}
    for site in found:
        if wanted:
            with contextlib.closing(_parts(site, wanted, args)) as parts:
                for part, measured in parts:
                    if part in wanted:
                        take(part, measured)
        wanted -= _FIRST_ONLY
    if "scale" in args.only:
        with tempfile.TemporaryDirectory() as scratch:
            take("scale", speed_milter.scale(args.stores or Path(scratch), args.sizes, args.messages))


def _cells(row: Row) -> list[str]:
    if row.theirs is None:
        return [row.measure, row.mail, figure(row.ours), "", "", ""]
    ratio = row.ours / row.theirs if row.more_is_better else row.theirs / row.ours
    return [row.measure, row.mail, figure(row.ours), row.peer, figure(row.theirs), f"{ratio:.2f}"]


def _print(rows: dict[str, list[Row]]) -> None:
    compared = [row for part in PARTS if part != "stages" for row in rows[part]]
    if compared:
        order = [row.measure for row in compared]
        print(f"On {cores()} cores; the peers ran without network checks. A ratio above 1 is in our favour.\n")
        heads = ["measure", "mail", "ours", "peer", "the peer's", "ratio"]
        print_table(heads, map(_cells, sorted(compared, key=lambda row: order.index(row.measure))))
    if stages := rows["stages"]:
        print()
        names = dict.fromkeys(row.measure for row in stages)
        print_table(
            ["stage, µs a message", *(row.mail for row in stages[:: len(names)])],
            ([name, *(f"{row.ours:.0f}" for row in stages if row.measure == name)] for name in names),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("indexes", nargs="*", type=Path, metavar="INDEX", help="lines of `spam|ham PATH`; A,B makes one corpus of two")
    add("--only", nargs="+", choices=PARTS, default=PARTS, metavar="PART")
    add("--learn", type=int, default=4000, metavar="N", help="the most messages to learn first (%(default)s)")
    add("--messages", type=int, default=2000, metavar="N", help="for each timing of the milter (%(default)s)")
    add("--bulk", type=int, default=30_000, metavar="N", help="for bulk check, and the most for learn (%(default)s)")
    add("--sizes", type=int, nargs=2, default=[10_000, 1_000_000], metavar="N", help="of the two stores of `scale`")
    add("--stores", type=Path, metavar="DIR", help="keep those here, or take them from `benchmarks.nightly`")
    args = parser.parse_args()
    if min(args.learn, args.messages, args.bulk, *args.sizes) < 100:
        parser.error("each number of messages must be at least 100")
    try:
        found = sites(args.indexes, args.learn)
    except UserError as error:
        parser.error(str(error))
    if not found and set(args.only) != {"scale"}:
        parser.error("give at least one INDEX that has both spam and ham")
    if {*_SERVED, "spamc"}.intersection(args.only):
        peers.go_offline()
    if _SERVED.intersection(args.only):
        with peers.Rspamd():  # it compiles its patterns at its first start, and then holds twice the memory
            pass
    compileall.compile_dir(knn_milter.__path__[0], quiet=1)  # as an installation has it
    rows: dict[str, list[Row]] = {part: [] for part in PARTS}
    try:
        _measure(found, args, rows)
    finally:  # a fault in one part does not lose the others
        _print(rows)


if __name__ == "__main__":
    main()
