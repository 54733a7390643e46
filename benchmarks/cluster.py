"""A node's joining, how soon a change is in force, and the database's load: `python -m benchmarks.cluster INDEX`.

The examples are synthetic, and the mail that passes is the index's. PostgreSQL has its default settings, and TLS.
"""

import argparse
import contextlib
import itertools
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from benchmarks.speed_measure import cpu_seconds, family, figure, print_table, say
from benchmarks.speed_store import filled_store, varied_mail
from knn_milter.mail.sources import read_index
from knn_milter.store import Head, Store
from tests.cluster.nodes import Cluster, Node, Service, id_of
from tests.milter.mail import ask
from tests.servers.client import Client
from tests.servers.postgresql import Postgresql
from tests.servers.process import wait_for
from tests.site import Site

_RATE = 10  # messages a second at each node
_REPORTED = 0.01  # of them
_SECONDS = 30  # of each measurement of load
_FOLLOWERS, _REPORTS = 10, 50
_USER = "zenobia@example.com"

Rows = list[tuple[str, str]]


def _run(node: Site, *words: object) -> float:
    began = time.monotonic()
    subprocess.run(node.command(*words), check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - began


def _fitted(folder: Path, size: int) -> Path:
    site = Site(folder / "settings", state_dir=str(state := filled_store(folder, size)))
    if not site.generation():
        say("fitting")
        _run(site, "maintain", "--quiet")
    return state


def _size(cluster: Cluster) -> int:
    return int(cluster.ask("SELECT pg_database_size(current_database())")[0][0])


def _database_cpu(server: Postgresql) -> float:
    """With that of the connections that have ended."""
    assert server.process
    fields = Path(f"/proc/{server.process.pid}/stat").read_bytes().rpartition(b")")[2].split()
    seconds = (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
    for pid in family(server.process.pid):
        with contextlib.suppress(OSError):
            seconds += cpu_seconds([pid])
    return seconds


def _load(cluster: Cluster, work: Callable[[], object]) -> tuple[float, float]:
    """The database's CPU and the time, both in seconds."""
    cpu, began = _database_cpu(cluster.server), time.monotonic()
    work()
    time.sleep(2)  # for the last of it to be sent and fetched
    return _database_cpu(cluster.server) - cpu, time.monotonic() - began


def _fetching(pids: Sequence[int], work: Callable[[], object]) -> float:
    """The CPU of these connections during the work, beyond what they use in as long a pause."""
    before, began = cpu_seconds(pids), time.monotonic()
    work()
    after = cpu_seconds(pids)
    time.sleep(time.monotonic() - began)
    return (after - before) - (cpu_seconds(pids) - after)


def _delays(one: Node, services: Sequence[Service]) -> Rows:
    """From the commit on one node, until the other's milter gives the verdicts that the first one's ends up with."""
    fresh = varied_mail(seed=1)
    probes = list(itertools.islice((raw for raw, spam in fresh if not spam), 2))
    imported = list(itertools.islice(fresh, 1000))
    probes += [raw for raw, _ in itertools.islice(fresh, 6)]

    def verdicts(service: Service) -> list[str]:
        return [ask(service, raw, recipients=[_USER]) for raw in probes]

    def head() -> Head:
        with Store(one.state, readonly=True) as store:
            return store.head()

    def delay(number: str, *words: object) -> str:
        """`number` is the field of the store's head that the command raises."""
        say(" ".join(map(str, words)))
        before, number_before, seen = verdicts(services[1]), getattr(head(), number), []
        with subprocess.Popen(one.command(*words), stdout=subprocess.DEVNULL) as command:
            while command.poll() is None and getattr(head(), number) == number_before:
                time.sleep(0.01)
            committed = time.monotonic()
            while time.monotonic() < committed + 10:
                seen.append((verdicts(services[1]), time.monotonic() - committed))
                time.sleep(0.05)
            final = verdicts(services[0])
        assert command.returncode == 0 and before != final == seen[-1][0], words
        return f"{next(at for got, at in seen if got == final):.2f} s"

    rows = [("until a report is in force", delay("change", "learn", "--spam", *one.files(probes[:1])))]
    rows.append(("until a `forget` is", delay("change", "forget", id_of(probes[0]))))
    index = one.index([raw for raw, spam in imported if spam], [raw for raw, spam in imported if not spam])
    _run(one, "learn", "--index", index)
    rows.append(("until the night's model is", delay("generation", "maintain", "--force")))
    delay("change", "learn", "--user", _USER, "--spam", *one.files(probes[1:2]))
    rows.append(("until an erasure is", delay("change", "erase", _USER)))
    wait_for(lambda: not _is_erasing(one), "the other node's erasure", 600)
    return rows


def _is_erasing(node: Node) -> bool:
    return any(each["owes_erasure"] for each in node.json("status")["cluster"]["nodes"])


@contextlib.contextmanager
def _followers(cluster: Cluster, count: int) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for node in (cluster.node(f"follower{number}") for number in range(count)):
            _run(node, "cluster", "sync")
            process = stack.enter_context(subprocess.Popen(node.command("cluster", "follow"), stderr=subprocess.PIPE))
            stack.callback(process.terminate)
            assert process.stderr and b"in step" in process.stderr.readline()
        yield


def _loads(cluster: Cluster, mail: Sequence[bytes]) -> Rows:
    one = cluster.node("one").train()
    numbered = (b"Message-ID: <%d@example.org>\n%b" % pair for pair in enumerate(itertools.cycle(mail)))

    def scan() -> None:
        began = time.monotonic()
        for number in range(_RATE * _SECONDS):
            time.sleep(max(began + number / _RATE - time.monotonic(), 0))
            with Client(service.socket) as client:
                client.send(next(numbered))

    def report() -> None:
        for path in one.files(list(itertools.islice(numbered, _REPORTS))):
            _run(one, "learn", "--user", _USER, "--spam", path)

    def beyond_idling(work: Callable[[], object], nodes: int) -> float:
        cpu, seconds = _load(cluster, work)
        return cpu - idle * nodes * seconds

    with one.serving() as service:
        with _followers(cluster, _FOLLOWERS):
            cpu, seconds = _load(cluster, lambda: time.sleep(_SECONDS))
            idle = cpu / seconds / (_FOLLOWERS + 1)
            links = [pid for (pid,) in cluster.ask("SELECT pid FROM pg_stat_activity WHERE usename = 'knn'")]
            fetch = _fetching(links, report) / _REPORTS / len(links)
        alone, size = beyond_idling(report, 1) / _REPORTS, _size(cluster)
        message = beyond_idling(scan, 1) / (_RATE * _SECONDS)
        grown = (_size(cluster) - size) / (_RATE * _SECONDS)
        assert cluster.ask("SELECT count(*) FROM history") == [(_RATE * _SECONDS,)]

    def cores(nodes: int) -> float:
        return nodes * (idle + _RATE * (message + _REPORTED * (alone + fetch * (nodes - 1))))

    return [
        ("the database's CPU for an idle node", f"{figure(1000 * idle)} ms a second"),
        ("for a message", f"{figure(1000 * message)} ms, and {figure(grown / 1000)} kB"),
        ("for a report", f"{figure(1000 * alone)} ms, and {figure(1000 * fetch)} ms for each other node"),
        (f"for a node with {_RATE} messages a second, {_REPORTED:.0%} reported", f"{cores(1):.1%} of a core"),
        ("such nodes that one core serves", str(next(n for n in itertools.count() if cores(n + 1) > 1))),
    ]


def _joining(cluster: Cluster, state: Path) -> Rows:
    one, two = cluster.node("one"), cluster.node("two")
    shutil.copytree(state, one.state)
    probe, _ = next(varied_mail(seed=2))
    say("moving in")
    rows = [(f"moving {sum(one.counts()):,} examples in", f"{_run(one, 'cluster', 'join'):.1f} s")]
    rows.append(("the database then", f"{_size(cluster) / 1e6:.0f} MB"))
    with one.serving() as first:
        expected, cpu, began = ask(first, probe), _database_cpu(cluster.server), time.monotonic()
        with two.serving() as second:
            assert ask(second, probe) == expected
            rows.append(("from an empty node's start to its first verdict", f"{time.monotonic() - began:.1f} s"))
            rows.append(("the database's CPU for that", f"{_database_cpu(cluster.server) - cpu:.1f} s"))
            return rows + _delays(one, [first, second])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index")
    parser.add_argument("--examples", type=int, default=100_000)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="where the examples stay for the next run")
    args = parser.parse_args()
    listed = read_index(args.index)
    mail = [Path(item.path).read_bytes() for item, _ in listed[:: max(len(listed) // 300, 1)]]
    mail = [raw.partition(b"\n")[2] if raw.startswith(b"From ") else raw for raw in mail]
    with tempfile.TemporaryDirectory() as work, Postgresql(tls=True) as server:
        small, large, keep = Path(work, "small"), Path(work, "large"), args.keep or Path(work)
        for folder in (small, large, keep):
            folder.mkdir(exist_ok=True)
        rows = _loads(Cluster(server, small), mail)
        rows += _joining(Cluster(server, large), _fitted(keep.absolute(), args.examples))
    print_table(["measure", "result"], rows)


if __name__ == "__main__":
    main()
