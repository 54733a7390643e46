"""The MTA's side of milter protocol 6, for tests and load.

Like Postfix it leaves out the events that a filter declines, waits for no reply where the filter asked for that,
and obeys SKIP. Without `pause` it batches its writes.
"""

import re
import socket
import struct
import time
from typing import NamedTuple

# event: (flag: the filter declines it, flag: the filter sends no reply)
FLAGS = {
    b"C": (0x01, 0x1000),
    b"H": (0x02, 0x2000),
    b"M": (0x04, 0x4000),
    b"R": (0x08, 0x8000),
    b"T": (0x200, 0x10000),
    b"L": (0x20, 0x80),
    b"N": (0x40, 0x40000),
    b"B": (0x10, 0x80000),
    b"E": (0, 0),
}
ACTIONS = {b"a": "accept", b"c": "continue", b"d": "discard", b"r": "reject", b"t": "tempfail", b"s": "skip"}
LEADING_SPACE, ALL_ACTIONS, ALL_STEPS, CHUNK = 0x100000, 0x1FF, 0x1FFFFF, 65535
FIELD = re.compile(rb"([!-9;-~]+)[ \t]*:(.*(?:\n[ \t].*)*)\n")

Text = str | bytes
Headers = list[tuple[bytes, bytes]]


class Reply(NamedTuple):
    action: str  # accept, continue, discard, reject or tempfail
    text: bytes  # the SMTP reply, if the filter set one
    edits: list[tuple[bytes, bytes]]  # (command, payload), as sent

    @property
    def added(self) -> dict[str, str]:
        """The headers that the filter appended or inserted."""
        fields = (data[4 * (code == b"i") :].split(b"\0") for code, data in self.edits if code in b"hi")
        return {name.decode(): value.decode().strip() for name, value, _ in fields}

    @property
    def changed(self) -> list[tuple[bytes, int, bytes]]:
        """(name, instance from 1, new value). An empty value deletes the header."""
        changes = ((data[4:].split(b"\0"), int.from_bytes(data[:4])) for code, data in self.edits if code == b"m")
        return [(name, instance, value) for (name, value, _), instance in changes]


def split(raw: bytes) -> tuple[Headers, bytes]:
    """Headers folded with LF and a body in CRLF, as Postfix passes them."""
    raw, headers, at = raw.replace(b"\r\n", b"\n"), [], 0
    if raw.startswith(b"From "):
        at = raw.find(b"\n") + 1
    while field := FIELD.match(raw, at):
        headers.append((field[1], field[2].replace(b"\0", b"")[:60000]))
        at = field.end()
    return headers, raw[at:].removeprefix(b"\n").replace(b"\n", b"\r\n")


def strings(*items: Text) -> bytes:
    return b"".join((item.encode() if isinstance(item, str) else item) + b"\0" for item in items)


class Client:
    """One SMTP session, played to the milter at `unix:/path` or `inet:host:port`.

    `pause` is the seconds to wait after each event; `client` is the address that the session claims to come from.
    """

    def __init__(self, milter: str, client="192.0.2.1", helo: Text = "mail.example.org", pause=0.0, timeout=60.0):
        kind, _, place = milter.partition(":")
        host, _, port = place.rpartition(":")
        self.socket = socket.socket(socket.AF_UNIX if kind == "unix" else socket.AF_INET)
        self.socket.settimeout(timeout)
        self.socket.connect(place if kind == "unix" else (host, int(port)))
        self.reader, self.pause = self.socket.makefile("rb"), pause
        self.unsent: list[bytes] = []
        self.put(b"O", struct.pack("!III", 6, ALL_ACTIONS, ALL_STEPS))
        self.steps = struct.unpack("!III", self.get()[1][:12])[2]
        peer = strings(helo) + (b"6" if ":" in client else b"4") + struct.pack("!H", 40000) + strings(client)
        # A filter that answers here has decided the whole session.
        self.decided = self.event(b"C", peer, {"j": "mx.example.com"}) or self.event(b"H", strings(helo))

    def __enter__(self):
        return self

    def __exit__(self, error, *_):
        with self.socket, self.reader:
            if not error:
                self.put(b"Q")
                self.flush()

    def send(self, raw: bytes, **envelope) -> Reply:
        """Play one message. The keywords are those of `begin`."""
        return self.play(*split(raw), **envelope)

    def play(self, headers: Headers, body: bytes, **envelope) -> Reply:
        return self.begin(headers, body, **envelope) or self.event(b"E", macros=self.queue_id)

    def begin(
        self,
        headers: Headers,
        body: bytes,
        sender: Text = "sender@example.org",
        recipients: tuple[Text, ...] = ("user@example.com",),
        macros: dict[str, Text] | None = None,
        queue_id: Text = "4F00000001",
    ) -> Reply | None:
        """All but the end of a message. `macros`, such as `{auth_authen}`, go with MAIL FROM."""
        if self.decided:
            return self.decided
        self.queue_id = {"i": queue_id}
        space = b"" if self.steps & LEADING_SPACE else b" "
        events = [
            (b"M", _bracketed(sender), macros),
            *((b"R", _bracketed(recipient), None) for recipient in recipients),
            (b"T", b"", self.queue_id),
            *((b"L", strings(name, value.removeprefix(space)), None) for name, value in headers),
            (b"N", b"", self.queue_id),
        ]
        for event in events:
            if (reply := self.event(*event)) and reply.action != "skip":
                return reply
        for at in range(0, len(body), CHUNK):
            if reply := self.event(b"B", body[at : at + CHUNK]):
                return None if reply.action == "skip" else reply
        return None

    def abort(self) -> None:
        """What RSET causes."""
        self.put(b"A")
        self.flush()

    def event(self, command: bytes, data: bytes = b"", macros: dict[str, Text] | None = None) -> Reply | None:
        """The filter's answer, or None if it wants the next event."""
        declined, no_reply = FLAGS[command]
        if macros:
            self.put(b"D", command + strings(*(item for pair in macros.items() for item in pair)))
        if self.steps & declined:
            return None
        self.put(command, data)
        if self.pause or len(data) == CHUNK:
            self.flush()
            time.sleep(self.pause)
        if self.steps & no_reply:
            return None
        edits = []
        while True:
            code, payload = self.get()
            if code == b"y":
                return Reply("reject" if payload.startswith(b"5") else "tempfail", payload.rstrip(b"\0"), edits)
            if code in ACTIONS:
                return None if code == b"c" and command != b"E" else Reply(ACTIONS[code], b"", edits)
            if code != b"p":  # a progress ping
                edits.append((code, payload))

    def put(self, command: bytes, data: bytes = b"") -> None:
        self.unsent.append(struct.pack("!I", len(data) + 1) + command + data)

    def flush(self) -> None:
        self.socket.sendall(b"".join(self.unsent))
        self.unsent.clear()

    def get(self) -> tuple[bytes, bytes]:
        if self.unsent:
            self.flush()
        size = self.reader.read(4)
        if len(size) < 4:
            raise ConnectionError("the milter closed the connection")
        packet = self.reader.read(int.from_bytes(size))
        return packet[:1], packet[1:]


def _bracketed(address: Text) -> bytes:
    return b"<" + strings(address)[:-1] + b">\0"
