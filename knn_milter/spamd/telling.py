"""TELL: one user's report, or its withdrawal. It is never the administrator's word."""

import asyncio
import logging
import pwd
import socket
import struct

from knn_milter.config import Config
from knn_milter.config.spamd import parse_teller
from knn_milter.errors import UserError
from knn_milter.front import apart
from knn_milter.mail.addresses import user_name
from knn_milter.mail.message import Message
from knn_milter.mail.networks import Networks
from knn_milter.spamd.intake import full_name
from knn_milter.spamd.protocol import Fields, Refusal, Request, Status
from knn_milter.spamd.storing import store_report

log = logging.getLogger(__name__)

_CREDENTIALS = struct.Struct("iII")  # process, user, group
_LONGEST_USER = 320


class Teller:
    def __init__(self, config: Config) -> None:
        self._config = config
        tellers = [parse_teller(text) for text in config.spamd.tell_from]
        self._accounts = {each for each in tellers if isinstance(each, str)}
        self._networks = Networks(each for each in tellers if not isinstance(each, str))
        self._turn = asyncio.Lock()
        self._places = max(config.spamd.max_connections // 2, 1)  # reports that wait must leave room for mail

    def admit(self, peer: socket.socket, request: Request) -> tuple[str, bool | None]:
        """The user, and whether they call it spam. None: they take their word back."""
        if not self._may_tell(peer):
            raise Refusal(Status.EX_NOPERM, "spamd.tell_from does not let this client teach")
        user = user_name(request.fields.get("user", ""))
        if not (user and user.isprintable() and len(user) <= _LONGEST_USER):
            raise Refusal(Status.EX_NOUSER, "TELL needs a User, whose report it is")
        sets, removes = ("local" in request.fields.get(name, "").lower() for name in ("set", "remove"))
        label = request.fields.get("message-class", "").lower()
        if sets == removes or (sets and label not in ("spam", "ham")):
            raise Refusal(Status.EX_PROTOCOL, "TELL needs `Set: local` with a Message-class, or `Remove: local`")
        return full_name(user, self._config).lower(), label == "spam" if sets else None

    async def tell(self, message: Message, user: str, spam: bool | None) -> Fields:
        """It returns once the report is stored. A worker only reads the store, so another process does that."""
        if not self._places:
            raise Refusal(Status.EX_TEMPFAIL, "too many reports are waiting")
        self._places -= 1
        try:
            async with self._turn:
                has_changed = await asyncio.to_thread(apart.run, store_report, self._config, message.raw, user, spam)
        except (UserError, OSError) as error:
            log.error("spamd: a report was not stored: %s", error)
            raise Refusal(Status.EX_TEMPFAIL, "the report was not stored; the log says why") from None
        finally:
            self._places += 1
        said = "forget" if spam is None else "spam" if spam else "ham"
        log.info("spamd: told=%s changed=%s id=%s user=%s", said, "yes" if has_changed else "no", message.id, user)
        return [("DidRemove" if spam is None else "DidSet", "local")] if has_changed else []

    def _may_tell(self, peer: socket.socket) -> bool:
        if peer.family != socket.AF_UNIX:
            return peer.getpeername()[0] in self._networks
        _, account, _ = _CREDENTIALS.unpack(peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size))
        try:
            return pwd.getpwuid(account).pw_name in self._accounts
        except KeyError:
            return False
