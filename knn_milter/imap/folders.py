"""Which of an account's folders is Junk, and whether the settings name folders that would teach the wrong label."""

from typing import NamedTuple

from imapclient import IMAPClient

from knn_milter.config.imap import Imap
from knn_milter.errors import UserError
from knn_milter.mail.sources import names

_TOP_LEVELS = ("inbox", "[gmail]", "[google mail]")  # some servers keep their own folders below one of these


class _Folder(NamedTuple):
    name: str
    marks: set[bytes]  # in lower case
    role_by_name: names.Role | None

    @property
    def role(self) -> names.Role | None:
        if b"\\trash" in self.marks:
            return "trash"
        return "junk" if b"\\junk" in self.marks else self.role_by_name


def find_junk(client: IMAPClient, settings: Imap) -> str:
    folders = _listed(client)
    roles = {folder.name: folder.role for folder in folders}
    junk = settings.junk or _likeliest_junk(folders, settings.host)
    if junk.lower() == settings.inbox.lower():
        raise UserError("imap.junk and imap.inbox name the same folder")
    if roles.get(junk) == "trash":
        raise UserError(f"imap.junk names {junk}, which holds deleted mail, so deleting ham would teach spam")
    if roles.get(settings.inbox) in ("junk", "trash"):
        raise UserError(f"imap.inbox names {settings.inbox}, which holds discarded mail, and would teach it as ham")
    return junk


def _listed(client: IMAPClient) -> list[_Folder]:
    folders = []
    for flags, separator, name in client.list_folders():
        marks = {flag.lower() for flag in flags}
        *parents, leaf = name.split(separator.decode()) if separator else [name]
        is_at_top = all(parent.lower() in _TOP_LEVELS for parent in parents)
        if not marks & {b"\\noselect", b"\\nonexistent"}:
            folders.append(_Folder(name, marks, names.role(leaf) if is_at_top else None))
    return folders


def _likeliest_junk(folders: list[_Folder], host: str) -> str:
    candidates = [folder for folder in folders if folder.role == "junk"]
    if not candidates:
        raise UserError(f"{host} shows no Junk folder: set imap.junk")

    def doubt(folder: _Folder) -> int:
        if b"\\junk" in folder.marks:
            return 0
        return 1 if folder.name.lower().endswith(("junk", "spam")) else 2

    return min(candidates, key=doubt).name
