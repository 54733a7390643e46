"""The milter beside Rspamd's, alone and behind Postfix. Each connection carries one message, as most do at an MX."""

import multiprocessing
import socket
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.peers import Rspamd
from benchmarks.speed_mail import Workload
from benchmarks.speed_measure import Row, command_for, cpu_seconds, family, megabytes, timed
from benchmarks.speed_store import filled_store, varied_mail
from knn_milter.store import Store
from tests.servers.client import Client, split
from tests.servers.postfix import Postfix
from tests.servers.process import free_port
from tests.servers.serve import Serve

_WARM_UP = 100  # messages
_ROUNDS = 4  # in which the sides take turns, so that a busy moment falls on both
_BUSY = 8  # connections
_DISCARD = {"virtual_transport": "discard", "hopcount_limit": "500"}
_HELLO, _QUIT = b"EHLO mail.example.org\r\n", b"QUIT\r\n"
_ENVELOPE = b"MAIL FROM:<sender@example.org>\r\nRCPT TO:<user@example.com>\r\nDATA\r\n"

Send = Callable[[Any], object]
_job: tuple[Send, Sequence[Any]]


class Side(NamedTuple):
    send: Send
    roots: Sequence[int] = ()  # the processes whose CPU counts, with their descendants


class Run(NamedTuple):
    rate: float  # messages a second
    cpu_ms: float  # a message
    median_ms: float
    p99_ms: float


def _send_share(share: slice) -> tuple[float, float, list[float]]:
    send, mail = _job
    moments = [time.monotonic()]
    for message in mail[share]:
        send(message)
        moments.append(time.monotonic())
    return moments[0], moments[-1], [end - start for start, end in zip(moments, moments[1:], strict=False)]


def _drive(send: Send, mail: Sequence[Any], connections: int) -> tuple[float, list[float]]:
    """Seconds in all, and for each message. Clients are processes: threads would wait on one another."""
    global _job
    _job = send, mail
    with ProcessPoolExecutor(connections, multiprocessing.get_context("fork")) as pool:
        shares = [slice(at, None, connections) for at in range(connections)]
        starts, ends, latencies = zip(*pool.map(_send_share, shares), strict=True)
    return max(ends) - min(starts), [each for share in latencies for each in share]


def race(sides: Sequence[Side], mail: Sequence[Any], connections: int, warm_up: Sequence[Any] = ()) -> list[Run]:
    totals = [([], [], []) for _ in sides]
    for side in sides:
        _drive(side.send, warm_up or mail[:_WARM_UP], _BUSY)
    for turn in range(_ROUNDS):
        for side, (walls, cpus, latencies) in zip(sides, totals, strict=True):
            pids = family(*side.roots)
            before = cpu_seconds(pids)
            wall, each = _drive(side.send, mail[turn::_ROUNDS], connections)
            cpus.append(cpu_seconds(pids) - before)
            walls.append(wall)
            latencies += each
    return [
        Run(
            len(mail) / sum(walls),
            1000 * sum(cpus) / len(mail),
            1000 * statistics.median(latencies),
            1000 * statistics.quantiles(latencies, n=100, method="inclusive")[98],
        )
        for walls, cpus, latencies in totals
    ]


def _direct(server: Serve | Rspamd) -> Side:
    def send(message: tuple) -> None:
        with Client(server.socket) as client:
            reply = client.play(*message)
        if reply.action not in ("accept", "continue") or any(b"verdict=unscanned" in data for _, data in reply.edits):
            raise RuntimeError(f"{type(server).__name__} did not judge a message: {reply}")

    return Side(send, processes(server))


def processes(server: Serve | Rspamd) -> list[int]:
    return [server.process.pid, *([server.redis.process.pid] if isinstance(server, Rspamd) else [])]


def milter(ours: Serve, peer: Rspamd, workload: Workload, count: int) -> Iterator[Row]:
    sides, mail = [_direct(ours), _direct(peer)], [split(raw) for raw in workload.messages(count)]
    for connections, words in ((1, "1 connection"), (_BUSY, f"{_BUSY} connections")):
        mine, theirs = race(sides, mail, connections)
        yield Row(f"milter: CPU a message at {words}, ms", workload.name, mine.cpu_ms, "Rspamd", theirs.cpu_ms)
        yield Row(f"milter: p99 latency at {words}, ms", workload.name, mine.p99_ms, "Rspamd", theirs.p99_ms)
    (my_size,), (their_size,) = (megabytes(family(*side.roots)) for side in sides)
    yield Row("milter: memory (PSS) of two workers, MB", workload.name, my_size, "Rspamd and Redis", their_size)


