"""Finding a past verdict, with its evidence as it was then."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from knn_milter.extract.rules import Rule
from knn_milter.mail.mime import read_content
from knn_milter.model.example import label_of
from knn_milter.model.model import neighbours_in
from knn_milter.service.claims import ShownClaim, shown_claims
from knn_milter.service.explain import Grounds, Precedent
from knn_milter.service.lookup import message_of, subject_of
from knn_milter.service.recording import then_of
from knn_milter.service.shares import shares_of
from knn_milter.store import Store
from knn_milter.store.history import Kept


def recall(store: Store, kept: Kept, rules: Sequence[Rule], suspects: Collection[str]) -> Grounds:
    """The claims, and the rules' descriptions, are today's."""

    def claims_on(example_id: str) -> list[ShownClaim]:
        return [claim for example in store.examples([example_id]) for claim in shown_claims(example, suspects)]

    def precedent(example_id: str, spam: bool, similarity: float, is_followed: bool | None = None) -> Precedent:
        stored = store.message(example_id)
        subject = subject_of(stored) if stored else None
        return Precedent(example_id, label_of(spam), similarity, subject, claims_on(example_id), is_followed)

    entry, then, message = kept.entry, then_of(kept), message_of(store, kept)
    known = {rule.name for rule in rules}
    rules = [*rules, *(Rule(name, "The rule has been removed.") for name in entry.verdict.rules if name not in known)]
    came = entry.envelope
    by_meaning = [precedent(*then.reworded)] if then and then.reworded else []
    for voter in then.voters if then else []:
        by_meaning.append(replace(precedent(voter.id, voter.spam, voter.similarity), vote=voter.vote))
    return Grounds(
        subject=entry.subject,
        text=read_content(message).text.decode(errors="replace") if message else "",
        axes=dict(then.evidence.axes) if then else {},
        neighbours=[precedent(*neighbour) for neighbour in neighbours_in(then.nearest)] if then else [],
        by_meaning=by_meaning,
        reports=[precedent(*report) for report in then.reports] if then else [],
        claims=claims_on(entry.id),
        shares=shares_of(then.steps, then.evidence, entry.verdict, rules) if then else [],
        signals=sorted(entry.signals),
        envelope={"ip": came.client_ip, "helo": came.helo, "from": came.sender},
    )
