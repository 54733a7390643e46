"""The password, and TLS."""

import pytest

from tests.servers.postgresql import CERTIFIED_NAME, PASSWORD
from tests.site import Site


def sync(cluster, host=CERTIFIED_NAME, more="", **settings):
    """The name is another host's, but the address is that of the test's server."""
    node = cluster.node("one")
    url = f"postgresql://knn@{host}:{cluster.server.port}/{cluster.database}?hostaddr=127.0.0.1{more}"
    node.configure(cluster=node.cluster | {"database": url} | settings)
    return node.attempt("cluster", "sync")


def test_another_host_must_prove_its_name(cluster):
    trusted = {"ca_file": str(cluster.server.certificate)}
    assert sync(cluster, **trusted).status == 0
    assert "certificate verify failed" in sync(cluster).err
    assert "does not match host name" in sync(cluster, "other.example.com", **trusted).err
    assert "always verified" in sync(cluster, more="&sslmode=require", **trusted).err
    assert sync(cluster, "localhost", "&sslmode=disable").status == 0


def test_the_environment_cannot_turn_that_off(cluster, monkeypatch):
    monkeypatch.setenv("PGSSLMODE", "disable")
    assert "certificate verify failed" in sync(cluster).err
    monkeypatch.setenv("PGHOST", CERTIFIED_NAME)
    assert "certificate verify failed" in sync(cluster, host="").err


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://knn:hunter2@localhost/knn",
        "postgresql://knn:hun/ter2?@localhost/knn",
        "postgresql://knn@localhost/knn?password=hunter2",
        "postgresql://knn@localhost/knn?%70assword=hunter2",
        "host=localhost password=hunter2",
    ],
)
def test_a_password_in_the_url_is_refused_unquoted(tmp_path, url):
    refused = Site(tmp_path, cluster={"database": url}).attempt("config")
    assert refused.status == 2 and "cluster.database" in refused.err and "ter2" not in refused.err + refused.out


def test_the_password_is_never_shown(cluster):
    node = cluster.node("one")
    node.run("cluster", "sync")
    assert PASSWORD not in node.run("config") + node.run("status", "--json") + node.run("doctor")
    wrong = node.folder / "password"
    assert "cannot read cluster.password_file" in sync(cluster, "localhost", password_file=str(wrong)).err
    wrong.write_text("hunter2\n")
    said = sync(cluster, "localhost", password_file=str(wrong)).err
    assert "password authentication failed" in said and "hunter2" not in said
