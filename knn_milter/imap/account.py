"""The few things that are done over IMAP. None of them deletes mail or marks it read."""

import base64
import contextlib
import imaplib
import re
import ssl
import time
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from knn_milter.config.imap import Imap
from knn_milter.errors import UserError
from knn_milter.parallel import batches, bounded_batches

FILED = "$KnnFiled"  # the keyword on mail that we moved; etc/dovecot/report-spam.sieve tests it
_TIMEOUT = 120
_FETCH_BYTES, _FETCH_MESSAGES = 4 << 20, 200
_UID, _SIZE = re.compile(rb"[( ]UID (\d+)"), re.compile(rb"RFC822\.SIZE (\d+)")
_LISTED = re.compile(rb'\(([^)]*)\) (?:"[^ ]+"|NIL) (.+)')


class Entry(NamedTuple):
    uid: int
    flags: frozenset[bytes]  # in lower case
    arrived: float
    size: int


class Listing(NamedTuple):
    validity: str  # when it changes, the UIDs mean other messages
    entries: list[Entry]


class Account:
    """Folders are named as the server spells them."""

    def __init__(self, server: imaplib.IMAP4, settings: Imap) -> None:
        self._server, self._settings = server, settings
        self._validity: dict[str, str] = {}
        self.inbox = _quoted(settings.inbox)
        self.junk = _quoted(settings.junk) if settings.junk else self._find_junk()
        if self.inbox.lower() == self.junk.lower():
            raise UserError("imap.junk and imap.inbox name the same folder")

    def listing(self, folder: str) -> Listing:
        """The folder's latest messages, without those marked as deleted."""
        count, entries = self._open(folder), []
        latest = f"{max(1, count - self._settings.max_messages + 1)}:*"
        for line in _ok(self._server.fetch(latest, "(UID FLAGS INTERNALDATE RFC822.SIZE)")) if count else ():
            uid, size, date = (
                _UID.search(line or b""),
                _SIZE.search(line or b""),
                imaplib.Internaldate2tuple(line or b""),
            )
            if uid and size and date:  # or else it is news of another client's change
                flags = frozenset(flag.lower() for flag in imaplib.ParseFlags(line))
                entries.append(Entry(int(uid[1]), flags, time.mktime(date), int(size[1])))
        return Listing(self._validity[folder], [entry for entry in entries if b"\\deleted" not in entry.flags])

    def download(self, folder: str, entries: Iterable[Entry]) -> Iterator[tuple[Entry, Iterable[bytes]]]:
        """Each message that is still there, in chunks."""
        self._open(folder)
        for some in bounded_batches(entries, lambda entry: entry.size, _FETCH_MESSAGES, _FETCH_BYTES):
            batch = {entry.uid: entry for entry in some}
            for uid, start in self._fetch(",".join(map(str, batch)), 0).items():
                if uid in batch and start:
                    yield batch[uid], self._chunks(uid, start)

    def move_to_junk(self, uids: list[int]) -> None:
        if b"MOVE" not in _ok(self._server.capability())[-1].upper().split():
            raise UserError(
                f"{self._settings.host} lacks IMAP's MOVE, and copying would mean deleting: leave out --move"
            )
        self._open(self.inbox, readonly=False)
        for some in batches(uids, _FETCH_MESSAGES):
            batch = ",".join(map(str, some))
            self._server.uid("STORE", batch, "+FLAGS.SILENT", f"({FILED})")  # a server may refuse keywords
            _ok(self._server.uid("MOVE", batch, self.junk))

    def _chunks(self, uid: int, chunk: bytes) -> Iterator[bytes]:
        offset = 0
        yield chunk
        while len(chunk) == _FETCH_BYTES:
            offset += _FETCH_BYTES
            chunk = self._fetch(str(uid), offset).get(uid, b"")
            yield chunk

    def _fetch(self, uids: str, offset: int) -> dict[int, bytes]:
        lines, found = _ok(self._server.uid("FETCH", uids, f"(BODY.PEEK[]<{offset}.{_FETCH_BYTES}>)")), {}
        for line, after in zip(lines, lines[1:], strict=False):
            if isinstance(line, tuple) and (uid := _UID.search(line[0]) or _UID.search(after)):
                found[int(uid[1])] = line[1]
        return found

    def _open(self, folder: str, readonly: bool = True) -> int:
        status, reply = self._server.select(folder, readonly)
        if status != "OK":
            raise UserError(f"cannot open the folder {folder}: {_text(reply[-1])}; check imap.inbox and imap.junk")
        validity = _text(self._server.response("UIDVALIDITY")[1][-1])
        if self._validity.setdefault(folder, validity) != validity:
            raise UserError(f"the server renumbered {folder} just now; run the command again")
        return int(reply[-1] or 0)

    def _find_junk(self) -> str:
        lines = [line for line in _ok(self._server.list()) if isinstance(line, bytes)]
        folders = [(found[1].lower().split(), _text(found[2])) for found in map(_LISTED.match, lines) if found]
        marked = [name for flags, name in folders if b"\\junk" in flags]
        named = [name for _, name in folders if re.fullmatch(r'"?(?:inbox.)?(?:junk|spam)"?', name, re.I)]
        if not marked + named:
            raise UserError(f"{self._settings.host} shows no Junk folder: set imap.junk")
        name = (marked + named)[0]
        return name if name[0] == '"' else f'"{name}"'


