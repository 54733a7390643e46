"""Storing what TELL says. It runs in a new process each time, so it imports nothing that scans."""

from knn_milter.cluster import open_store
from knn_milter.config import Config
from knn_milter.mail.message import read_message
from knn_milter.service.forget import Selection, forget
from knn_milter.service.learn import learn


def store_report(config: Config, raw: bytes, user: str, spam: bool | None) -> bool:
    """With `spam` None, the user's reports of it are removed. Returns whether that changed anything."""
    message = read_message(raw)
    with open_store(config) as store:
        before = [example.claims for example in store.examples([message.id])]
        if spam is None:
            forget(config, store, [message.id], Selection(user))
        else:
            learn(config, store, [(message, spam)], user)
        return before != [example.claims for example in store.examples([message.id])]
