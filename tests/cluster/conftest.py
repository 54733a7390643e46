import shutil

import pytest

from tests.cluster.nodes import Cluster
from tests.servers.postgresql import Postgresql
from tests.site import Site


@pytest.fixture(scope="package")
def server():
    with Postgresql(tls=True, fsync="off") as server:  # the tests kill processes, and the kernel keeps what they wrote
        yield server


@pytest.fixture(scope="package")
def trained_state(tmp_path_factory):
    return Site(tmp_path_factory.mktemp("trained")).train(120, 120).state


@pytest.fixture
def cluster(server, tmp_path):
    cluster = Cluster(server, tmp_path)
    yield cluster
    if not server.process:
        server.start()
    server.ask(f"DROP DATABASE {cluster.database} WITH (FORCE)")


@pytest.fixture
def one(cluster, trained_state):
    """A node that has brought in 120 spam, 120 ham and their model."""
    node = cluster.node("one")
    shutil.copytree(trained_state, node.state)
    node.run("cluster", "join")
    return node


@pytest.fixture
def two(cluster, one):
    node = cluster.node("two")
    node.run("cluster", "sync")
    return node
