"""From the names that a user gives to a list of items. A fault becomes an item too, and is raised when it is read."""

import os
import re
import stat
import sys
from collections.abc import Iterator
from typing import Literal, NamedTuple

from knn_milter.errors import UserError
from knn_milter.sources import mbox

_MAILDIR = ("cur", "new")
# Learning a whole Maildir as ham must not take in its spam. These are read only when they are named.
_DISCARDED = re.compile(r"(?:^|\.)(?:junk|spam|trash|deleted|bulk)(?:[ _-]?(?:e-?mail|mail|items|messages))?(?:\.|$)")
_BOOKKEEPING = re.compile(r"dovecot[.-]|subscriptions$|msgFilterRules\.dat$|table_of_contents$|.*\.msf$")
_LABELS = {"spam": True, "ham": False}

Form = Literal["any", "listed", "message", "mbox"]


class Item(NamedTuple):
    name: str  # as shown to the user
    path: str
    form: Form = "any"  # `listed` is `any` in an index, where one message a file is the rule
    span: tuple[int, int] | None = None  # the bytes of one message in a large mbox
    data: bytes | None = None  # what came through a pipe
    problem: str = ""
    in_folder: bool = False  # found below a folder, rather than named


def find(sources: list[str]) -> list[Item]:
    return [item for source in sources for item in _items(source, source, "any")]


def read_index(path: str | os.PathLike[str]) -> list[tuple[Item, bool]]:
    """The items of a file of `spam|ham PATH` lines, each with True for spam."""
    try:
        with open(path, "rb") as file:
            data = file.read()
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    if b"\0" in data:
        raise UserError(f"{path}: not an index; save it as UTF-8 text, with lines of `spam PATH` or `ham PATH`")
    folder, labelled = os.path.join(os.path.dirname(path), ""), []
    for number, line in enumerate(data.removeprefix(b"\xef\xbb\xbf").splitlines(), 1):
        words = os.fsdecode(line.strip()).split(None, 1)
        if not words or words[0][0] == "#":
            continue
        is_spam = _LABELS.get(words[0].lower())
        if is_spam is None or len(words) == 1:
            raise UserError(f"{path}:{number}: a line must be `spam PATH` or `ham PATH`")
        name = words[1]
        for item in _items(name, name if name[0] == "/" else (folder or "./") + name, "listed"):
            labelled.append((item, is_spam))
    return labelled


def chunks(descriptor: int) -> Iterator[bytes]:
    while chunk := os.read(descriptor, mbox.CHUNK_BYTES):
        yield chunk


def _items(name: str, path: str, form: Form) -> list[Item]:
    try:
        if path == "-":
            return _piped(name, 0)
        status = os.stat(path)
        if stat.S_ISREG(status.st_mode):
            return _file(name, path, form, status.st_size)
        if stat.S_ISDIR(status.st_mode):
            return [item._replace(in_folder=True) for item in _folder(name, path, ())]
        with open(path, "rb") as pipe:
            return _piped(name, pipe.fileno())
    except OSError as error:
        return [_unreadable(name, error)]


def _unreadable(name: str, error: OSError) -> Item:
    return Item(name, "", problem=f"cannot read {name}: {error.strerror}")


def _file(name: str, path: str, form: Form, size: int) -> list[Item]:
    """One item; or one for each message of a large mbox, so that processes can share it."""
    if path.endswith((".eml", ".eml.gz")):
        return [Item(name, path, "message")]
    if path.endswith(("mbox", "mbox.gz", ".mbx")):
        form = "mbox"
    if size <= mbox.CHUNK_BYTES:
        return [Item(name, path, form)]
    with open(path, "rb") as file:
        rest = chunks(file.fileno())
        first, ends = next(rest, b""), [0]
        if not mbox.starts_like_mbox(first):
            return [Item(name, path, form)]
        for number, piece in mbox.pieces(first, rest):
            ends[number:] = [ends[-1] + len(piece)]
    if len(ends) == 2 and form != "mbox":
        return [Item(name, path, "message")]
    return [Item(f"{name}:{n}", path, "mbox", (ends[n - 1], ends[n])) for n in range(1, len(ends))]


def _piped(name: str, descriptor: int) -> list[Item]:
    """A pipe can be read only once, and only by this process, so keep what it holds."""
    with open(descriptor, "rb", closefd=False) as pipe:
        data = pipe.read(mbox.CHUNK_BYTES)
        if len(data) < mbox.CHUNK_BYTES:
            return [Item(name, "", data=data)]
        import shutil
        import tempfile

        with tempfile.TemporaryFile() as spool:
            spool.write(data)
            shutil.copyfileobj(pipe, spool)
            # It has no name, and so goes away when this process ends, however it ends.
            path, size = f"/proc/{os.getpid()}/fd/{os.dup(spool.fileno())}", spool.tell()
    return _file(name, path, "any", size)


def _folder(name: str, path: str, above: tuple[str, ...]) -> Iterator[Item]:
    real = os.path.realpath(path)
    if real in above:  # a link that leads back up
        return
    entries = sorted(os.scandir(path), key=lambda entry: entry.name)
    is_maildir = _is_maildir(path)
    holds_messages = os.path.basename(real) in _MAILDIR and _is_maildir(os.path.dirname(real))
    prefix = os.path.join(name, "")
    for entry in entries:
        shown, hidden = prefix + entry.name, entry.name[0] == "."
        try:
            if not entry.is_dir():
                if hidden or is_maildir or _BOOKKEEPING.match(entry.name):
                    continue
                if not holds_messages:
                    if stat.S_ISREG(entry.stat().st_mode):
                        yield from _file(shown, entry.path, "any", entry.stat().st_size)
                elif "T" not in entry.name.partition(":2,")[2]:  # else deleted, or moved and not yet expunged
                    yield Item(shown, entry.path, "message")
            elif is_maildir and _DISCARDED.search(entry.name.lower()):
                print(f"knn-milter: leaving out {shown}; name it to read it", file=sys.stderr)
            elif (is_maildir and entry.name in _MAILDIR) or _is_maildir(entry.path) or not (hidden or is_maildir):
                yield from _folder(shown, entry.path, (*above, real))
        except OSError as error:
            yield _unreadable(shown, error)


def _is_maildir(path: str) -> bool:
    """Archives and version control drop empty folders, so `cur` alone, or `new` with `tmp`, will do."""
    return os.path.isdir(f"{path}/cur") or (os.path.isdir(f"{path}/new") and os.path.isdir(f"{path}/tmp"))
