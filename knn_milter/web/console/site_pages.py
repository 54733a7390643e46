"""The pages about the whole site: the overview, reports, the audit, models and lists."""

import contextlib
import time
from collections import Counter

import flask
from flask import request

from knn_milter.errors import UserError
from knn_milter.mail.addresses import user_name
from knn_milter.model.example import ADMINISTRATOR, label_of
from knn_milter.policy import console_lists
from knn_milter.service.attention import Concern, concerns
from knn_milter.service.lookup import subject_of
from knn_milter.store.history import open_history
from knn_milter.store.traffic import KEPT_HOURS, read_traffic
from knn_milter.web.console.console import current, render
from knn_milter.web.domain_trends import trends

pages = flask.Blueprint("site", __name__)

_DOMAINS, _ROWS, _REPORTERS, _DOUBTS = 20, 50, 20, 200
THE_ADMINISTRATOR = "the administrator"  # as a user, in a form


@pages.get("/")
def overview() -> str:
    console, config = current(), current().config
    try:
        found = list(concerns(config, console.store, console.suspects()))
        counts, summary = console.store.counts(), console.store.summary()
    except UserError as error:
        found, counts, summary = [Concern("store", str(error), "Until then, mail is judged by the rules.")], None, None
    with contextlib.closing(open_history(config)) as history:
        domains, more_domains = trends(history.counts(), config.history.days, _DOMAINS)
    traffic, lately = read_traffic(config.state_dir), Counter[str]()
    for bucket, count in traffic.items():
        lately[bucket.verdict] += count * (bucket.hour > time.time() - 24 * 3600)
    return render(
        "overview", concerns=found, counts=counts, summary=summary, traffic=traffic, lately=lately,
        kept_days=KEPT_HOURS // 24, domains=domains, more_domains=more_domains,
    )  # fmt: skip


def user_in(text: str) -> str:
    return ADMINISTRATOR if text == THE_ADMINISTRATOR else user_name(text) or flask.abort(400, "No user is named.")


@pages.get("/reports")
def reports() -> str:
    console, named = current(), request.args.get("user", "").strip()
    user, page = user_in(named) if named else None, max(request.args.get("page", 1, int), 1)
    with console.lock:
        found = console.reported.newest(console.store, user, page * _ROWS + 1)[(page - 1) * _ROWS :]
    rows = [(each, message) for each in found[:_ROWS] if (message := console.store.message(each.example.id))]
    suspects = console.suspects()
    reporters = [each for each in console.store.reporters() if user in (None, each.user) and each.spam + each.ham]
    reporters.sort(key=lambda reporter: reporter.user not in suspects)
    return render(
        "reports", rows=[(*report, subject_of(message)) for report, message in rows], named=named, user=user, page=page,
        has_more=len(found) > _ROWS, reporters=reporters[:_REPORTERS], more=len(reporters) - _REPORTERS,
        suspects=suspects,
    )  # fmt: skip


@pages.get("/audit")
def audit() -> str:
    console = current()
    last, rows, problem = console.audit, [], None
    is_running = bool(last and not last.result.done())
    if last and not is_running and not (problem := last.result.exception()):
        doubtful = last.result.result()
        present = {example.id: example for example in console.store.examples(row.id for row in doubtful)}
        rows = [
            row
            for row in doubtful
            if (example := present.get(row.id))
            and label_of(example.spam) == row.label
            and not (example.claims[-1].is_ruling and example.learned > last.began)
        ]
    return render("audit", last=last, is_running=is_running, problem=problem, rows=rows[:_DOUBTS], total=len(rows))


@pages.get("/models")
def models() -> str:
    store = current().store
    kept = store.summaries()[::-1]
    return render("models", kept=kept, summary=store.summary(), refusal=store.refusal())


@pages.get("/lists")
def lists() -> str:
    return render("lists", entries=console_lists.entries(current().config.state_dir))
