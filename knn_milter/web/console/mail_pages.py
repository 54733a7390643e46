"""The pages about messages: the history, one verdict, and one example."""

import contextlib
import itertools
from typing import NamedTuple

import flask
from flask import request

from knn_milter.mail.message import Message
from knn_milter.mail.mime import read_content
from knn_milter.mail.signals import Signal
from knn_milter.service.claims import shown_claims
from knn_milter.service.lookup import message_of, subject_of
from knn_milter.service.recall import recall
from knn_milter.store.history import Entry, Kept, Query, open_history
from knn_milter.store.history.entries import MESSAGE_ID
from knn_milter.text import parse_moment
from knn_milter.web.console.console import current, render

pages = flask.Blueprint("mail", __name__)

_ROWS = 50
_SHOWN_BYTES, _SHOWN_LINES = 20_000, 200
_FILTERS = ("q", "from", "to", "verdict", "action", "since", "until")
_MINUTE = 60


class Shown(NamedTuple):
    """A message as text."""

    text: str
    is_cut: bool
    links: list[str]
    attachments: list[str]
    head: list[str]


def shown(message: Message) -> Shown:
    def lines(data: bytes) -> list[str]:
        return data[:_SHOWN_BYTES].decode(errors="replace").strip().splitlines()[:_SHOWN_LINES]

    with current().lock:
        content = read_content(message)
    text, is_cut = content.text[:_SHOWN_BYTES].decode(errors="replace"), len(content.text) > _SHOWN_BYTES
    return Shown(text, is_cut, lines(content.links), lines(content.attachments), lines(message.head.expandtabs(2)))


@pages.get("/history")
def history() -> tuple[str, int]:
    asked = {name: value for name in _FILTERS if (value := request.args.get(name, "").strip())}
    try:
        since = parse_moment(asked["since"]) if "since" in asked else None
        until = parse_moment(asked["until"]) + _MINUTE if "until" in asked else None
    except ValueError as error:
        return render("history", asked=asked, rows=[], older="", problem=str(error)), 400
    text, sender, recipient, verdict, action = (asked.get(name, "") for name in _FILTERS[:5])
    query = Query(text, sender, recipient, verdict, action, since, until, request.args.get("after", ""))
    with contextlib.closing(open_history(current().config)) as past:
        rows = list(itertools.islice(past.search(query), _ROWS + 1))
    older = rows[_ROWS - 1].key if len(rows) > _ROWS else ""
    return render("history", asked=asked, rows=rows[:_ROWS], older=older, problem=""), 200


def kept_under(key: str) -> Kept:
    with contextlib.closing(open_history(current().config)) as past:
        return past.get(key) or flask.abort(404, "That message is no longer in the history.")


@pages.get("/message/<key>")
def message(key: str) -> str:
    console, kept = current(), kept_under(key)
    with console.lock:
        grounds = recall(console.store, kept, console.rules(), console.suspects())
    copy, entry = message_of(console.store, kept), kept.entry
    sender = entry.author_address or entry.envelope.sender
    return render(
        "message", key=key, entry=entry, grounds=grounds, shown=shown(copy) if copy else None,
        to_allow=_entry_to_allow(entry), to_block=sender if _is_address(sender) else "",
    )  # fmt: skip


def _is_address(text: str) -> bool:
    """A list would take `*@example.com` for the whole domain."""
    return text.rpartition("@")[0].strip('"') not in ("", "*")


def _entry_to_allow(entry: Entry) -> str:
    """Never one that a forged From could use."""
    if not _is_address(entry.author_address):
        return ""
    if Signal.FROM_VERIFIED in entry.signals or not entry.envelope.client_ip:
        return entry.author_address
    return f"{entry.author_address} via {entry.envelope.client_ip}"


def stored_as(name: str) -> Message:
    stored = current().store.message(name) if MESSAGE_ID.fullmatch(name) else None
    return stored or flask.abort(404, "That is no longer an example.")


@pages.get("/example/<name>")
def example(name: str) -> str:
    console, stored = current(), stored_as(name)
    (found,) = console.store.examples([name]) or flask.abort(404, "That is no longer an example.")
    claims = shown_claims(found, console.suspects())
    return render("example", example=found, claims=claims, subject=subject_of(stored), shown=shown(stored))
