"""The command line: arguments, printing and exit codes.

Each command is a module with `add_arguments(parser)` and `run(args, config)`. Only the chosen one is imported, since
NumPy and Numba take longer to load than `status` or one `learn` takes to run.
"""

import argparse
import atexit
import errno
import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from knn_milter import __version__, progress
from knn_milter.cli.output import FAILED, complain
from knn_milter.errors import UserError
from knn_milter.processor import check_processor

COMMANDS = {
    "serve": "run the milter, with spamd if it is set up, in the foreground",
    "learn": "store messages as examples of spam or of ham",
    "forget": "remove examples, or one user's reports",
    "check": "print the milter's verdicts; exit 1 if any is spam",
    "filter": "copy one message from standard input to standard output, with the verdict headers",
    "explain": "show one verdict with its evidence",
    "history": "list past verdicts",
    "release": "learn a held message as ham, and send it on unflagged",
    "erase": "remove a person's mail and reports from all that is kept",
    "doctor": "check the installation, and name the cure of each fault",
    "password": "set the console's password",
    "status": "describe the store and the model in force",
    "maintain": "run the nightly job: prune, refit, condense and publish",
    "rollback": "put an earlier generation of the model in force",
    "evaluate": "measure accuracy, leaving the model in force alone",
    "audit": "list the examples that their neighbours contradict",
    "report": "write an HTML page on the filter's work",
    "export": "write the examples out, for `learn --index` to read back",
    "imap": "learn from an IMAP account's folders",
    "dovecot": "queue and learn the reports that Dovecot hands over",
    "cluster": "move this server's store into a cluster or out of it, or keep it up to date",
    "fetch-model": "download the text encoder",
    "config": "validate the settings and print those in force",
}


def _command_in(argv: Sequence[str]) -> str | None:
    words = (word for before, word in zip(["", *argv], argv, strict=False) if before not in ("-c", "--config"))
    return next((word for word in words if word in COMMANDS), None)


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="knn-milter", description="A nearest-neighbour spam filter.")
    parser.add_argument("--version", action="version", version=f"knn-milter {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    parsers = {name: commands.add_parser(name, help=text, description=text) for name, text in COMMANDS.items()}
    for each in (parser, *parsers.values()):
        each.add_argument(
            "-c", "--config", type=Path, default=None if each is parser else argparse.SUPPRESS,
            help="the settings (default: /etc/knn-milter/config.yaml if it exists)",
        )  # fmt: skip
    if name := _command_in(argv):
        module = importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
        module.add_arguments(parsers[name])
        parsers[name].set_defaults(run=module.run)
    return parser.parse_args(argv)


def main(argv: Sequence[str] | None = None) -> int:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # nothing here needs its threads, and they spin at start
    gc.set_threshold(50_000, 20, 20)  # mail makes few cycles, and a full collection walks all of Numba
    atexit.register(gc.freeze)  # so would the last one
    sys.stdout = sys.stdout or io.TextIOWrapper(io.BytesIO())  # it is None if the caller closed it
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    progress.shown = True
    words = sys.argv[1:] if argv is None else argv
    if _command_in(words) == "filter" and {"-h", "--help"}.isdisjoint(words):
        from knn_milter.cli.unharmed import pass_on

        return pass_on(lambda: _run(words))
    return _run(words)


def _run(argv: Sequence[str]) -> int:
    try:
        check_processor()
        args = _parse(argv)
        from knn_milter import config

        status: int = args.run(args, config.load(args.config))
        sys.stdout.flush()
        return status
    except UserError as error:
        complain(error)
    except OSError as error:
        if error.errno in (errno.EPIPE, errno.ENOSPC):  # or Python would try the rest of the output again at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        if error.errno == errno.EPIPE:
            return 141
        complain(error)
    except KeyboardInterrupt:
        return 130
    except Exception:  # Python would exit 1, which `check` uses for spam
        sys.excepthook(*sys.exc_info())
        return FAILED + 1
    return FAILED
