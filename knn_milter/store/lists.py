"""The files in `state_dir` with the senders that were allowed or blocked in the console."""

from collections.abc import Mapping
from pathlib import Path

from knn_milter.files import replace

ALLOWED, BLOCKED = "allowed-senders.txt", "blocked-senders.txt"


def read_lists(state_dir: Path) -> dict[str, str]:
    """The text of each file that has any, by its name."""
    paths = (state_dir / name for name in (ALLOWED, BLOCKED))
    return {path.name: text for path in paths if path.exists() and (text := path.read_text("utf-8-sig"))}


def write_lists(state_dir: Path, texts: Mapping[str, str]) -> None:
    present = read_lists(state_dir)
    for name in (ALLOWED, BLOCKED):
        if texts.get(name) != present.get(name):
            replace(state_dir / name, texts.get(name, "").encode(), shared=True, sync=True)
