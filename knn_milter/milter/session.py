"""One SMTP session as the milter sees it: bytes in, replies and whole messages out. It does no input or output."""

import dataclasses
import json
import re
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from knn_milter.mail.envelope import Envelope
from knn_milter.milter import protocol
from knn_milter.milter.arriving import Arriving
from knn_milter.signals.inquiry import Inquiry

_QUEUE_ID = re.compile(rb"[\w.-]{1,64}")
_NO_QUEUE_ID = "NOQUEUE"
_LONGEST_NAME = 1000  # characters kept of an address or a HELO


@dataclasses.dataclass(slots=True)
class State:
    """All that is known outside a message's content. It passes between releases, so only ever add to it."""

    actions: int = 0
    flags: int = 0
    client_ip: str = ""
    helo: str = ""
    logged_in: bool = False
    queue_id: str = _NO_QUEUE_ID
    sender: str = ""
    recipients: list[str] = dataclasses.field(default_factory=list)

    @property
    def envelope(self) -> Envelope:
        return Envelope(self.client_ip, self.helo, self.sender, tuple(self.recipients))


class Received(NamedTuple):
    """A message whose end has come, and for whose answer the mail server waits."""

    mail: Arriving
    envelope: Envelope
    queue_id: str
    actions: int  # those that the mail server permits


class Session:
    """`begin` makes room for a message's content. `saved` is what `save` gave, in this process or another.

    `inquire` starts a message's look-ups. They are not saved: the next process starts them again.
    """

    def __init__(
        self,
        begin: Callable[[State], Arriving],
        max_recipients: int,
        saved: bytes = b"",
        inquire: Callable[[State], Inquiry | None] = lambda _: None,
    ) -> None:
        self._inquire = inquire
        self._early: Inquiry | None = None  # from MAIL until the content begins
        self.received: Received | None = None  # nothing more is read until the caller has answered it and cleared this
        self.is_over = False
        self._begin, self._max_recipients = begin, max_recipients
        self._state = State()
        self._mail: Arriving | None = None
        self._unread = b""
        self._packets: deque[protocol.Packet] = deque()
        if saved:
            values = json.loads(saved)
            self._unread = bytes.fromhex(values["unread"])
            known = values.keys() & {field.name for field in dataclasses.fields(State)}
            self._state = State(**{name: values[name] for name in known})

    def save(self) -> bytes | None:
        """None in the middle of a message's content, which mail servers send all at once."""
        if self._mail or self.received or self._packets:
            return None
        return json.dumps(dataclasses.asdict(self._state) | {"unread": self._unread.hex()}).encode()

    def advance(self, data: bytes) -> bytes:
        """Take more bytes, and go on to their end or to that of a message. Returns the replies so far."""
        packets, replies = self._packets, []
        if data:
            data = self._unread + data
            whole, taken = protocol.take_packets(data)
            packets += whole
            self._unread = data[taken:]
        while packets and not (self.received or self.is_over):
            letter, payload = packets.popleft()
            run = [payload]
            if letter == protocol.HEADER:
                while packets and packets[0][0] == letter:
                    run.append(packets.popleft()[1])
                self._arriving().take_headers(run)
            elif letter == protocol.NEGOTIATE:
                replies.append(self._negotiate(payload))
            else:
                self._take(letter, payload)
            if protocol.NO_REPLY.get(letter, 0) & ~self._state.flags:
                replies.append(protocol.CONTINUE * len(run))
        return b"".join(replies)

    def _negotiate(self, offer: bytes) -> bytes:
        options, reply = protocol.agree(offer)
        self._drop_message()
        self._state = State(options.actions, options.flags)
        return reply

    def _take(self, letter: int, payload: bytes) -> None:
        state = self._state
        match letter:
            case protocol.MACROS:
                self._take_macros(payload)
            case protocol.BODY:
                self._arriving().take_body(payload)
            case protocol.CONNECT:
                state.client_ip = protocol.client_address(payload)[:_LONGEST_NAME]
            case protocol.HELO:
                state.helo = protocol.first_string(payload)[:_LONGEST_NAME]
            case protocol.MAIL:
                self._drop_message()
                state.sender, state.recipients = protocol.mailbox(payload)[:_LONGEST_NAME], []
                self._early = self._inquire(state)
            case protocol.RECIPIENT:
                if len(state.recipients) <= self._max_recipients:  # one more shows that there were too many
                    state.recipients.append(protocol.mailbox(payload)[:_LONGEST_NAME])
            case protocol.END_OF_MESSAGE:
                self._end_message(payload)
            case protocol.ABORT:
                self._forget_message()
            case protocol.NEXT_CLIENT:
                self._drop_message()
                self._state = State(state.actions, state.flags)
            case protocol.QUIT:
                self.is_over = True
            case protocol.DATA | protocol.END_OF_HEADERS | protocol.UNKNOWN_COMMAND:
                pass
            case _:
                raise protocol.ProtocolError(f"there is no event number {letter}")

    def _take_macros(self, payload: bytes) -> None:
        macros = protocol.macros(payload)
        if payload[0] == protocol.MAIL:
            self._state.logged_in = bool(macros.get(b"auth_authen"))
        if queue_id := macros.get(b"i"):
            self._state.queue_id = queue_id.decode() if _QUEUE_ID.fullmatch(queue_id) else _NO_QUEUE_ID

    def _arriving(self) -> Arriving:
        if self._mail is None:
            self._mail = self._begin(self._state)
            self._mail.inquiry, self._early = self._early or self._inquire(self._state), None
        return self._mail

    def _end_message(self, last_chunk: bytes) -> None:
        mail, state = self._arriving(), self._state
        if last_chunk:
            mail.take_body(last_chunk)
        self.received = Received(mail, state.envelope, state.queue_id, state.actions)
        self._forget_message()

    def _forget_message(self) -> None:
        old = self._state
        self._drop_message()
        self._state = State(old.actions, old.flags, old.client_ip, old.helo)

    def _drop_message(self) -> None:
        if self._early:
            self._early.cancel()
        self._mail = self._early = None
