"""Printing. Text from mail goes through `plain`, so that it cannot drive a terminal or forge a line."""

import argparse
import json
import sys
from collections.abc import Iterable, Sequence

import msgspec

from knn_milter.text import plain

FAILED = 2


def complain(problem: object) -> None:
    print(f"knn-milter: {plain(problem)}", file=sys.stderr)


def print_table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A head that ends in a space has its column aligned left."""
    lines = [[head.strip() for head in heads], *([plain(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = zip(line, widths, heads, strict=True)
        print("  ".join(cell.ljust(n) if head.endswith(" ") else cell.rjust(n) for cell, n, head in cells).rstrip())


def print_json(result: object) -> None:
    print(json.dumps(msgspec.to_builtins(result)))


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def complain_of_refusal(why: str) -> None:
    """Of a new model, if there was one."""
    if why:
        sys.stdout.flush()
        complain(f"the new model was not published: {why}; `audit` lists doubtful labels, `maintain --force` overrides")
