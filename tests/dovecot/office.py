"""Dovecot with the files of etc/dovecot/ and a store, and no milter."""

import contextlib
import shutil
import tempfile
from pathlib import Path

from imapclient import imap_utf7

from knn_milter.mail.message import read_message
from knn_milter.model.example import last_words
from knn_milter.store import Store
from tests.servers.dovecot import SERVICE_USER, SHIPPED, USER, Dovecot
from tests.servers.process import wait_for
from tests.site import Site


def quoted(folder):
    return f'"{imap_utf7.encode(folder).decode()}"'


class Office:
    def __init__(self, site, dovecot):
        self.site, self.dovecot = site, dovecot

    def queued(self):
        return [*self.site.state.glob("reports/*.report"), *self.dovecot.folder.glob("memory/reports/*.report")]

    def settle(self):
        wait_for(lambda: not self.queued(), "the queue to empty", 300)

    def said(self, *messages, user=USER):
        """What the user last called each message: spam, ham or None."""
        self.settle()
        with Store(self.site.state, readonly=True) as store:
            claims = {example.id: last_words(example.claims) for example in store.snapshot()[1]}
        own = ([each for each in claims.get(read_message(raw).id, ()) if each.user == user] for raw in messages)
        return [("spam" if each[0].spam else "ham") if each else None for each in own]

    def carry(self, raw, *folders, flags=None, user=USER):
        """Save the message into the first folder, and move it through the others."""
        with self.dovecot.login(user) as imap:
            for folder in folders:
                imap.create(quoted(folder))
            assert imap.append(quoted(folders[0]), flags, None, raw)[0] == "OK"
            for here, there in zip(folders, folders[1:], strict=False):
                imap.select(quoted(here))
                assert imap.uid("MOVE", "*", quoted(there))[0] == "OK"


@contextlib.contextmanager
def office_with(settings="", shipped=SHIPPED):
    with tempfile.TemporaryDirectory(prefix="knn-", dir="/tmp") as folder:
        Path(folder).chmod(0o755)
        site = Site(Path(folder))
        site.state.mkdir()
        shutil.chown(site.state, SERVICE_USER, SERVICE_USER)
        with Dovecot(site.settings, settings, shipped) as dovecot:
            yield Office(site, dovecot)
