"""An item is a file, or a part of one, that can be read by itself. A fault is an item too, raised when it is read."""

import os
from collections.abc import Iterator
from typing import Literal, NamedTuple

from knn_milter.mail.sources import compression, mbox

Form = Literal[
    "any",
    "listed",  # `any` in an index, where one message a file is the rule
    "message",
    "mbox",
    "lone",  # a large file with a From line, in which no second message was found
]


class Item(NamedTuple):
    name: str  # as shown to the user
    path: str
    form: Form = "any"
    span: tuple[int, int] | None = None  # the bytes of one message in a large mbox
    data: bytes | None = None  # what came through a pipe
    problem: str = ""
    in_folder: bool = False  # found below a folder, rather than named
    is_piped: bool = False


def chunks(descriptor: int) -> Iterator[bytes]:
    while chunk := os.read(descriptor, mbox.CHUNK_BYTES):
        yield chunk


def unreadable(name: str, error: OSError) -> Item:
    return Item(name, "", problem=f"cannot read {name}: {error.strerror}")


def of_file(name: str, path: str, form: Form, size: int) -> list[Item]:
    """One item; or one for each message of a large mbox, so that processes can share it."""
    form = _form_by_suffix(path) or form
    if form == "message" or size <= mbox.CHUNK_BYTES:
        return [Item(name, path, form)]
    with open(path, "rb") as file:
        rest = chunks(file.fileno())
        first, ends = next(rest, b""), [0]
        if not mbox.starts_like_mbox(first):
            return [Item(name, path, form)]
        for number, piece in mbox.pieces(first, rest):
            ends[number:] = [ends[-1] + len(piece)]
    if len(ends) == 2 and form != "mbox":
        return [Item(name, path, "message" if form == "listed" else "lone")]
    return [Item(f"{name}:{n}", path, "mbox", (ends[n - 1], ends[n])) for n in range(1, len(ends))]


def of_pipe(name: str, descriptor: int) -> list[Item]:
    """A pipe can be read only once, and only by this process, so keep what it holds."""
    with open(descriptor, "rb", closefd=False) as pipe:
        data = pipe.read(mbox.CHUNK_BYTES)
        if len(data) < mbox.CHUNK_BYTES:
            return [Item(name, "", data=data, is_piped=True)]
        import shutil
        import tempfile

        with tempfile.TemporaryFile() as spool:
            spool.write(data)
            shutil.copyfileobj(pipe, spool)
            # It has no name, and so goes away when this process ends, however it ends.
            path, size = f"/proc/{os.getpid()}/fd/{os.dup(spool.fileno())}", spool.tell()
    return [item._replace(is_piped=True) for item in of_file(name, path, "any", size)]


def may_be_mbox(path: str) -> bool:
    """One message with a From line looks the same."""
    if form := _form_by_suffix(path):
        return form == "mbox"
    with open(path, "rb") as file:
        start = file.peek()
        try:
            if compression.is_compressed(start):
                start = next(compression.unpacked(start, file, 1024), b"")
        except compression.Damaged:
            return False  # reading it will say so
    return mbox.starts_like_mbox(start) is not None


def _form_by_suffix(path: str) -> Form | None:
    if path.endswith(compression.SUFFIXES):
        path = path.rpartition(".")[0]
    if path.endswith(".eml"):
        return "message"
    return "mbox" if path.endswith(("mbox", ".mbx")) else None
