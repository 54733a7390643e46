"""From the names that a user gives to a list of items."""

import os
import stat
import sys

from knn_milter.errors import UserError
from knn_milter.mail.sources import folders, items
from knn_milter.mail.sources.coverage import Coverage, listed
from knn_milter.mail.sources.folders import Purpose
from knn_milter.mail.sources.items import Form, Item

_LABELS = {"spam": True, "ham": False}


def find(sources: list[str], purpose: Purpose = "unlabelled", coverage: Coverage | None = None) -> list[Item]:
    """The folders go into `coverage`. Without one, those that are left out are named on standard error."""
    noted = coverage or Coverage()
    if purpose == "ham":
        sources = _without_discarded(sources, noted)
    found = [item for source in sources for item in _items(source, source, "any", purpose, noted)]
    if purpose == "junk" and sources and not found:
        where = sources[0] if len(sources) == 1 else f"{sources[0]} and the others"
        found = [Item(sources[0], "", problem=f"no mail is in a Junk folder of {where}; name the folder with --spam")]
    if coverage is None:
        _mention_left_out(noted)
    return found


def read_index(path: str | os.PathLike[str], coverage: Coverage | None = None) -> list[tuple[Item, bool]]:
    """The items of a file of `spam|ham PATH` lines, each with True for spam."""
    try:
        with open(path, "rb") as file:
            data = file.read()
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    if b"\0" in data:
        raise UserError(f"{path}: not an index; save it as UTF-8 text, with lines of `spam PATH` or `ham PATH`")
    folder, labelled = os.path.join(os.path.dirname(path), ""), []
    noted = coverage or Coverage()
    for number, line in enumerate(data.removeprefix(b"\xef\xbb\xbf").splitlines(), 1):
        words = os.fsdecode(line.strip()).split(None, 1)
        if not words or words[0][0] == "#":
            continue
        is_spam = _LABELS.get(words[0].lower())
        if is_spam is None or len(words) == 1:
            raise UserError(f"{path}:{number}: a line must be `spam PATH` or `ham PATH`")
        name = words[1]
        place = name if name[0] == "/" else (folder or "./") + name
        for item in _items(name, place, "listed", "spam" if is_spam else "ham", noted):
            labelled.append((item, is_spam))
    if coverage is None:
        _mention_left_out(noted)
    return labelled


def _without_discarded(sources: list[str], coverage: Coverage) -> list[str]:
    named, kept = {source.rstrip("/") for source in sources}, []
    for source in sources:
        try:
            is_discarded = folders.is_discarded_among_all(source.rstrip("/"), named)
        except OSError:
            is_discarded = False  # reading it will say why
        if is_discarded:
            coverage.left_out.add(source)
        else:
            kept.append(source)
    return kept


def _mention_left_out(coverage: Coverage) -> None:
    if coverage.left_out:
        print(f"knn-milter: leaving out {listed(coverage.left_out)}; name one alone to read it", file=sys.stderr)


def _items(name: str, path: str, form: Form, purpose: Purpose, coverage: Coverage) -> list[Item]:
    try:
        status = None if path == "-" else os.stat(path)
        if status and stat.S_ISDIR(status.st_mode):
            return list(folders.Walk(purpose, coverage).below(name, path))
        if purpose == "junk":
            return [Item(name, "", problem=f"{name} is no folder, so it has no Junk folder; use --spam for a file")]
        if not status:
            return items.of_pipe(name, 0)
        if stat.S_ISREG(status.st_mode):
            return items.of_file(name, path, form, status.st_size)
        with open(path, "rb") as pipe:
            return items.of_pipe(name, pipe.fileno())
    except OSError as error:
        fault = items.unreadable(name, error)
        if isinstance(error, FileNotFoundError) and (others := folders.junk_beside(path)):
            cure = "`learn --junk-in` finds Junk under any name"
            fault = fault._replace(problem=f"{fault.problem}; {cure}, here {listed(others)}")
        return [fault]
