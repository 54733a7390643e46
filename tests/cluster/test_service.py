"""Two services behind two Postfixes."""

import contextlib
import itertools
import os
import random
import signal
import subprocess
import threading
import time

import pytest

from knn_milter.store import Store
from knn_milter.store.cluster.session import Lock
from tests.cluster.nodes import assert_agree, id_of
from tests.console.office import invoice
from tests.console.test_guard import ask as ask_console
from tests.console.test_guard import logged_in
from tests.milter.load import Load
from tests.milter.mail import HAM, SPAM, ask, score, status
from tests.milter.test_service import scrape
from tests.servers.postfix import Postfix
from tests.servers.process import free_port, wait_for
from tests.site import letter

HER = "zenobia@partner.example"
PROBES = [*SPAM[:3], *HAM[:3], invoice(1), invoice(2, HER)]
PATIENCE = 20  # seconds. benchmarks/cluster.py times it.


@pytest.fixture
def pair(root, cluster, one):
    """Each node with its service and its Postfix. The second starts with an empty folder."""
    nodes = one, cluster.node("two")
    with contextlib.ExitStack() as stack:
        for node in nodes:
            node.service = stack.enter_context(node.serving())
            node.postfix = stack.enter_context(
                Postfix(node.service.socket, settings={"milter_default_action": "accept"})
            )
        yield nodes


def scores(node):
    return [score(ask(node.service, raw)) for raw in PROBES]


def assert_in_force(nodes):
    """On both, as a new process would judge."""
    expected = None

    def agree():
        nonlocal expected
        expected = [round(verdict["score"], 1) for verdict in nodes[0].check(PROBES)]
        return scores(nodes[0]) == scores(nodes[1]) == expected

    wait_for(agree, "the same scores", PATIENCE)
    delivered = [[status(node.postfix.deliver(raw)) for raw in PROBES] for node in nodes]
    assert delivered[0] == delivered[1]
    return expected


def test_a_change_on_one_is_in_force_on_the_other(pair):
    one, two = pair
    before = assert_in_force(pair)
    steps = [
        (one, "learn", "--ham", *one.files([invoice(1), invoice(2, HER)])),
        (two, "forget", id_of(invoice(1))),
        (one, "erase", HER),
        (two, "learn", "--index", two.index(SPAM, HAM)),
        (two, "maintain", "--force"),
    ]
    for node, *words in steps:
        node.service.run(*words)
        now = assert_in_force((node, two if node is one else one))
        assert now != before, words
        before = now
    wait_for(lambda: "erasing" not in one.run("status"), "the other node's erasure")

    queue_id = one.postfix.send(invoice(9))
    two.service.entry(queue_id)
    assert b"1 added" in two.service.run("learn", "--ham", queue_id).stdout

    one.service.set_password()
    cookie, token = logged_in(one.service)
    with two.service.reloading():
        form = {"token": token, "entry": "someone@elsewhere.example", "list": "block"}
        assert ask_console(one.service, "/lists/add", form, Cookie=cookie)[0].status == 303
    assert status(two.postfix.deliver(letter("Minutes", "The minutes follow."))).startswith("Yes")


def test_a_scan_needs_neither_the_database_nor_a_writer_that_waits_for_it(cluster, one):
    place = f"127.0.0.1:{free_port()}"

    def lag():
        return scrape(place)["knn_milter_cluster_lag_seconds"]

    with one.serving(milter={"metrics": place}) as one.service:
        before = scores(one)
        with cluster.frozen(), Store(one.state) as store, store.own_transaction(write=True):
            with one.service.reloading():
                one.service.process.send_signal(signal.SIGHUP)
            assert scores(one) == before
            os.utime(one.state / "following.lock", (0, time.time() - 3600))
            assert lag() >= 3600
        wait_for(lambda: lag() < 3600, "the link's return")


class Reporter(threading.Thread):
    """Reports one message after another, and notes those that are acknowledged."""

    def __init__(self, node, first):
        super().__init__(daemon=True)
        self.node, self.numbers, self.acknowledged = node, itertools.count(first), []
        self.is_done, self.process = False, None
        self.start()

    def run(self):
        while not self.is_done:
            raw = invoice(next(self.numbers))
            command = self.node.command("learn", "--spam", "-", "--user", "ann@example.com")
            self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
            self.process.communicate(raw)
            if self.process.returncode == 0:
                self.acknowledged.append(id_of(raw))

    def get_on(self):
        count = len(self.acknowledged)
        wait_for(lambda: len(self.acknowledged) > count, "a report")
        time.sleep(random.random() / 2)


def test_kills_under_load_lose_nothing(cluster, pair):
    one, two = pair

    def halted_night(node):
        night = subprocess.Popen(node.command("maintain", "--quiet", "--force", "--if-due"))
        held = f"SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND objid = {Lock.NIGHT:d}"
        wait_for(lambda: cluster.ask(held), "the night")
        night.send_signal(signal.SIGSTOP)
        return night

    def get_on():
        for reporter in reporters:
            reporter.get_on()

    with Load(one.postfix, SPAM + HAM, 1, pause=0.05) as first, Load(two.postfix, SPAM + HAM, 1, pause=0.05) as second:
        reporters = Reporter(one, 1000), Reporter(two, 2000)
        try:
            get_on()
            night = halted_night(one)
            with cluster.down():
                night.send_signal(signal.SIGCONT)
                get_on()
                assert night.wait() == 2
            get_on()

            night = halted_night(two)
            stand_in = subprocess.Popen(one.command("maintain", "--quiet", "--force", "--if-due"))
            for process in (night, reporters[1].process):
                process.kill()
            two.service.kill()
            assert night.wait() < 0 and stand_in.wait() == 0

            with cluster.down():
                two.service.waits_for_database = False
                two.service.start()
                assert "untrained" not in ask(two.service, SPAM[0])
                get_on()
        finally:
            for reporter in reporters:
                reporter.is_done = True
                reporter.join()

    assert not (first.lost or second.lost or first.refused or second.refused)
    assert set(first.tally) == {"judged"} and second.tally["judged"]
    acknowledged = [name for reporter in reporters for name in reporter.acknowledged]

    def claims_on_each(node):
        with Store(node.state, readonly=True) as store:
            return [len(example.claims) for example in store.examples(acknowledged)]

    for node in pair:
        wait_for(lambda node=node: claims_on_each(node) == [1] * len(acknowledged), "the waiting reports")
    assert_in_force(pair)
    assert_agree(one, two)
    assert one.generation() == 2
    queue_ids = [entry["queue_id"] for entry in two.history() if entry["client"] == "127.0.0.1"]
    assert len(set(queue_ids)) == len(queue_ids) >= len(first.accepted)
    assert "in step with the cluster" in one.service.log().rpartition("keeping reports")[2]