def _wire(raw: bytes) -> bytes:
    """As it follows DATA."""
    lines = raw.replace(b"\r\n", b"\n").removesuffix(b"\n").split(b"\n")
    return b"".join(b"." * line.startswith(b".") + line + b"\r\n" for line in lines) + b".\r\n"


def _smtp(mta: Postfix, behind: Serve | Rspamd | None = None) -> Side:
    """Senders are other machines, but here they share the cores. So this one does the least that SMTP allows."""

    def send(wire: bytes) -> None:
        with socket.socket() as line, line.makefile("rb") as replies:
            line.connect(("127.0.0.1", mta.port))
            for said, expected in ((b"", b"220 "), (_HELLO, b"250 "), (_ENVELOPE, b"354 "), (wire + _QUIT, b"221 ")):
                line.sendall(said)
                while not (reply := replies.readline()).startswith(expected):
                    if not reply.startswith(b"250"):
                        raise RuntimeError(f"Postfix did not take a message: {reply!r}")

    return Side(send, processes(behind) if behind else ())


def postfix(ours: Serve, peer: Rspamd, workload: Workload, count: int) -> Iterator[Row]:
    """Postfix queues each message, then discards it."""
    with (
        Postfix(ours.socket, settings=_DISCARD) as with_ours,
        Postfix(peer.socket, settings=_DISCARD) as with_peer,
        Postfix(settings=_DISCARD) as bare,
    ):
        sides = [_smtp(with_ours, ours), _smtp(with_peer, peer), _smtp(bare)]
        mine, theirs, ceiling = race(sides, list(map(_wire, workload.messages(count))), _BUSY)
    yield Row("behind Postfix: the filter's CPU a message, ms", workload.name, mine.cpu_ms, "Rspamd", theirs.cpu_ms)
    measure = f"behind Postfix: messages a second at {_BUSY} connections"
    yield Row(measure, workload.name, mine.rate, "Rspamd", theirs.rate, more_is_better=True)
    yield Row(measure, workload.name, mine.rate, "no milter", ceiling.rate, more_is_better=True)


def sockets(ours: Serve, peer: Rspamd, workload: Workload, count: int) -> Iterator[Row]:
    settings = {"state_dir": str(ours.state_dir), "milter": {"socket": f"inet:127.0.0.1:{free_port()}"}}
    with Serve(settings) as inet:
        for kind, pair in (("unix", (ours.socket, peer.socket)), ("inet", (inet.socket, peer.inet_socket))):
            with Postfix(pair[0], settings=_DISCARD) as with_ours, Postfix(pair[1], settings=_DISCARD) as with_peer:
                mine, theirs = race([_smtp(with_ours), _smtp(with_peer)], list(map(_wire, workload.messages(count))), 1)
            measure = f"behind Postfix: median SMTP session, {kind} socket, ms"
            yield Row(measure, workload.name, mine.median_ms, "Rspamd", theirs.median_ms)


def scale(folder: Path, sizes: Sequence[int], count: int) -> Iterator[Row]:
    stores = [filled_store(folder, size) for size in sizes]
    for state_dir in stores:
        with Store(state_dir, readonly=True) as store:
            is_maintained = store.summary().is_trained
        if not is_maintained:
            timed([*command_for(state_dir), "maintain"])
    mail = [split(raw) for _, (raw, _) in zip(range(count), varied_mail(seed=1), strict=False)]
    with Serve({"state_dir": str(stores[0])}) as small, Serve({"state_dir": str(stores[1])}) as big:
        with_few, with_many = race([_direct(small), _direct(big)], mail, 1)
    measure = f"milter: CPU a message with {sizes[1]:,} examples, ms"
    yield Row(measure, "synthetic", with_many.cpu_ms, f"ours with {sizes[0]:,}", with_few.cpu_ms)
