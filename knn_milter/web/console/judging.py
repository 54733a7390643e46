"""The page that judges a pasted or uploaded message."""

import itertools

import flask
from flask import request

from knn_milter.errors import UserError
from knn_milter.mail import sources
from knn_milter.mail.envelope import Envelope
from knn_milter.mail.message import Message
from knn_milter.service.explain import explain
from knn_milter.store import pack
from knn_milter.web.console.console import current, login, render
from knn_milter.web.console.mail_pages import shown

pages = flask.Blueprint("judging", __name__)


@pages.route("/check", methods=["GET", "POST"])
def check() -> tuple[str, int]:
    if request.method != "POST":
        return render("check", problem=""), 200
    console, recipient = current(), request.form.get("recipient", "").strip(" <>")
    try:
        message = _given()
    except UserError as error:
        return render("check", problem=str(error)), 400
    login().pasted = message.id, pack(message)
    with console.lock:
        envelope = Envelope(recipients=(recipient,) if recipient else ())
        verdict, grounds = explain(console.config, console.store, message, envelope, console.scanner())
    return render("checked", id=message.id, verdict=verdict, grounds=grounds, shown=shown(message)), 200


def _given() -> Message:
    if upload := request.files.get("file"):
        item = sources.Item("The file", "", data=upload.read(), is_piped=True)
    else:
        item = sources.Item(
            "The text", "", "message", data=request.form.get("text", "").lstrip().encode(), is_piped=True
        )
    found = list(itertools.islice(sources.read(item, current().config.subject_tags), 2))
    if len(found) != 1:
        raise UserError(f"{item.name} holds {'several messages' if found else 'no message'}; give one at a time")
    return found[0].message
