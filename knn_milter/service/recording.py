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
from knn_milter.model.decision import Step, followed_report, steps
from knn_milter.model.evidence import Evidence
from knn_milter.model.following import Match
from knn_milter.model.model import Nearest
from knn_milter.policy import Action
from knn_milter.service.scan import Scan
from knn_milter.store.history import Entry, Kept

_NEIGHBOURS, _REPORTS = 5, 10
_HEADER_BYTES, _SHOWN_CHARACTERS = 2000, 300
_ACTIONS = {action: action.name.lower() for action in Action}


class Then(Struct, array_like=True, gc=False):
    """A verdict's evidence as it was. It is stored as a list, so add fields only at the end, with defaults."""

    evidence: Evidence  # less its resemblance and its arrays
    steps: list[Step]
    nearest: Nearest
    reports: list[Match]
    followed: Match | None


def _no_array(*_: Any) -> None:
    return None


def _no_rows(*_: Any) -> Any:
    return np.zeros(0, np.int64)


_encode = msgspec.msgpack.Encoder(enc_hook=_no_array).encode


def kept_of(config: Config, time: float, queue_id: str, message: Message, envelope: Envelope, scan: Scan) -> Kept:
    author, subject = message.values((b"from", b"subject"))
    author, evidence, recipient, verdict = author[:_HEADER_BYTES], scan.evidence, scan.recipient, scan.ruling.verdict
    entry = Entry(
        time, message.id, queue_id, envelope, _text(author), address(author).decode(errors="replace"), _text(subject),
        verdict, _ACTIONS[scan.ruling.action], message.signals.found, message.signals.verified,
    )  # fmt: skip
    reports, followed = [], None
    taken = list(steps(evidence, recipient.user, recipient.theta or config.model.theta))
    if evidence.resemblance:
        reports, followed = evidence.resemblance.matches[:_REPORTS], followed_report(evidence, recipient.user)
        evidence = evidence._replace(resemblance=None)
    nearest = scan.model.nearest(evidence, _NEIGHBOURS)
    then = Then(evidence, taken, nearest, reports, followed)
    copies = config.history.copies
    has_copy = copies == "all" or (copies == "flagged" and verdict.verdict != "ham")
    return Kept(entry, _encode(then), message.raw if has_copy else None)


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
