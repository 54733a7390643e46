"""One message on its way in from the mail server."""

from knn_milter.config import Config
from knn_milter.failure import Failure, guarded
from knn_milter.front import headers
from knn_milter.mail.message import Collector, Message
from knn_milter.milter.protocol import NUL
from knn_milter.signals import results_header
from knn_milter.signals.inquiry import Inquiry

MAX_DELETIONS = 500  # each costs Postfix a pass over the whole header
_RESULTS = results_header.NAME.lower()
_NOTABLE = (b"x-spam", b"x-knn-", _RESULTS, b"subject")  # how the names start that `_note` must see


class Arriving:
    def __init__(self, config: Config, has_leading_space: bool) -> None:
        self.has_leading_space = has_leading_space  # as in `protocol.LEADING_SPACE`
        self.inquiry: Inquiry | None = None
        self.was_flagged = False  # it came with a verdict of spam
        self.forged_results: list[int] = []  # which of its Authentication-Results headers bear our name, from 1
        self.old_verdicts: dict[bytes, int] = {}  # the verdict headers that it arrived with, and how many of each
        self.subject: bytes | None = None
        self.exempt = ""  # why it passes untouched
        self.is_outgoing = False  # a client that logged in sent it, so its head is wanted even if it is exempt
        self.failure: Failure | None = None
        self._config, self._shadow = config, config.milter.shadow
        self._collector = Collector(config.subject_tags)
        self._results = 0
        self._in_body = False

    def take_headers(self, payloads: list[bytes]) -> None:
        """Those that came together, which costs far less than one at a time."""
        fields = [payload.removesuffix(NUL).partition(NUL) for payload in payloads]
        space = b"" if self.has_leading_space else b" "
        if self.inquiry:
            for name, _, value in fields:
                self.inquiry.take_field(name, space + value)
        lines = [
            b"%b:%b%b\n" % (name, space, value)
            for name, _, value in fields
            if not name.lower().startswith(_NOTABLE) or self._note(name.lower(), value)
        ]
        self._feed(b"".join(lines))

    def take_body(self, chunk: bytes) -> None:
        if not self._in_body:
            self._in_body = True
            self._feed(b"\n")
        if not self.exempt:
            self._feed(chunk)
        if self.inquiry and not self.failure:
            self.failure = guarded(self.inquiry.take_body, chunk)

    def finish(self) -> Message | Failure:
        return self.failure or guarded(self._collector.finish)

    def _note(self, name: bytes, value: bytes) -> bool:
        """Returns whether the header stays in the message."""
        if self.has_leading_space:
            value = value.removeprefix(b" ")
        if name == b"subject" and self.subject is None:
            self.subject = value
        elif name == _RESULTS:
            return not self._is_forged(value)
        elif headers.is_replaced(name, self._shadow):
            self._count_old_verdict(name)
            self.was_flagged |= headers.says_spam(name, value)
            return False
        return True

    def _is_forged(self, results: bytes) -> bool:
        self._results += 1
        if not results_header.is_forged(results, self._config.authentication.authserv_id, self._config.authserv_ids):
            return False
        if len(self.forged_results) < MAX_DELETIONS:
            self.forged_results.append(self._results)
        return True

    def _count_old_verdict(self, name: bytes) -> None:
        if len(self.old_verdicts) < MAX_DELETIONS or name in headers.NAMES:
            self.old_verdicts[name] = self.old_verdicts.get(name, 0) + 1

    def _feed(self, data: bytes) -> None:
        if not self.failure and (self.is_outgoing or not self.exempt):
            self.failure = guarded(self._collector.feed, data)
