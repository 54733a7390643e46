import argparse
import os
import stat
import sys
from typing import TYPE_CHECKING, Any

from knn_milter.cli.inputs import Reader, add_index
from knn_milter.cli.output import plain
from knn_milter.config import Config
from knn_milter.errors import UserError
from knn_milter.store import Store
from knn_milter.traffic import read_traffic

if TYPE_CHECKING:
    from knn_milter.report.evaluation import Corpus
    from knn_milter.report.page_errors import Trial

DEFAULT_FILE = "knn-milter-report.html"
MOST_EXAMPLES = 10_000
_PARTS = 5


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
    from knn_milter.cli.corpus import open_corpus
    from knn_milter.report.page import render

    with Store(config.state_dir, readonly=True) as store, store.explained():
        counts, summary, traffic = store.counts(), store.summary(), read_traffic(config.state_dir)
    reader = Reader(config)
    with open_corpus(config, args.index, reader) as corpus:
        trial = _try_out(config, corpus, f"messages in {plain(args.index)}" if args.index else "examples")
    page = render(config, traffic, counts, summary, trial).encode()
    output = args.output or (DEFAULT_FILE if sys.stdout.isatty() else "-")
    if output == "-":
        sys.stdout.buffer.write(page)
    else:
        _write_privately(output, page)
        if not args.output:
            print(f"Wrote {output}.")
    return reader.status


def newest(corpus: "Corpus", most: int) -> "Corpus":
    """A scarce class still gets a tenth of the places."""
    spam, ham = ([at for at, each in enumerate(corpus.examples) if each.spam == label] for label in (True, False))
    reserved = {*spam[-(most // 10) :], *ham[-(most // 10) :]}
    others = [at for at in range(len(corpus.examples)) if at not in reserved]
    kept = sorted([*reserved, *others[len(reserved) - most :]])
    return corpus._replace(examples=[corpus.examples[at] for at in kept], sources=[corpus.sources[at] for at in kept])


def _try_out(config: Config, whole: "Corpus", noun: str) -> "Trial":
    from knn_milter.nightly.audit import audit
    from knn_milter.report.evaluation import suffice
    from knn_milter.report.page_errors import Trial

    corpus = newest(whole, MOST_EXAMPLES)
    size = len(corpus.examples)
    scope = f"the {'newest ' * (size < len(whole.examples))}{size:,} {noun}"
    if not suffice(config, corpus.distinct(range(size))):
        return Trial(scope, config.model.neighbours, None, None)
    doubtful = [row | {key: plain(row[key]) for key in ("subject", "source")} for row in audit(config, corpus)]
    return Trial(scope, config.model.neighbours, _evaluated(config, corpus), doubtful)


def _evaluated(config: Config, corpus: "Corpus") -> dict[str, Any] | None:
    """In order of arrival, unless the oldest mail is too little or too one-sided to fit on."""
    from knn_milter.cli.corpus import evaluate
    from knn_milter.report.evaluation import blocks, folds, suffice

    for protocol, splits in (("blocks", blocks(len(corpus.examples), _PARTS)), ("folds", folds(corpus, _PARTS))):
        classes = {corpus.examples[at].spam for _, scored in splits for at in scored}
        if len(classes) == 2 and all(suffice(config, corpus.distinct(learned)) for learned, _ in splits):
            return evaluate(config, corpus, protocol, _PARTS)
    return None


def _write_privately(path: str, page: bytes) -> None:
    try:
        with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                os.fchmod(file.fileno(), 0o600)  # an earlier file may have been open to all
                file.truncate()
            file.write(page)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}; name another file with -o") from None
