"""The conversation with the mail server. These run on libmilter's threads, so they only collect and answer."""

import re
import time
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from knn_milter.config import Config
from knn_milter.config.entries import parse_network
from knn_milter.extract.message import Collector
from knn_milter.milter import headers, libmilter, log
from knn_milter.milter.arriving import MAX_DELETIONS, Arriving
from knn_milter.milter.libmilter import CONTINUE, NOREPLY, REJECT, Context
from knn_milter.milter.scanner import Failure, Scanner
from knn_milter.policy import Action, Policy, Ruling
from knn_milter.policy.networks import Networks

if TYPE_CHECKING:
    from knn_milter.classify import Classifier

_FIELD_COST = 150  # bytes that Python needs to hold a header, besides its text
_QUEUE_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)


class Finished(NamedTuple):
    """What the metrics count of one message."""

    outcome: Ruling | Failure | None  # None: passed untouched
    seconds: float


class _Session:
    """One connection, which is one SMTP session."""

    __slots__ = ("client_ip", "mail", "overload")

    def __init__(self, overload: bool) -> None:
        self.client_ip, self.overload = "", overload
        self.mail: Arriving | None = None


class Callbacks:
    def __init__(self, config: Config, policy: Policy, classifier: Callable[[], "Classifier"], tcp: bool) -> None:
        self.scanner = Scanner(config.milter.deadline)
        self.finished: deque[Finished] = deque()
        self._settings, self._tags = config.milter, config.subject_tags
        self._policy, self._classifier, self._tcp = policy, classifier, tcp
        self._skipped = Networks(map(parse_network, config.milter.skip_networks))
        self._wants_client = bool(self._skipped) or policy.uses_client

    def negotiate(self, context: Context, options: list[int]) -> int:
        # Not in `connect`, which pymilter skips if the host's name is not UTF-8.
        context.setpriv(_Session(libmilter.connections() > self._settings.max_connections))
        return libmilter.negotiate(context, options, self._wants_client, self._tcp)

    def connect(self, context: Context, _host: str, _family: int, address: Any) -> int:
        context.getpriv().client_ip = address[0] if isinstance(address, tuple) else ""
        return NOREPLY

    def envfrom(self, context: Context, sender: bytes, *_: bytes) -> int:
        session = context.getpriv()
        session.mail = mail = Arriving(Collector(self._tags), sender, self._settings.shadow)
        if self._settings.skip_authenticated and _macro(context, "{auth_authen}"):
            mail.exempt = "authenticated"
        elif session.client_ip and session.client_ip in self._skipped:
            mail.exempt = "network"
        elif session.overload:
            mail.failure = Failure("overload")
        return NOREPLY

    def envrcpt(self, context: Context, recipient: bytes, *_: bytes) -> int:
        recipients = context.getpriv().mail.recipients
        if len(recipients) <= self._settings.max_recipients:
            recipients.append(recipient)
        return NOREPLY

    def header(self, context: Context, name: str, value: bytes) -> int:
        mail = context.getpriv().mail
        mail.waiting.append((name, value))
        mail.room -= len(value) + len(name) + _FIELD_COST
        if mail.room < 0:
            mail.take_headers()
        return NOREPLY

    def body(self, context: Context, chunk: bytes) -> int:
        context.getpriv().mail.take_body(chunk)
        return NOREPLY

    def abort(self, context: Context) -> int:
        context.getpriv().mail = None
        return CONTINUE

    def eom(self, context: Context) -> int:
        started = time.monotonic()
        session = context.getpriv()
        mail, session.mail = session.mail, None
        queue_id = _macro(context, "i")
        queue_id = queue_id if _QUEUE_ID.fullmatch(queue_id) else "NOQUEUE"
        mail.take_headers()
        if mail.exempt:
            log.line(f"{queue_id}: verdict=skipped reason={mail.exempt}")
            self.finished.append(Finished(None, 0.0))
            return CONTINUE
        outcome = mail.failure or self.scanner.run(lambda: self._judge(mail, session.client_ip))
        seconds = time.monotonic() - started
        log.line(f"{queue_id}: {_summary(outcome, mail.id)} ms={seconds * 1000:.1f}")
        self.finished.append(Finished(outcome, seconds))
        try:
            return self._answer(context, mail, outcome)
        except libmilter.Disconnected:
            log.warning(f"{queue_id}: the mail server did not take the answer")
            return CONTINUE

    def _judge(self, mail: Arriving, client_ip: str) -> Ruling:
        """Runs on the scanner's thread."""
        classifier = self._classifier()
        evidence = classifier.weigh(mail.collector.finish())
        mail.id = evidence.message.id
        recipients = [_mailbox(recipient) for recipient in mail.recipients]
        ruling = self._policy.judge(classifier, evidence, client_ip, _mailbox(mail.sender), recipients)
        # A recipient beyond the limit may be the most lenient one.
        if self._settings.shadow or len(recipients) > self._settings.max_recipients:
            return Ruling(ruling.verdict)
        return ruling

    def _answer(self, context: Context, mail: Arriving, outcome: Ruling | Failure) -> int:
        if isinstance(outcome, Failure):
            _replace_headers(context, mail.stale, headers.for_failure(outcome.reason, self._settings.shadow))
            return CONTINUE
        if outcome.action is Action.REJECT:
            context.setreply("550", "5.7.1", "Message refused as spam")
            return REJECT
        _replace_headers(context, mail.stale, headers.for_verdict(outcome.verdict, self._settings.shadow))
        if outcome.subject_tag:
            _tag_subject(context, mail.subject, outcome.subject_tag)
        if outcome.action is Action.HOLD:
            context.quarantine(f"knn-milter: spam, score {headers.shown(outcome.verdict.score)}")
        return CONTINUE


def _macro(context: Context, name: str) -> str:
    try:
        return context.getsymval(name) or ""
    except UnicodeDecodeError:
        return "?"


def _mailbox(argument: bytes) -> str:
    """The address in MAIL FROM or RCPT TO, less its brackets and any source route."""
    mailbox = argument.strip(b"<> ").decode(errors="replace")
    return mailbox.partition(":")[2] if mailbox.startswith("@") else mailbox


def _summary(outcome: Ruling | Failure, message_id: str) -> str:
    if isinstance(outcome, Failure):
        return f"verdict=unscanned reason={outcome.reason}" + (f" ({outcome.detail})" if outcome.detail else "")
    verdict = outcome.verdict
    return (
        f"verdict={verdict.verdict} score={headers.shown(verdict.score)} reason={verdict.reason} "
        f"action={outcome.action.name.lower()} id={message_id}"
    )


def _replace_headers(context: Context, stale: dict[str, int], fresh: headers.Headers) -> None:
    place = -1
    if stale:
        budget = MAX_DELETIONS
        for name in sorted(stale, key=lambda name: (name not in headers.NAMES, stale[name])):
            # From the last, since Postfix renumbers the rest after a deletion and Sendmail does not.
            for instance in range(min(stale[name], budget), 0, -1):
                context.chgheader(name, instance, None)
                budget -= 1
        place = -1 if budget else 0  # if some remain, ours go above them
    for name, value in fresh:
        context.addheader(name, value, place)


def _tag_subject(context: Context, subject: bytes | None, tag: str) -> None:
    if subject is None:
        context.addheader("Subject", tag)
    elif not subject.lstrip().startswith(tag.encode()):
        libmilter.change_header(context, "Subject", b"%b %b" % (tag.encode(), subject))
