"""Our spamd socket beside SpamAssassin's spamd. Debian's spamc asks both, and its own CPU is left out."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.peers import Labelled, SpamAssassin
from benchmarks.speed_mail import Workload
from benchmarks.speed_measure import Row
from benchmarks.speed_milter import Side, race, rows_of, services
from tests.spamd.clients import Spamd, agent

_LEARNED = 250  # of each class: enough for its Bayes to count
_FEW = 100  # messages, to warm up


def _side(server: Spamd | SpamAssassin) -> Side:
    socket = str(server.spamd).removeprefix("unix:")

    def send(raw: bytes) -> None:
        done = agent("spamc", "-F", "/dev/null", "-x", "-s", "268435456", "-U", socket, input=raw)
        if done.returncode or b"X-Spam-Status:" not in done.stdout:
            raise RuntimeError(f"{type(server).__name__} did not judge a message: {done.stderr!r}")

    return Side(send, [server.process.pid])


def spamc(state_dir: Path, learned: Labelled, workload: Workload, count: int) -> Iterator[Row]:
    by_class = ([each for each in learned if each[1] == spam][:_LEARNED] for spam in (True, False))
    with services(state_dir, Spamd) as ours, SpamAssassin([each for some in by_class for each in some]) as peer:
        runs = race([_side(server) for server in (*ours, peer)], workload.messages(count), 1, workload.warm_up()[:_FEW])
    yield from rows_of("spamc: the filter's CPU a message, ms", workload.name, "spamd", [run.cpu_ms for run in runs])
