"""What the built-in rules flag with nothing learned and no DNS, beside Rspamd's local rules.

python -m benchmarks.untrained INDEX... [--rspamd PORT]

Each index is named by its folder. PORT is that of a running Rspamd's controller on 127.0.0.1. It should have learned
nothing, and have its network modules off, as `benchmarks/peers.py` sets it up.
"""

import argparse
import contextlib
import http.client
import json
from collections.abc import Sequence
from pathlib import Path

from benchmarks.site import new_site, read_mail
from knn_milter.cli.output import print_table

_RSPAMD_SPAM = 6.0  # its "add header"
_NEWEST = 6  # the last sixth of each set of spam was not read while the rules were written


def rspamd_flags(port: int, path: Path) -> bool:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        connection.request("POST", "/checkv2", path.read_bytes() or b"\n")
        return bool(json.loads(connection.getresponse().read())["score"] >= _RSPAMD_SPAM)


def share(flags: Sequence[bool]) -> str:
    return f"{sum(flags)} ({sum(flags) / len(flags):.2%})" if flags else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("indexes", nargs="+", type=Path, metavar="INDEX")
    parser.add_argument("--rspamd", type=int, metavar="PORT")
    args = parser.parse_args()
    rows = []
    with new_site(None) as site:
        for spam in (True, False):
            for index in args.indexes:
                if paths := [path for path, label in read_mail(index) if label == spam]:
                    ours = [flagged for _, flagged in site.check(paths)]
                    newest = ours[len(ours) * (_NEWEST - 1) // _NEWEST :] if spam else []
                    theirs = [rspamd_flags(args.rspamd, path) for path in paths] if args.rspamd else []
                    name = f"{index.absolute().parent.name} {'spam' if spam else 'ham'}"
                    rows.append([name, str(len(paths)), share(ours), share(newest), share(theirs)])
    print_table(["mail ", "messages", "flagged", "of the last sixth", "flagged by Rspamd"], rows)


if __name__ == "__main__":
    main()
