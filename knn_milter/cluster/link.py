"""A node's one standing connection to the database. Nothing that happens to it touches the mail."""

import contextlib
import logging
import math
import random
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import NoReturn

from knn_milter.cluster import chores
from knn_milter.cluster.presence import following, note_in_step
from knn_milter.config import Config
from knn_milter.failure import Failure, failure_from, guarded
from knn_milter.front import apart
from knn_milter.store import Busy
from knn_milter.store.cluster import history, nodes, recent, replica
from knn_milter.store.cluster.session import Lock, Session
from knn_milter.store.cluster.store import ClusterStore
from knn_milter.store.lists import read_lists

log = logging.getLogger(__name__)

_TICK_SECONDS, _SENDING_SECONDS, _RETRY_SECONDS = 0.25, 0.45, 1
_LIFE_SECONDS, _CHORE_RETRY_SECONDS, _EXPIRY_SECONDS = 10, 5, 3600


def follow(config: Config, on_new_lists: Callable[[], object] = lambda: None) -> NoReturn:
    with ClusterStore(config) as store, following(config.state_dir):
        link, trouble = _Link(config, store, on_new_lists), "starting"
        while True:
            has_more = guarded(link.tick)
            if isinstance(has_more, Failure):
                if has_more.detail != trouble:
                    log.warning("judging with what this node has, and keeping reports: %s", has_more.detail)
                trouble = has_more.detail
                time.sleep(_RETRY_SECONDS)
                continue
            if trouble:
                log.info("in step with the cluster")
            trouble = ""
            time.sleep(0 if has_more else _TICK_SECONDS)


class Exchange:
    """Of the history, and of what is remembered of passing mail."""

    def __init__(self, config: Config, store: ClusterStore) -> None:
        self._store, self._history = store, history.Sender(config, store.session)
        self._recent = recent.SharedRecent(config, store.session, writes=True)

    def step(self) -> bool:
        """Returns whether there may be more."""
        node = self._store.node
        return self._recent.exchange(node) | self._history.send(node)

    def finish(self) -> None:
        with contextlib.closing(self._recent):
            while self.step():
                pass


class _Link:
    def __init__(self, config: Config, store: ClusterStore, on_new_lists: Callable[[], object]) -> None:
        self._config, self._store, self._on_new_lists = config, store, on_new_lists
        self._exchange, self._lists = Exchange(config, store), read_lists(config.state_dir)
        self._job: Future[None] | None = None
        self._next_life = self._next_job = self._next_sending = -math.inf
        self._next_expiry = time.monotonic() + _EXPIRY_SECONDS * random.random()

    def tick(self) -> bool:
        """Returns whether there is more to do at once. Whatever may take long runs in another process."""
        store, now = self._store, time.monotonic()
        store.catch_up()
        store.update_lists()
        if (lists := read_lists(store.path)) != self._lists:
            self._lists = lists
            self._on_new_lists()
        if now >= self._next_life:
            chores.show_life(self._config, store)
            note_in_step(store.path)
            self._next_life = now + _LIFE_SECONDS
        if now < self._next_sending:
            return False
        with store.session.connected() as database:
            owes_erasure = bool(nodes.erasures_owed(database, store.node))
        self._tend_job(now, has_chores=owes_erasure or store.reports_waiting())
        has_more = not owes_erasure and self._exchange.step()
        self._next_sending = now if has_more else now + _SENDING_SECONDS
        return has_more

    def _tend_job(self, now: float, has_chores: bool) -> None:
        if self._job and self._job.done():
            if error := self._job.exception():
                log.warning("the cluster's chores are put off: %s", failure_from(error).detail)
                self._next_job = now + _CHORE_RETRY_SECONDS
            self._job = None
        elif not self._job and now >= self._next_job:
            if has_chores:
                self._job = apart.begin(chores.do_all, self._config)
            elif now >= self._next_expiry:
                self._job, self._next_expiry = apart.begin(expire, self._config), now + _EXPIRY_SECONDS


def expire(config: Config) -> None:
    """Any node may do it for all."""
    with (
        contextlib.closing(Session(config.cluster)) as session,
        contextlib.suppress(Busy),
        session.locked(Lock.EXPIRY, wait=False),
        session.connected() as database,
        database.patient(None),
    ):
        history.expire(database)
        recent.expire(database)
        with database.transaction():
            replica.expire(database)
        nodes.wipe_settled_erasures(database)