@contextlib.contextmanager
def logged_in(settings: Imap) -> Iterator[Account]:
    """A failure of the connection, at any point, becomes a UserError."""
    for key in ("host", "user", "password_file"):
        if not getattr(settings, key):
            raise UserError(
                f"imap.{key} is not set: the imap command needs imap.host, imap.user and imap.password_file"
            )
    password, context = _password(settings), _context(settings)
    port = settings.port or (993 if settings.security == "tls" else 143)
    try:
        server = (
            imaplib.IMAP4_SSL(settings.host, port, ssl_context=context, timeout=_TIMEOUT)
            if settings.security == "tls"
            else imaplib.IMAP4(settings.host, port, timeout=_TIMEOUT)
        )
        try:
            if settings.security == "starttls":
                server.starttls(context)
            _log_in(server, settings.user, password)
            yield Account(server, settings)
            server.logout()  # and never CLOSE, which expunges
        finally:
            with contextlib.suppress(OSError):
                server.shutdown()
    except ssl.SSLCertVerificationError as error:
        cure = "check imap.host, or name its authority in imap.ca_file"
        raise UserError(f"the certificate of {settings.host} is not trusted ({error.verify_message}): {cure}") from None
    except OSError as error:
        raise UserError(f"{settings.host}:{port}: {error}; check imap.host, imap.port and imap.security") from None
    except imaplib.IMAP4.error as error:
        raise UserError(f"{settings.host}:{port}: {_text(error.args[0])}") from None


def _password(settings: Imap) -> str:
    assert settings.password_file
    try:
        lines = settings.password_file.read_text("utf-8-sig").split("\n")
    except (OSError, UnicodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "save it as UTF-8"
        raise UserError(f"imap.password_file: cannot read {settings.password_file}: {reason}") from None
    if not lines[0]:
        raise UserError(f"imap.password_file: the first line of {settings.password_file} is empty")
    return lines[0]


def _context(settings: Imap) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=settings.ca_file)
    except OSError as error:
        raise UserError(f"imap.ca_file: cannot read certificates from {settings.ca_file}: {error.strerror}") from None


def _log_in(server: imaplib.IMAP4, user: str, password: str) -> None:
    try:
        if "AUTH=PLAIN" in server.capabilities or not (user + password).isascii():
            server.authenticate("PLAIN", lambda _: f"\0{user}\0{password}".encode())
        else:
            server.login(user, password)
    except imaplib.IMAP4.error as error:
        raise UserError(f"cannot log in as {user}: {_text(error.args[0])}; check imap.password_file") from None


def _quoted(folder: str) -> str:
    """The name as a quoted string in IMAP's modified UTF-7."""

    def shifted(run: re.Match[str]) -> str:
        return "&" + base64.b64encode(run[0].encode("utf-16-be"), b"+,").decode().rstrip("=") + "-"

    return '"' + re.sub(r'(["\\])', r"\\\1", re.sub("[^ -~]+", shifted, folder.replace("&", "&-"))) + '"'


def _ok(reply: tuple[str, list[Any]]) -> list[Any]:
    if reply[0] != "OK":
        raise imaplib.IMAP4.error(reply[1][-1])
    return reply[1]


def _text(value: object) -> str:
    return re.sub("[^ -~]", "?", value.decode("latin-1") if isinstance(value, bytes) else str(value))
