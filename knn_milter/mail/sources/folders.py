"""The mail below a folder, in any layout, without the Junk and Trash that its label does not suit."""

import os
import re
import stat
from collections.abc import Collection, Iterator
from typing import Literal

from knn_milter.mail.sources import items, names
from knn_milter.mail.sources.coverage import Coverage
from knn_milter.mail.sources.items import Item

# The label that the mail is to get. `junk` is spam too, but only what lies in Junk folders.
Purpose = Literal["spam", "ham", "junk", "unlabelled"]

_MAILDIR = ("cur", "new")
_BOOKKEEPING = re.compile(
    r"dovecot[.-]|(?:subscriptions|msgFilterRules\.dat|popstate\.dat|(?:filter|junk)log\.html|table_of_contents)$"
    r"|.*\.msf$"
)
# Deleted, or moved and not yet expunged. Where a file's name cannot hold a colon, another sign is used.
_DELETED = re.compile(r"[:;!]2,[A-Z]*T")
_MOST_MBOXES = 200  # a folder of more files is one of messages, and opening each to see would be slow


class Walk:
    def __init__(self, purpose: Purpose, coverage: Coverage) -> None:
        self._purpose = purpose
        self._read = {"spam": coverage.spam, "junk": coverage.spam, "ham": coverage.ham}.get(purpose, set())
        self._left_out = set() if purpose == "junk" else coverage.left_out  # there, nearly everything is

    def below(self, name: str, path: str) -> Iterator[Item]:
        """The folder itself was named, so it is read whatever it is called."""
        is_wanted = self._purpose != "junk" or _is_junk(os.path.basename(os.path.abspath(path)))
        for item in self._folder(name, path, (), in_maildir=False, is_wanted=is_wanted):
            yield item._replace(in_folder=True)

    def _folder(
        self, name: str, path: str, above: tuple[str, ...], in_maildir: bool, is_wanted: bool
    ) -> Iterator[Item]:
        real = os.path.realpath(path)
        if real in above:  # a link that leads back up
            return
        if os.path.basename(real) in _MAILDIR and _is_maildir(os.path.dirname(real)):
            if is_wanted:
                self._read.add(name)
                yield from _maildir_messages(name, path)
            return
        is_maildir = _is_maildir(path)
        in_maildir |= is_maildir
        if is_maildir and is_wanted:
            self._read.add(name)
        entries = sorted(os.scandir(path), key=lambda entry: entry.name)
        for entry in entries:
            shown = os.path.join(name, entry.name)
            try:
                if is_maildir and entry.name in (*_MAILDIR, "tmp"):
                    if is_wanted and entry.name != "tmp" and entry.is_dir():
                        yield from _maildir_messages(shown, entry.path)
                elif entry.is_dir():
                    if entry.name[0] == "." and not _is_maildir(entry.path):
                        continue
                    if self._leaves_out(entry, in_maildir):
                        self._left_out.add(shown)
                    else:
                        wanted = _is_junk(entry.name) if self._purpose == "junk" else True
                        yield from self._folder(shown, entry.path, (*above, real), in_maildir, wanted)
                elif not in_maildir and _may_hold_mail(entry):  # a Maildir's other files are the server's
                    yield from self._file(name, entry, is_wanted, is_among_few=len(entries) <= _MOST_MBOXES)
            except OSError as error:
                yield items.unreadable(shown, error)

    def _file(self, folder: str, entry: os.DirEntry[str], is_wanted: bool, is_among_few: bool) -> Iterator[Item]:
        shown = os.path.join(folder, entry.name)
        is_discarded = self._leaves_out(entry, in_maildir=False)
        is_wanted = is_wanted or _is_junk(entry.name)
        is_mbox = (is_discarded or (is_wanted and is_among_few)) and items.may_be_mbox(entry.path)
        if is_discarded and is_mbox:
            self._left_out.add(shown)
        elif is_wanted:
            self._read.add(shown if is_mbox else folder)
            yield from items.of_file(shown, entry.path, "any", entry.stat().st_size)

    def _leaves_out(self, entry: os.DirEntry[str], in_maildir: bool) -> bool:
        if self._purpose == "unlabelled" and not in_maildir:
            return False
        levels = _levels(entry.name)
        if entry.is_symlink():  # an alias
            levels += _levels(os.path.basename(os.path.realpath(entry.path)))
        if self._purpose == "ham":
            return any(map(names.hints_at_discarded, levels))
        roles = set(map(names.role, levels))
        if in_maildir and self._purpose != "junk":
            return roles != {None}
        return "trash" in roles  # a plain folder called `spam` is just where someone would collect examples


def is_discarded_among_all(path: str, named: Collection[str]) -> bool:
    """Whether this is Junk or Trash, and was named only as `Mail/*` names it: along with all that lies beside it."""
    parent, name = os.path.split(path)
    if len(named) > _MOST_MBOXES and not os.path.isdir(path) and names.role(name) is None:
        return False  # one of many messages, such as `spam-0042`
    if not _hints_at_discarded(name):
        return False
    if not (os.path.isdir(path) or (os.path.isfile(path) and items.may_be_mbox(path))):
        return False
    beside = [other for other in os.listdir(parent or ".") if other.startswith(".") == name.startswith(".")]
    if any(os.path.join(parent, other) not in named for other in beside):
        return False
    return not all(map(_hints_at_discarded, beside))


def junk_beside(pattern: str) -> list[str]:
    """For a Junk folder that does not exist, those that do. A shell passes on a pattern that matches nothing."""
    import glob

    parent, name = os.path.split(pattern.rstrip("/"))
    if not _is_junk(name):
        return []
    beside = glob.glob(os.path.join(parent, "*")) + glob.glob(os.path.join(parent, ".*"))
    return sorted(path for path in beside if _is_junk(os.path.basename(path)))


def _levels(name: str) -> list[str]:
    """Maildir++ joins a folder's name to its parents' with dots. A suffix, as in `Trash.sbd`, splits off likewise."""
    name = names.decoded(name)
    return [name, *name.split(".")] if "." in name else [name]


def _hints_at_discarded(name: str) -> bool:
    return any(map(names.hints_at_discarded, _levels(name)))


def _is_junk(name: str) -> bool:
    """What a user sorted into a folder below Junk need not be spam."""
    name = names.decoded(name)
    name = re.sub(r"(?i)^\.*(?:(?:inbox|\[gmail\]|\[google mail\])\.)?|\.(?:mbox|mbx)$", "", name)
    return names.role(name) == "junk"


def _maildir_messages(name: str, path: str) -> Iterator[Item]:
    prefix = os.path.join(name, "")
    for entry in sorted(os.scandir(path), key=lambda entry: entry.name):
        if entry.name[0] != "." and not _DELETED.search(entry.name) and not entry.is_dir():
            yield Item(prefix + entry.name, entry.path, "message")


def _may_hold_mail(entry: os.DirEntry[str]) -> bool:
    if entry.name[0] == "." or _BOOKKEEPING.match(entry.name) or not stat.S_ISREG(entry.stat().st_mode):
        return False
    if entry.stat().st_size:
        return True
    # An empty file that Thunderbird or Dovecot has indexed is an empty folder, and no fault.
    indexes = (f"{entry.path}.msf", os.path.join(os.path.dirname(entry.path), ".imap"))
    return not any(map(os.path.exists, indexes))


def _is_maildir(path: str) -> bool:
    """Archives and version control drop empty folders, so `cur` alone, or `new` with `tmp`, will do."""
    return os.path.isdir(f"{path}/cur") or (os.path.isdir(f"{path}/new") and os.path.isdir(f"{path}/tmp"))
