"""What a node must make up for when it reaches the database: the others' changes, erasures, and its waiting reports."""

import contextlib
import logging
from collections.abc import Iterator

from msgspec.structs import replace

from knn_milter.config import Config
from knn_milter.errors import UserError
from knn_milter.store import message_in
from knn_milter.store.cluster import nodes
from knn_milter.store.cluster.session import Unavailable
from knn_milter.store.cluster.store import ClusterStore
from knn_milter.store.history import own_history
from knn_milter.store.outbox import Waiting
from knn_milter.store.recent import RecentMail

log = logging.getLogger(__name__)


@contextlib.contextmanager
def opened(config: Config) -> Iterator[ClusterStore]:
    """Even while the database is down, since it can keep reports."""
    with ClusterStore(config) as store:
        with contextlib.suppress(Unavailable):
            do_chores(config, store)
        yield store


def refresh(config: Config) -> None:
    """For a reader, which goes on with what there is."""
    try:
        with ClusterStore(config) as store:
            store.catch_up()
            store.update_lists()
    except UserError as why:
        log.warning("this server's copy may be out of date: %s", why)


def do_all(config: Config) -> None:
    with ClusterStore(config) as store:
        do_chores(config, store)


def do_chores(config: Config, store: ClusterStore) -> int:
    """Returns how many reports were delivered."""
    store.catch_up()
    store.update_lists()
    if _erasures_owed(store):
        with store.doing_chores():
            _make_erasures(config, store)
    if delivered := store.deliver():
        from knn_milter.service.learn import settle

        settle(config, store)
    show_life(config, store)
    return delivered


def show_life(config: Config, store: ClusterStore) -> None:
    if position := store.position():
        with store.session.connected() as database:
            nodes.show_life(database, config, position.version, store.count_waiting())


def _erasures_owed(store: ClusterStore) -> list[nodes.Erasure]:
    with store.session.connected() as database:
        return nodes.erasures_owed(database, store.node)


def _make_erasures(config: Config, store: ClusterStore) -> None:
    """The examples, the models and the database are the business of the node on which `erase` ran."""
    while erasures := _erasures_owed(store):
        for names in {frozenset(erasure.names) for erasure in erasures}:
            _erase_own(config, store, names)
        if any(erasure.is_finished for erasure in erasures):
            store.catch_up()
            store.update_lists()
            store.wipe_cache()
        with store.session.connected() as database:
            nodes.settle_erasures(database, erasures)


def _erase_own(config: Config, store: ClusterStore, names: frozenset[str]) -> None:
    from knn_milter.dovecot import erasing
    from knn_milter.mail.person import Person
    from knn_milter.service.erase import is_theirs

    person = Person(names)

    def without_them(report: Waiting) -> Waiting | None:
        holders = [*report.owners, *(claim.user for claim in report.claims + report.repeats if claim.user)]
        if (holders and all(map(person.is_called, holders))) or person.is_named_by(message_in(report.copy)):
            return None
        return replace(
            report,
            claims=tuple(claim for claim in report.claims if not person.is_called(claim.user)),
            repeats=tuple(claim for claim in report.repeats if not person.is_called(claim.user)),
            owners=[owner for owner in report.owners if not person.is_called(owner)],
        )

    erasing.erase(config, person, dry_run=False)  # first, since a report goes from Dovecot's queue to the outbox
    store.revise_waiting(without_them)
    with contextlib.closing(own_history(config)) as history:
        history.erase(lambda kept: is_theirs(person, kept), dry_run=False)
    with contextlib.closing(RecentMail(config.state_dir, config.recent)) as recent:
        recent.erase(person, dry_run=False)
