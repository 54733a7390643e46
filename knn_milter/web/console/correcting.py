"""The buttons. Each calls one use case, and goes back to its page."""

import logging

import flask
from flask import request, url_for
from flask.typing import ResponseReturnValue

from knn_milter.errors import UserError
from knn_milter.front import apart
from knn_milter.policy.console_lists import Listed
from knn_milter.service.forget import Selection
from knn_milter.service.lookup import message_of
from knn_milter.store import pack
from knn_milter.web import jobs
from knn_milter.web.console.console import current, done, login
from knn_milter.web.console.mail_pages import kept_under, stored_as
from knn_milter.web.console.site_pages import user_in

log = logging.getLogger(__name__)
pages = flask.Blueprint("correcting", __name__)


def _choice(name: str, **meanings: bool) -> bool:
    value = request.form[name]
    return meanings[value] if value in meanings else flask.abort(400, f"The form's {name} is not one of its choices.")


def _teach(name: str, copy: bytes, owners: tuple[str, ...] = ()) -> ResponseReturnValue:
    spam, label = _choice("label", spam=True, ham=False), request.form["label"]
    apart.run(jobs.teach, current().config, copy, spam, owners)
    log.info("console: %s was learned as %s", name, label)
    return done(f"Learned as {label}. Mail like it follows this from now on.", url_for("mail.example", name=name))


@pages.post("/message/<key>/learn")
def learn_past(key: str) -> ResponseReturnValue:
    kept = kept_under(key)
    message = message_of(current().store, kept) or flask.abort(404, "The history has no copy of that message.")
    return _teach(message.id, pack(message), kept.entry.envelope.recipients)


@pages.post("/example/<name>/learn")
def learn_example(name: str) -> ResponseReturnValue:
    message = stored_as(name)
    return _teach(message.id, pack(message))


@pages.post("/check/<name>/learn")
def learn_pasted(name: str) -> ResponseReturnValue:
    pasted, copy = login().pasted
    if pasted != name:
        raise UserError("Another message has been checked since. Give this one again.")
    return _teach(name, copy)


@pages.post("/example/<name>/forget")
def forget_example(name: str) -> ResponseReturnValue:
    stored_as(name)
    return _forget([name], Selection(), "The example is removed.")


@pages.post("/example/<name>/undo")
def undo(name: str) -> ResponseReturnValue:
    stored_as(name)
    since = request.form.get("since", 0.0, float)
    return _forget([name], Selection(user_in(request.form["user"]), since), "The report is undone.")


@pages.post("/reports/undo")
def undo_all() -> ResponseReturnValue:
    return _forget(None, Selection(user_in(request.form["user"]), since=0), "All of their reports are undone.")


def _forget(ids: list[str] | None, selection: Selection, news: str) -> ResponseReturnValue:
    count, refusal = apart.run(jobs.forget, current().config, ids, selection)
    log.info("console: claims on %d examples were taken back", count)
    if refusal:
        news += f" The model that was fitted without that was refused: {refusal}."
    return done(news if count else "There was nothing left to undo.", url_for("site.reports"))


@pages.post("/audit")
def begin_audit() -> ResponseReturnValue:
    current().begin_audit()
    return flask.redirect(url_for("site.audit"), 303)


@pages.post("/models/<int:generation>/restore")
def roll_back(generation: int) -> ResponseReturnValue:
    apart.run(jobs.roll_back, current().config, generation)
    log.info("console: generation %d was put in force", generation)
    return done(f"Generation {generation} is in force, with all that was learned since.", url_for("site.models"))


@pages.post("/lists/<any(add, remove):change>")
def change_list(change: str) -> ResponseReturnValue:
    console, listed = current(), Listed(request.form["entry"], _choice("list", allow=True, block=False))
    with console.lock:
        apart.run(jobs.change_list, console.config, listed, change == "add")
    log.info("console: the %s list was changed", request.form["list"])
    news = (
        f"{listed.text} is {'now' if change == 'add' else 'no longer'} {'allowed' if listed.is_allowed else 'blocked'}."
    )
    try:
        console.reload()
    except UserError as error:
        return done(f"{news} That is not in force until the settings can be loaded: {error}", url_for("site.lists"))
    return done(f"{news} It is in force within seconds.", url_for("site.lists"))
