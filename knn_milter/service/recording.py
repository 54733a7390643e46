"""From a scan to what the history keeps of it. This runs for every message, so the shares are left to the reader."""

from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from knn_milter.config import Config
from knn_milter.mail.addresses import address
from knn_milter.mail.decoding import decoded
from knn_milter.mail.envelope import Envelope
from knn_milter.mail.message import Message
from knn_milter.model.decision import Step, followed_report, reworded_report, steps
from knn_milter.model.evidence import Evidence
from knn_milter.model.meaning import Voter
from knn_milter.model.model import Nearest
from knn_milter.policy import Action
from knn_milter.service.scan import Scan
from knn_milter.store.history import Entry, Kept

_NEIGHBOURS, _REPORTS = 5, 10
_HEADER_BYTES, _SHOWN_CHARACTERS = 2000, 300
_ACTIONS = {action: action.name.lower() for action in Action}


Reported = tuple[str, bool, float, bool]  # id, spam, similarity and whether it was followed. Never its user.


class Then(Struct, array_like=True, gc=False):
    """A verdict's evidence as it was. It is stored as a list, so add fields only at the end, with defaults."""

    evidence: Evidence  # less its arrays and its lists of reports
    steps: list[Step]
    nearest: Nearest
    reports: list[Reported]
    voters: list[Voter]  # the nearest by meaning
    reworded: Reported | None


def _plain(value: object) -> object:
    """A NumPy number as Python's. Arrays are left out."""
    return value.item() if isinstance(value, np.generic) else None


def _no_rows(*_: Any) -> Any:
    return np.zeros(0, np.int64)


_encode = msgspec.msgpack.Encoder(enc_hook=_plain).encode


def kept_of(config: Config, time: float, queue_id: str, message: Message, envelope: Envelope, scan: Scan) -> Kept:
    author, subject = message.values((b"from", b"subject"))
    author, verdict = author[:_HEADER_BYTES], scan.ruling.verdict
    entry = Entry(
        time, message.id, queue_id, envelope, _text(author), address(author).decode(errors="replace"), _text(subject),
        verdict, _ACTIONS[scan.ruling.action], message.signals.found, message.signals.verified,
    )  # fmt: skip
    then = _then(scan, scan.recipient.theta or config.model.theta)
    copies = config.history.copies
    has_copy = copies == "all" or (copies == "flagged" and verdict.verdict != "ham")
    return Kept(entry, _encode(then), message.raw if has_copy else None)


def _then(scan: Scan, theta: float | None) -> Then:
    evidence, user, model = scan.evidence, scan.recipient.user, scan.model
    then = Then(evidence, list(steps(evidence, user, theta)), model.nearest(evidence, _NEIGHBOURS), [], [], None)
    if evidence.resemblance:
        followed = followed_report(evidence, user)
        matches = [*evidence.resemblance.matches[:_REPORTS], *filter(None, [followed])]
        one_of_each = {(match.id, match.spam): match for match in matches}.values()
        then.reports = [(each.id, each.spam, each.similarity, each == followed) for each in one_of_each]
        then.evidence = evidence._replace(resemblance=None)
    if evidence.meaning and model.meanings:
        then.voters = model.meanings.nearest(evidence.meaning)
        if reworded := reworded_report(evidence, user):
            then.reworded = reworded.id, reworded.spam, reworded.similarity, True
        then.evidence = then.evidence._replace(meaning=evidence.meaning._replace(rewordings=()))
    return then


def then_of(kept: Kept) -> Then | None:
    """None if another release wrote it in a form that this one cannot read."""
    try:
        return msgspec.msgpack.decode(kept.evidence, type=Then, dec_hook=_no_rows)
    except msgspec.DecodeError:
        return None


def _text(value: bytes) -> str:
    if b"=?" in value or not value.isascii():
        value = decoded(value[:_HEADER_BYTES])
    return value.decode(errors="replace")[:_SHOWN_CHARACTERS]
