"""The words of the protocol. A request is a line, fields, an empty line and a message; a reply looks the same."""

import enum
import re
from collections.abc import Sequence
from typing import NamedTuple

from knn_milter.front.headers import shown
from knn_milter.verdict import REQUIRED

PONG = b"SPAMD/1.5 0 PONG\r\n"
_LINE = re.compile(r"([A-Z_]{1,20}) SPAMC/([0-9]{1,3})\.([0-9]{1,3})")
_LENGTH = re.compile(r"[0-9]{1,15}")
_STATES_LENGTH = (1, 3)  # the first version whose replies all do. Exim speaks 1.2, and would misread the field.

Fields = Sequence[tuple[str, str]]


class Command(enum.Enum):
    CHECK = enum.auto()
    SYMBOLS = enum.auto()
    REPORT = enum.auto()
    REPORT_IFSPAM = enum.auto()
    PROCESS = enum.auto()
    HEADERS = enum.auto()
    TELL = enum.auto()
    PING = enum.auto()
    SKIP = enum.auto()

    @property
    def returns_mail(self) -> bool:
        return self in (Command.PROCESS, Command.HEADERS)


class Status(enum.IntEnum):
    """As in sysexits.h."""

    EX_DATAERR = 65
    EX_NOUSER = 67
    EX_TEMPFAIL = 75
    EX_PROTOCOL = 76
    EX_NOPERM = 77


class Refusal(Exception):
    """Its text is logged and sent, so it holds nothing that the client wrote."""

    def __init__(self, status: Status, why: str) -> None:
        super().__init__(why)
        self.status = status

    @property
    def reply(self) -> bytes:
        """With no empty line after it, which spamc would take for success."""
        return f"SPAMD/1.0 {self.status.value} {self.status.name} {self}\r\n".encode()


class Request(NamedTuple):
    command: Command
    version: tuple[int, int]
    fields: dict[str, str]  # by lower-case name

    @property
    def length(self) -> int | None:
        """Of the message as it is sent. None: it ends when the client stops sending."""
        text = self.fields.get("content-length")
        if text is not None and not _LENGTH.fullmatch(text):
            raise Refusal(Status.EX_PROTOCOL, "Content-length is no number")
        return None if text is None else int(text)

    @property
    def is_compressed(self) -> bool:
        method = self.fields.get("compress", "").lower()
        if method not in ("", "zlib"):
            raise Refusal(Status.EX_PROTOCOL, "the only compression is zlib")
        return bool(method)


def parse_line(line: bytes) -> Request:
    """The first. The request has no fields yet."""
    found = _LINE.fullmatch(line.decode("latin-1").strip())
    if not found or found[1] not in Command.__members__:
        raise Refusal(Status.EX_PROTOCOL, "this is no spamd command")
    return Request(Command[found[1]], (int(found[2]), int(found[3])), {})


def parse_field(line: bytes) -> tuple[str, str]:
    name, colon, value = line.decode(errors="replace").partition(":")
    if not colon:
        raise Refusal(Status.EX_PROTOCOL, "a line before the message is no field")
    return name.strip().lower(), value.strip()


def spam_field(is_spam: bool, score: float) -> tuple[str, str]:
    return "Spam", f"{is_spam} ; {shown(score)} / {REQUIRED}"


def success(request: Request, fields: Fields, length: int | None = None) -> bytes:
    """All but the body, if there is one of that length."""
    if length is not None and (request.version >= _STATES_LENGTH or request.command.returns_mail):
        fields = [("Content-length", str(length)), *fields]
    lines = ["SPAMD/1.1 0 EX_OK", *(f"{name}: {value}" for name, value in fields), "", ""]
    return "\r\n".join(lines).encode()
