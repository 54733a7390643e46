"""The milter beside Rspamd's, alone and behind Postfix. Each connection carries one message, as most do at an MX."""

import contextlib
import multiprocessing
import shutil
import socket
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.peers import Rspamd
from benchmarks.speed_mail import Workload
from benchmarks.speed_measure import ENCODER, Row, command_for, cpu_seconds, family, megabytes, own_megabytes, timed
from benchmarks.speed_store import filled_store, varied_mail
from knn_milter.store import Store
from tests.servers.client import Client, split
from tests.servers.postfix import Postfix
from tests.servers.process import free_port
from tests.servers.serve import Serve

_WARM_UP = 100  # messages
_ROUNDS = 4  # in which the sides take turns, so that a busy moment falls on both
_SETTLE_SECONDS = 0.8  # after a turn, so that writing the history counts too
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
    time.sleep(_SETTLE_SECONDS)
    for turn in range(_ROUNDS):
        for side, (walls, cpus, latencies) in zip(sides, totals, strict=True):
            pids = family(*side.roots)
            before = cpu_seconds(pids)
            wall, each = _drive(side.send, mail[turn::_ROUNDS], connections)
            time.sleep(_SETTLE_SECONDS * bool(pids))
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


@contextlib.contextmanager
def services(state_dir: Path, kind: type[Serve] = Serve, **milter: object) -> Iterator[list[Serve]]:
    """With the encoder and without it. They are new, so they remember no text, and each has a copy of the store."""
    with contextlib.ExitStack() as stack:
        folder, started = stack.enter_context(tempfile.TemporaryDirectory()), []
        for encoder in ENCODER:
            copy = shutil.copytree(state_dir, f"{folder}/{encoder}")
            settings = {"state_dir": copy, "meaning": {"enabled": encoder}, "milter": {"workers": 2} | milter}
            started.append(stack.enter_context(kind(settings)))
        yield started


def rows_of(measure: str, mail: str, peer: str, figures: Sequence[float], **options: bool) -> Iterator[Row]:
    """The `figures` are those of our `services`, and then the peer's."""
    for words, ours in zip(ENCODER.values(), figures, strict=False):
        yield Row(f"{measure}, {words}", mail, ours, peer, figures[len(ENCODER)], **options)


def milter(state_dir: Path, peer: Rspamd, workload: Workload, count: int) -> Iterator[Row]:
    mail = [split(raw) for raw in workload.messages(count)]
    for connections, words in ((1, "1 connection"), (_BUSY, f"{_BUSY} connections")):
        with services(state_dir) as ours:
            sides = [_direct(server) for server in (*ours, peer)]
            runs = race(sides, mail, connections, list(map(split, workload.warm_up())))
            sizes = [own_megabytes(family(*side.roots)) for side in sides]
            unmapped = [megabytes(family(*side.roots), ["Pss_Anon"])[0] for side in sides]
        yield from rows_of(f"milter: CPU a message at {words}, ms", workload.name, "Rspamd", [r.cpu_ms for r in runs])
        yield from rows_of(f"milter: p99 latency at {words}, ms", workload.name, "Rspamd", [r.p99_ms for r in runs])
    yield from rows_of("milter: memory of two workers, MB", workload.name, "Rspamd and Redis", sizes)
    yield from rows_of("milter: of that, not mapped from files, MB", workload.name, "Rspamd and Redis", unmapped)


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


def postfix(state_dir: Path, peer: Rspamd, workload: Workload, count: int) -> Iterator[Row]:
    """Postfix queues each message, then discards it."""
    with services(state_dir) as ours, contextlib.ExitStack() as stack:
        sides = [_smtp(stack.enter_context(Postfix(each.socket, settings=_DISCARD)), each) for each in (*ours, peer)]
        mail, warm_up = (list(map(_wire, some)) for some in (workload.messages(count), workload.warm_up()))
        runs = race(sides, mail, _BUSY, warm_up)
    name = workload.name
    yield from rows_of("behind Postfix: the filter's CPU a message, ms", name, "Rspamd", [run.cpu_ms for run in runs])
    rates = [run.rate for run in runs]
    yield from rows_of("behind Postfix: messages a second", name, "Rspamd", rates, more_is_better=True)


def sockets(state_dir: Path, peer: Rspamd, workload: Workload, count: int) -> Iterator[Row]:
    mail, warm_up = list(map(_wire, workload.messages(count))), list(map(_wire, workload.warm_up()))
    inet = {"socket": f"inet:127.0.0.1:{free_port()}"}
    for kind, settings, theirs in (("unix", {}, peer.socket), ("inet", inet, peer.inet_socket)):
        with (
            Serve({"state_dir": str(state_dir), "meaning": {}, "milter": settings}) as ours,
            Postfix(ours.socket, settings=_DISCARD) as with_ours,
            Postfix(theirs, settings=_DISCARD) as with_peer,
        ):
            mine, other = race([_smtp(with_ours), _smtp(with_peer)], mail, 1, warm_up)
        measure = f"behind Postfix: median SMTP session, {kind} socket, ms"
        yield Row(measure, workload.name, mine.median_ms, "Rspamd", other.median_ms)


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
