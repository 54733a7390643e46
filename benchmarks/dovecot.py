"""How long a mail client waits for a move, and how soon its reports are stored. Run it as root:

tests/servers/isolated .venv/bin/python -m benchmarks.dovecot
"""

import argparse
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from tests.samples import samples
from tests.servers.dovecot import SERVICE_USER, SHIPPED, Dovecot
from tests.servers.process import wait_for
from tests.site import Site


def move(dovecot: Dovecot, messages: list[bytes], folder: str, queue: Path) -> tuple[float, float]:
    """Seconds until the client goes on, and until the queue is empty."""
    dovecot.fill("INBOX", messages)
    with dovecot.login() as imap:
        imap.select("INBOX")
        start = time.monotonic()
        assert imap.uid("MOVE", "1:*", folder)[0] == "OK"
        waited = time.monotonic() - start
    wait_for(lambda: not any(queue.glob("*.report")), "the queue to empty", 600)
    return waited, time.monotonic() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=500)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--files", type=Path, default=SHIPPED, help="instead of etc/dovecot")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        site = Site(Path(folder)).train(1500, 1500)
        for path in (site.state, *site.state.iterdir()):
            shutil.chown(path, SERVICE_USER, SERVICE_USER)
        seeds, queue = iter(range(1, 1000)), site.state / "reports"
        with Dovecot() as plain, Dovecot(site.settings, shipped=args.files) as dovecot:
            print(f"Dovecot {dovecot.version}, medians of {args.rounds}")
            move(dovecot, samples(True, args.messages, next(seeds)), "Junk", queue)  # fills the caches
            for title, server, count, target in (
                ("into Junk, without knn-milter", plain, args.messages, "Junk"),
                ("into Trash", dovecot, args.messages, "Trash"),
                ("into Junk", dovecot, args.messages, "Junk"),
                ("into Junk", dovecot, 1, "Junk"),
            ):
                times = []
                for _ in range(args.rounds):
                    time.sleep(3)  # for the last learner to end
                    times.append(move(server, samples(True, count, next(seeds)), target, queue))
                waited, stored = map(statistics.median, zip(*times, strict=True))
                print(f"{count:5} {title:30} client waits {waited:6.2f} s, stored after {stored:6.2f} s")
            assert site.counts()[0] == 1500 + args.messages + args.rounds * (args.messages + 1)


if __name__ == "__main__":
    main()
