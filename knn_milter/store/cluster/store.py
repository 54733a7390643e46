"""The store of a node in a cluster. It takes reports even while the database is down."""

import logging
from collections.abc import Callable, Iterable, Sequence

from knn_milter.mail.message import Message
from knn_milter.model.example import Claims, Example, last_words
from knn_milter.parallel import bounded_batches
from knn_milter.store import Edit, message_in, outbox, pack
from knn_milter.store.cluster import nodes
from knn_milter.store.cluster.recent import SharedRecent
from knn_milter.store.cluster.replicated import Replicated
from knn_milter.store.cluster.session import Connection, Unavailable
from knn_milter.store.database import Transaction
from knn_milter.store.examples import Revision
from knn_milter.store.outbox import Waiting

log = logging.getLogger(__name__)

_BATCH, _BATCH_BYTES = 2000, 32 << 20  # of waiting reports, in one transaction


class ClusterStore(Replicated):
    _has_warned = False

    def add(
        self, mail: Iterable[tuple[Message, Revision]], owners: Iterable[tuple[str, Iterable[str]]] = ()
    ) -> list[Edit]:
        """If the database cannot take them, they wait here, and the edits are those that they are expected to make."""
        mail, owners, token = list(mail), list(owners), outbox.new_token()
        try:
            self.deliver()
            with self.transaction(write=True), self.session.connected() as database:
                database.execute("INSERT INTO receipts VALUES (%s)", [token])
                return super().add(mail, owners)
        except Unavailable as why:
            edits = self._keep(mail, owners, token)
            if not self._has_warned:
                log.warning("the reports wait on this server, and take effect later: %s", why)
            self._has_warned = True
            return edits

    def _keep(
        self, mail: Sequence[tuple[Message, Revision]], owners: Iterable[tuple[str, Iterable[str]]], token: bytes
    ) -> list[Edit]:
        edits, reports = [], dict[str, Waiting]()
        with self.own_transaction(write=True) as txn, self.gathered(txn):
            for message, revision in mail:
                before = self._claims_on(message.id)
                after = revision(before)
                report = reports.setdefault(message.id, Waiting(message.id, token, (), (), [], pack(message)))
                report.claims += tuple(claim for claim in after if claim not in before)
                if after == before:
                    said = {(claim.user, claim.spam) for claim in last_words(before) if claim.is_report}
                    report.repeats += tuple(
                        claim for claim in revision(()) if claim.is_report and (claim.user, claim.spam) in said
                    )
                outbox.keep(txn, report)
                edits.append(Edit(message.id, before, after))
            for name, some in owners:
                reports[name].owners += some
                outbox.keep(txn, reports[name])
            outbox.remove(txn, [each for each in reports.values() if not (each.claims or each.repeats or each.owners)])
        return edits

    def _claims_on(self, example_id: str) -> Claims:
        return next((example.claims for example in self.examples([example_id])), ())

    def examples(self, ids: Iterable[str]) -> list[Example]:
        """With the reports that wait, since the meaning of a user's next move depends on them."""
        ids = list(ids)
        stored = super().examples(ids)
        with self.transaction() as txn:
            if outbox.is_empty(txn):
                return stored
            by_id = {example.id: example for example in stored}
            known = (by_id.get(name.lower(), Example(name, 0, 0.0, ())) for name in ids)
            expected = (each._replace(claims=outbox.with_waiting(txn, each.id, each.claims)) for each in known)
            return [example for example in expected if example.claims]

    def deliver(self) -> int:
        """Put the waiting reports into the database, each once. Returns how many there were."""
        count = 0
        while self.reports_waiting():
            with self.transaction(write=True) as txn, self.session.connected() as database:
                if not nodes.may_send(database, self.node):
                    raise Unavailable("this node has yet to make an erasure; `knn-milter cluster sync` makes it")
                reports = _next_reports(txn)
                self._learn_reports(_not_received(database, reports), SharedRecent(self.config, self.session).recall)
                outbox.remove(txn, reports)
            count += len(reports)
        return count

    def _learn_reports(
        self, reports: list[Waiting], recall: Callable[[list[Message]], list[tuple[str, tuple[str, ...]]]]
    ) -> None:
        stored = {example.id for example in super().examples(report.id for report in reports)}
        reports = [report for report in reports if report.id in stored or report.added_to(())]
        messages = [message_in(report.copy) for report in reports]
        owners = [(message.id, report.owners) for message, report in zip(messages, reports, strict=True)]
        mail = [(message, report.added_to) for message, report in zip(messages, reports, strict=True)]
        super().add(mail, [*owners, *recall(messages)])

    def reports_waiting(self) -> bool:
        with self.transaction() as txn:
            return not outbox.is_empty(txn)

    def revise_waiting(self, revised: Callable[[Waiting], Waiting | None]) -> None:
        with self.own_transaction(write=True) as txn:
            changed = [(old, new) for old in outbox.waiting(txn) if (new := revised(old)) != old]
            outbox.remove(txn, (old for old, _ in changed))
            for _, new in changed:
                if new:
                    outbox.keep(txn, new)

    def learn_waiting_alone(self, txn: Transaction) -> None:
        """For a store that leaves the cluster in this transaction."""
        with self.gathered(txn):
            while reports := _next_reports(txn):
                self._learn_reports(reports, lambda messages: [])
                outbox.remove(txn, reports)


def _next_reports(txn: Transaction) -> list[Waiting]:
    waiting = bounded_batches(outbox.waiting(txn), lambda report: len(report.copy), _BATCH, _BATCH_BYTES)
    return next(waiting, [])


def _not_received(database: Connection, reports: list[Waiting]) -> list[Waiting]:
    """They get receipts. One has arrived already if an earlier commit was made, though this node never heard so."""
    tokens = list({token for report in reports for token in (report.token, report.receipt)})
    received = {token for (token,) in database.execute("SELECT token FROM receipts WHERE token = ANY(%b)", [tokens])}
    new = [report for report in reports if received.isdisjoint((report.token, report.receipt))]
    database.execute("INSERT INTO receipts SELECT unnest(%b::bytea[])", [[report.receipt for report in new]])
    return new
