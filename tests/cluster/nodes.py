"""A cluster of sites that are driven through the command line, or that run the service."""

import contextlib
import json
import os
import signal

from knn_milter.mail.message import read_message
from knn_milter.store import Store
from knn_milter.store.cluster.replica import shared_keys
from tests.console.office import Office
from tests.servers.process import wait_for
from tests.site import Site


def id_of(raw):
    return read_message(raw).id


class Node(Site):
    def __init__(self, folder, cluster):
        self.cluster = cluster
        super().__init__(folder)

    def configure(self, **settings):
        super().configure(**{"cluster": self.cluster} | settings)

    @contextlib.contextmanager
    def cut_off(self):
        """Only this node cannot reach the database."""
        self.configure(cluster=self.cluster | {"database": f"postgresql:///knn?host={self.folder}"})
        yield
        self.configure()

    def report(self, raw, label="spam", user=""):
        return self.run("learn", f"--{label}", *self.files([raw]), *(["--user", user] if user else []))

    def claims(self, raw):
        with Store(self.state, readonly=True) as store:
            return [(claim.user, claim.spam) for each in store.examples([id_of(raw)]) for claim in each.claims]

    def entries(self):
        """All of its LMDB that is shared."""
        with Store(self.state, readonly=True) as store, store.transaction() as txn:
            return {key: txn.get(*key) for key in shared_keys(txn)}

    def history(self, *words):
        return list(map(json.loads, self.run("history", "--json", *words).splitlines()))

    def all_bytes(self):
        return b"".join(path.read_bytes() for path in self.state.rglob("*") if path.is_file())

    def serving(self, **settings):
        return Service(self.state, cluster=self.cluster, **settings)


class Service(Office):
    def start(self):
        before = self.log().count("in step with the cluster")
        super().start()
        if self.waits_for_database:
            wait_for(lambda: self.log().count("in step with the cluster") > before, "the link")

    waits_for_database = True

    def kill(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.stop()


class Cluster:
    def __init__(self, server, folder):
        self.server, self.folder, self.database = server, folder, server.new_database()

    def node(self, name):
        return Node(self.folder / name, self.server.settings_for(self.database) | {"node": name})

    def ask(self, query):
        return self.server.ask(query, self.database)

    @contextlib.contextmanager
    def down(self):
        self.server.kill()
        yield
        self.server.start()

    @contextlib.contextmanager
    def frozen(self):
        """It takes connections and statements, and never answers."""
        self.server.signal_all(signal.SIGSTOP)
        try:
            yield
        finally:
            self.server.signal_all(signal.SIGCONT)

    def all_bytes(self):
        """Of the database's files, which the write-ahead log is not among."""
        self.ask("CHECKPOINT")
        [(number,)] = self.ask("SELECT oid FROM pg_database WHERE datname = current_database()")
        return b"".join(path.read_bytes() for path in (self.server.data / "base" / str(number)).iterdir())


def assert_agree(*nodes):
    for node in (*nodes, *nodes):
        node.run("cluster", "sync")
    first, *others = (node.entries() for node in nodes)
    for other in others:
        assert {key for key in first | other if first.get(key) != other.get(key)} == set()
