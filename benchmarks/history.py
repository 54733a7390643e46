"""What the history adds to a scan, and how fast the console is with a million rows.

tests/servers/isolated .venv/bin/python -m benchmarks.history [--index FILE] [--rows N]
"""

import argparse
import contextlib
import http.client
import itertools
import random
import re
import statistics
import tempfile
import time
from pathlib import Path
from unittest import mock
from urllib.parse import urlencode

from msgspec.structs import replace

from benchmarks.speed_measure import cpu_seconds, family, print_table, say
from benchmarks.speed_milter import _direct, _drive
from knn_milter import config
from knn_milter.mail.envelope import Envelope
from knn_milter.store.history import Kept, Query, open_history
from knn_milter.text import when
from tests.console.office import PASSWORD, Office
from tests.samples import samples
from tests.servers.client import split
from tests.servers.serve import Serve

_EXAMPLES, _SCANNED, _ROUNDS = 2000, 4000, 20
_BATCH, _DAYS = 500, 13
_TRIES = 7


def labelled(index: Path | None) -> list[tuple[bool, bytes]]:
    count = _EXAMPLES + _SCANNED
    if index:
        lines = (line.split(maxsplit=1) for line in index.read_text().splitlines())
        mail = [(label == "spam", path) for label, path in lines]
        return [(spam, (index.parent / path).read_bytes()) for spam, path in random.Random(0).sample(mail, count)]
    mail = [(spam, raw) for spam in (True, False) for raw in samples(spam, count // 2)]
    return random.Random(0).sample(mail, count)


def cost(folder: Path, mail: list[tuple[bool, bytes]]) -> None:
    """Two services take turns at the same mail, so that a busy moment falls on both."""
    taught, scanned = mail[:_EXAMPLES], [split(raw) for _, raw in mail[_EXAMPLES:]]
    examples = {"spam": [raw for spam, raw in taught if spam], "ham": [raw for spam, raw in taught if not spam]}
    with (
        Serve({"milter": {"workers": 1}, "history": {"days": 0}}, **examples) as without,
        Serve({"milter": {"workers": 1}, "state_dir": str(folder)}, **examples) as with_history,
    ):
        seconds = {without: [], with_history: []}
        for turn, server in itertools.product(range(-2, _ROUNDS), seconds):
            pids = family(server.process.pid)
            before = cpu_seconds(pids)
            _drive(_direct(server).send, scanned[turn % 4 :: 4], 4)
            time.sleep(0.3)  # for the last of the writing
            seconds[server] += [cpu_seconds(pids) - before] if turn >= 0 else []
    off, on = (4000 * statistics.median(each) / len(scanned) for each in seconds.values())
    ratio = statistics.median(b / a for a, b in zip(*seconds.values(), strict=True))
    print(f"CPU a message: {off:.3f} ms without history, {on:.3f} ms with; the median round adds {ratio - 1:.1%}\n")


def fill(settings: config.Config, rows: int) -> Kept:
    """With the scanned mail again and again, from 200,000 senders to 5,000 users in 200 domains. Returns the first."""
    rng, start, first = random.Random(0), time.time() - _DAYS * 86400, None
    with contextlib.closing(open_history(settings)) as history:
        models = [history.get(found.key) for found in itertools.islice(history.search(Query()), _SCANNED)]
        for path in settings.state_dir.glob("history-*"):
            path.unlink()
        for at in range(0, rows, _BATCH):
            now, batch = start + _DAYS * 86400 * at / rows, []
            for number in range(at, at + _BATCH):
                entry, evidence, copy = models[number % len(models)]
                sender, user = rng.randrange(200_000), rng.randrange(5000)
                to = (f"user{user}@site{user % 200}.example.com",)
                came = Envelope("192.0.2.1", "mail.example.org", f"s{sender}@d{sender % 20_000}.example.org", to)
                entry = replace(entry, time=now, id=rng.randbytes(16).hex(), queue_id=f"4X{number:08X}", envelope=came)
                batch.append(Kept(entry, evidence, copy if number % 50 == 0 else None))
            with mock.patch("time.time", return_value=now):
                history.add(batch)
            first = first or batch[0]
    return first


def pages(folder: Path, rows: int) -> None:
    office = Office(folder)
    with office:
        office.set_password()
        say(f"writing {rows:,} rows")
        oldest = fill(config.load(office.config), rows).entry
        connection, headers = http.client.HTTPConnection("127.0.0.1", office.port), {}
        headers["Content-Type"] = "application/x-www-form-urlencoded"

        def ask(path: str, form: dict | None = None) -> tuple[http.client.HTTPResponse, str]:
            connection.request("POST" if form else "GET", path, form and urlencode(form), headers)
            response = connection.getresponse()
            assert response.status < 400, path
            return response, response.read().decode()

        headers["Cookie"] = ask("/login", {"password": PASSWORD})[0].headers["Set-Cookie"].partition(";")[0]
        page = ask(f"/history?q={oldest.id}")[1]
        searches = {
            "the oldest id": {"q": oldest.id},
            "the oldest queue id": {"q": oldest.queue_id},
            "a sender and a recipient": {"from": oldest.envelope.sender, "to": oldest.envelope.recipients[0]},
            "a domain's spam": {"to": "site7.example.com", "verdict": "spam"},
            "a word of every row": {"q": "example"},
            "words of every row, and no match": {"q": "com org example", "action": "hold"},
            "common words that never meet": {"q": "the for you", "verdict": "unsure", "to": "example.com"},
            "a word of no row": {"q": "nowhere"},
            "the start of every recipient, and no match": {"to": "user", "action": "hold"},
            "two starts, and no match": {"to": "user", "q": "nowhere"},
            "the oldest day": {"until": when(oldest.time + 86400), "verdict": "ham"},
        }
        asked = {path: (path,) for path in ("/", "/history", "/reports", "/audit", "/models", "/lists")}
        asked["a message"] = (re.search('"(/message/[^"]+)', page)[1],)
        asked |= {f"search: {name}": (f"/history?{urlencode(query)}",) for name, query in searches.items()}
        token = re.search('name="token" value="([^"]+)', page)[1]
        asked["check a message"] = "/check", {"token": token, "text": samples(True, 1, 7)[0].decode()}
        table = []
        for name, request in asked.items():
            moments = [time.perf_counter(), *(ask(*request) and time.perf_counter() for _ in range(_TRIES))]
            each = [1000 * (end - start) for start, end in itertools.pairwise(moments)]
            table.append((name, f"{statistics.median(each):.0f}", f"{max(each):.0f}"))
        print_table([f"with {rows:,} rows", "median, ms", "slowest, ms"], table)
        print(f"\nThe history takes {sum(path.stat().st_size for path in folder.glob('history-*')) / 1e6:.0f} MB.")
        started = time.perf_counter()
        office.run("erase", oldest.envelope.recipients[0])
        print(f"Erasing one user takes {time.perf_counter() - started:.0f} s.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--index", type=Path, help="real mail, as for `learn --index` (default: synthetic)")
    parser.add_argument("--rows", type=int, default=1_000_000, help="0: only the cost of a scan")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        cost(Path(folder), labelled(args.index))
        if args.rows:
            pages(Path(folder), args.rows)


if __name__ == "__main__":
    main()
