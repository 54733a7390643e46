"""What the console's pages share. Requests come on several threads."""

import dataclasses
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

import flask

from knn_milter.config import Config
from knn_milter.extract.rules import Rule, load_rules
from knn_milter.failure import guarded
from knn_milter.front import apart
from knn_milter.policy import Policy
from knn_milter.service.audit import Audited
from knn_milter.service.live import LiveModel
from knn_milter.service.reported import Reported
from knn_milter.service.scan import Scanner
from knn_milter.service.suspects import set_aside
from knn_milter.store import Head, Store
from knn_milter.web import jobs
from knn_milter.web.console.logins import Login, Logins
from knn_milter.web.templating import TEMPLATES


class Audit(NamedTuple):
    began: float
    result: Future[list[Audited]]


class Console:
    """It only reads the store. Whatever changes it is one of `jobs`, and runs `apart`."""

    def __init__(self, config: Config, reload: Callable[[], None]) -> None:
        # A GPU is the workers'.
        self.config = dataclasses.replace(config, engine=dataclasses.replace(config.engine, backend="cpu"))
        self.reload, self.logins = reload, Logins(config.state_dir)
        self.lock = threading.RLock()  # for reading mail, for the list files, and for the fields below
        self.reported = Reported()
        self.audit: Audit | None = None
        self._store: Store | None = None
        self._rules: Sequence[Rule] | None = None
        self._live: LiveModel | None = None
        self._suspects: tuple[Head | None, set[str]] = None, set()

    @property
    def store(self) -> Store:
        with self.lock:
            self._store = self._store or Store(self.config.state_dir, readonly=True)
            return self._store

    def note_reload(self) -> None:
        """The rules' files may have changed."""
        self._rules = self._live = None

    def rules(self) -> Sequence[Rule]:
        rules = self._rules = self._rules or load_rules(self.config.rules)
        return rules

    def scanner(self) -> Scanner:
        """With the model and the lists as they are now. Hold `lock` while it is used."""
        live = self._live = self._live or LiveModel(self.config, self.store)
        live.refresh()
        return Scanner(self.config, Policy(self.config), live.model(), live.extractor)

    def suspects(self) -> set[str]:
        """The users who are set aside."""
        with self.lock:
            if (head := self.store.head()) != self._suspects[0]:
                self._suspects = head, set_aside(self.config, self.store)
            return self._suspects[1]

    def begin_audit(self) -> None:
        with self.lock:
            if not self.audit or self.audit.result.done():
                self.audit = Audit(time.time(), apart.begin(jobs.audit, self.config))

    def warm_up(self) -> None:
        for name in TEMPLATES.list_templates():
            TEMPLATES.get_template(name)
        guarded(self.rules)
        guarded(lambda: self.reported.newest(self.store, None, 0))


def current() -> Console:
    console: Console = flask.current_app.extensions["console"]
    return console


def login() -> Login:
    present: Login = flask.g.login
    return present


def render(name: str, **values: Any) -> str:
    present: Login | None = flask.g.get("login")
    news = present.take_news() if present else []
    template = TEMPLATES.get_template(f"console/{name}.html")
    return template.render(
        config=current().config, login=present, news=news, request=flask.request, url=flask.url_for, **values
    )


def done(news: str, default: str) -> flask.typing.ResponseReturnValue:
    """After a change, go back to the page that its form names, and say what was done."""
    login().news.append(news)
    return flask.redirect(local_path(flask.request.form.get("back", "")) or default, 303)


def local_path(path: str) -> str:
    """Empty if a browser might take it for another site's."""
    is_local = path.startswith("/") and not path.startswith("//") and "\\" not in path and path.isprintable()
    return path if is_local else ""
