"""The senders that were allowed or blocked in the console. They join the site's lists.

The service cannot write to its settings, so these are two list files in `state_dir`.
"""

import dataclasses
from pathlib import Path
from typing import NamedTuple

from knn_milter.config.entries import parse_sender
from knn_milter.config.serving import AllowLists, Lists
from knn_milter.errors import UserError
from knn_milter.files import replace
from knn_milter.store.lists import ALLOWED, BLOCKED

_FILES = {True: ALLOWED, False: BLOCKED}


class Listed(NamedTuple):
    text: str  # an entry, as in `allow.senders` or `block.senders`
    is_allowed: bool


def joined[L: Lists](lists: L, state_dir: Path) -> L:
    path = state_dir / _FILES[isinstance(lists, AllowLists)]
    try:
        path.stat()
    except OSError:  # mail must flow without the store
        return lists
    return dataclasses.replace(lists, sender_files=(*lists.sender_files, path))


def entries(state_dir: Path) -> list[Listed]:
    return [Listed(line, is_allowed) for is_allowed in _FILES for line in _lines(state_dir, is_allowed)]


def add(state_dir: Path, new: Listed) -> None:
    """It takes the place of the other list's entries for that sender."""
    new = new._replace(text=" ".join(new.text.split()))
    try:
        if not new.text.isprintable() or any(word.startswith("#") for word in new.text.split()):
            raise ValueError(f"{new.text!r} cannot stand in a list")
        name = parse_sender(new.text, new.is_allowed).name
    except ValueError as error:
        raise UserError(str(error)) from None
    for old in entries(state_dir):
        if old.is_allowed != new.is_allowed and parse_sender(old.text, old.is_allowed).name == name:
            remove(state_dir, old)
    _write(state_dir, new.is_allowed, [*_lines(state_dir, new.is_allowed), new.text])


def remove(state_dir: Path, old: Listed) -> None:
    _write(state_dir, old.is_allowed, [line for line in _lines(state_dir, old.is_allowed) if line != old.text])


def _lines(state_dir: Path, is_allowed: bool) -> list[str]:
    path = state_dir / _FILES[is_allowed]
    lines = path.read_text("utf-8-sig").splitlines() if path.exists() else []
    return [entry for line in lines if (entry := f" {line}".partition(" #")[0].strip())]


def _write(state_dir: Path, is_allowed: bool, lines: list[str]) -> None:
    content = "".join(f"{line}\n" for line in dict.fromkeys(lines))
    replace(state_dir / _FILES[is_allowed], content.encode(), shared=True, sync=True)
