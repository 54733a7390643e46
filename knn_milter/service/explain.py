"""One verdict with its evidence."""

import contextlib
from collections.abc import Collection

from msgspec import Struct
from msgspec.structs import replace

from knn_milter.config import Config
from knn_milter.mail.envelope import Envelope
from knn_milter.mail.message import Message
from knn_milter.mail.mime import read_content
from knn_milter.model.decision import followed_report, reworded_report, steps
from knn_milter.model.example import label_of
from knn_milter.service.claims import ShownClaim, shown_claims
from knn_milter.service.scan import Scanner
from knn_milter.service.shares import Share, shares_of
from knn_milter.service.suspects import set_aside
from knn_milter.store import Store
from knn_milter.store.recent import open_recent
from knn_milter.verdict import Verdict

_REPORTS_SHOWN = 10


class Precedent(Struct, frozen=True, omit_defaults=True):
    id: str
    label: str
    similarity: float
    subject: str | None  # None if the example has gone
    claims: list[ShownClaim]
    followed: bool | None = None  # for reports
    vote: float | None = None  # for neighbours by meaning


class Grounds(Struct, frozen=True):
    subject: str
    text: str
    axes: dict[str, float]
    neighbours: list[Precedent]
    by_meaning: list[Precedent]  # none unless they could change the verdict
    reports: list[Precedent]
    claims: list[ShownClaim]  # on this very message
    shares: list[Share]  # they add up to the score
    signals: list[str]
    envelope: dict[str, str] | None  # as it was given, or else as it arrived


def explain(
    config: Config, store: Store, message: Message, envelope: Envelope, scanner: Scanner | None = None
) -> tuple[Verdict, Grounds]:
    scanner, suspects = scanner or Scanner.of_store(config, store), set_aside(config, store)
    if not message.signals.envelope:
        _recall_signals(config, store, message)
    if came := message.signals.envelope:
        envelope = came._replace(recipients=envelope.recipients or came.recipients)
    content, evidence, ruling, recipient, _ = scanner.scan(message, envelope)
    theta = recipient.theta or config.model.theta

    def precedent(example_id: str, spam: bool, similarity: float, is_followed: bool | None = None) -> Precedent:
        stored = store.message(example_id)
        subject = read_content(stored).subject.decode(errors="replace") if stored else None
        claims = _claims_on(store, example_id, suspects)
        return Precedent(example_id, label_of(spam), similarity, subject, claims, is_followed)

    followed = followed_report(evidence, recipient.user)
    matches = evidence.resemblance.matches[:_REPORTS_SHOWN] if evidence.resemblance else []
    one_of_each = {(match.id, match.spam): match for match in [*matches, *filter(None, [followed])]}
    by_meaning = []
    if (meaning := evidence.meaning) and scanner.model.meanings:
        if reworded := reworded_report(evidence, recipient.user):
            by_meaning.append(precedent(reworded.id, reworded.spam, reworded.similarity, is_followed=True))
        for voter in scanner.model.meanings.nearest(meaning):
            by_meaning.append(replace(precedent(voter.id, voter.spam, voter.similarity), vote=voter.vote))
    return ruling.verdict, Grounds(
        subject=content.subject.decode(errors="replace"),
        text=content.text.decode(errors="replace"),
        axes=dict(evidence.axes),
        neighbours=[precedent(*neighbour) for neighbour in scanner.model.neighbours(evidence)],
        by_meaning=by_meaning,
        reports=[precedent(each.id, each.spam, each.similarity, each == followed) for each in one_of_each.values()],
        claims=_claims_on(store, message.id, suspects),
        shares=shares_of(steps(evidence, recipient.user, theta), evidence, ruling.verdict, scanner.extractor.rules),
        signals=sorted(message.signals.found),
        envelope={"ip": came.client_ip, "helo": came.helo, "from": came.sender} if came else None,
    )


def _recall_signals(config: Config, store: Store, message: Message) -> None:
    """Those that it arrived with, so that the milter's verdict is replayed without a network."""
    with contextlib.closing(open_recent(config)) as recent:
        lately = recent.signals([message.id]).get(message.id)
    stored = store.message(message.id)
    message.signals = lately or (stored or message).signals


def _claims_on(store: Store, example_id: str, suspects: Collection[str]) -> list[ShownClaim]:
    return [claim for example in store.examples([example_id]) for claim in shown_claims(example, suspects)]
