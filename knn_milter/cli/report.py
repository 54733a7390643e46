import argparse
import os
import stat
import sys

from knn_milter.cli.inputs import Reader, add_index
from knn_milter.cluster import open_store
from knn_milter.config import Config
from knn_milter.errors import UserError
from knn_milter.store.traffic import read_traffic

DEFAULT_FILE = "knn-milter-report.html"
MOST_EXAMPLES = 10_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        f"Errors and doubtful labels come from the newest {MOST_EXAMPLES:,} stored examples, or from the last of "
        "--index. The page holds subjects, so only its owner may read the file."
    )
    parser.add_argument(
        "-o", "--output", metavar="FILE", help=f"default: {DEFAULT_FILE}, or standard output if that is no terminal"
    )
    add_index(parser)


def run(args: argparse.Namespace, config: Config) -> int:
    from knn_milter.service.trial import try_out
    from knn_milter.web.page import render

    with open_store(config, readonly=True) as store, store.explained():
        counts, summary, traffic = store.counts(), store.summary(), read_traffic(config.state_dir)
    reader = Reader(config)
    with reader.corpus(args.index) as corpus:
        trial = try_out(config, corpus, MOST_EXAMPLES)
    page = render(config, traffic, counts, summary, trial, args.index).encode()
    output = args.output or (DEFAULT_FILE if sys.stdout.isatty() else "-")
    if output == "-":
        sys.stdout.buffer.write(page)
    else:
        _write_privately(output, page)
        if not args.output:
            print(f"Wrote {output}.")
    return reader.status


def _write_privately(path: str, page: bytes) -> None:
    try:
        with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                os.fchmod(file.fileno(), 0o600)  # an earlier file may have been open to all
                file.truncate()
            file.write(page)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}; name another file with -o") from None
