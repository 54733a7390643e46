"""Kills at random points, while two nodes do nothing but write."""

import random
import subprocess
import sys
import time

from knn_milter.store import Store
from tests.cluster.nodes import assert_agree
from tests.servers.process import wait_for

ROUNDS = 4
REPORTER = """
import os, sys, time
from pathlib import Path
from knn_milter import config
from knn_milter.cluster import open_store
from knn_milter.mail.message import read_message
from knn_milter.service.learn import learn

settings = config.load(Path(sys.argv[1]))
with open_store(settings) as store:
    while True:
        message = read_message(b"Subject: %d\\n\\nText." % time.time_ns())
        learn(settings, store, [(message, True)], "ann@example.com")
        os.write(1, message.id.encode() + b"\\n")
"""


def test_each_acknowledged_report_counts_once(cluster, tmp_path):
    nodes, acknowledged = [cluster.node("one"), cluster.node("two")], tmp_path / "acknowledged"

    def reporter(node):
        return subprocess.Popen([sys.executable, "-c", REPORTER, node.settings], stdout=out, stderr=subprocess.DEVNULL)

    def get_on():
        size = acknowledged.stat().st_size
        wait_for(lambda: acknowledged.stat().st_size > size, "a report")
        time.sleep(random.random() / 5)

    with open(acknowledged, "ab") as out:
        reporters = list(map(reporter, nodes))
        try:
            for turn in range(ROUNDS):
                get_on()
                with cluster.down():
                    get_on()
                get_on()
                assert [each.poll() for each in reporters] == [None, None]
                reporters[turn % 2].kill()
                reporters[turn % 2].wait()
                reporters[turn % 2] = reporter(nodes[turn % 2])
        finally:
            for each in reporters:
                each.kill()
                each.wait()
    assert_agree(*nodes)
    ids = acknowledged.read_text().split()
    with Store(nodes[0].state, readonly=True) as store:
        assert [len(example.claims) for example in store.examples(ids)] == [1] * len(ids)
        assert store.reports_received() == store.counts()
        assert len(ids) <= store.counts()[0] <= len(ids) + ROUNDS + 2  # a killed one may not have said so yet
