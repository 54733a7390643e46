"""Reports while the database cannot be had, and a database that is not what it was."""

import subprocess

import pytest

from knn_milter.dovecot import queue
from knn_milter.spamd.storing import store_report
from knn_milter.store.cluster import replica, session
from knn_milter.store.cluster.session import Unavailable
from knn_milter.store.cluster.store import ClusterStore
from tests.cluster.nodes import assert_agree, id_of
from tests.console.office import invoice, scanned
from tests.samples import samples
from tests.servers.process import wait_for

ANN, MAIL = "ann@example.com", invoice(1)


def test_a_node_judges_and_keeps_reports_while_the_database_is_down(cluster, one, two):
    before, [past] = one.check([MAIL])[0]["score"], scanned(one, [invoice(2)])
    with cluster.down():
        told = subprocess.run(one.command("learn", "--ham", "-"), input=MAIL, capture_output=True)
        assert told.returncode == 0 and b"1 added" in told.stdout and b"wait on this server" in told.stderr
        assert "1 added" in one.run("learn", "--ham", past)
        assert store_report(one.config, invoice(3), ANN, spam=True)
        assert one.check([MAIL])[0]["score"] == before
        assert [entry["id"] for entry in one.history()] == [past]
        found = one.json("status")["cluster"]
        assert found["reports_waiting"] == 3 and found["trouble"].endswith("Connection refused")
        assert "3 reports wait here" in one.run("doctor")
        for words in (["forget", id_of(samples(True, 1)[0])], ["maintain"], ["rollback", "1"], ["erase", ANN]):
            refused = one.attempt(*words)
            assert refused.status == 2 and "cannot use the cluster's database" in refused.err
    assert "3 reports delivered" in one.run("cluster", "sync")
    assert_agree(one, two)
    assert two.counts() == (121, 122) and two.claims(invoice(3)) == [(ANN, True)]


def test_late_reports_take_their_place_in_time(one, two):
    there_and_back, overtaken, repeated = invoice(1), invoice(2), invoice(3)
    one.report(there_and_back, "ham", ANN)
    one.report(repeated, "spam", ANN)
    with one.cut_off():
        one.report(there_and_back, "spam", ANN)
        one.report(there_and_back, "ham", ANN)
        one.report(overtaken, "spam", ANN)
        two.report(overtaken, "ham", ANN)
        two.report(repeated, "ham", ANN)
        assert "1 already known" in one.report(repeated, "spam", ANN)
    assert_agree(one, two)
    assert [two.claims(raw)[-1] for raw in (there_and_back, overtaken, repeated)] == [
        (ANN, False), (ANN, False), (ANN, True),
    ]  # fmt: skip


@pytest.mark.parametrize("was_waiting", [False, True])
def test_a_report_whose_answer_is_lost_counts_once(one, two, monkeypatch, was_waiting):
    """If it were delivered again, it would undo the `forget`."""
    push = replica.push

    def commit_and_hang_up(database, *arguments):
        push(database, *arguments)
        database.execute("COMMIT")
        database.execute("SELECT pg_terminate_backend(pg_backend_pid())")

    if was_waiting:
        with one.cut_off():
            one.report(MAIL)
    with monkeypatch.context() as patch:
        patch.setattr(replica, "push", commit_and_hang_up)
        one.attempt("cluster", "sync") if was_waiting else one.report(MAIL)
    assert one.json("status")["cluster"]["reports_waiting"] == 1
    assert "1 forgotten" in two.run("forget", id_of(MAIL))
    assert_agree(one, two)
    assert one.claims(MAIL) == [] and one.json("status")["cluster"]["reports_waiting"] == 0


def test_a_dovecot_host_teaches_without_a_milter(cluster, one):
    host = cluster.node("imap")
    host.state.mkdir()
    scanned(one, [MAIL], recipients=[ANN])
    one.run("cluster", "sync")
    writer = queue.Writer(queue.home(host.state), None)
    with host.cut_off():
        for event in ("spam", "saved"):  # the second is a report only because of the first, which still waits
            writer.add(event, ANN, "INBOX", [MAIL])
            assert "1 taken" in host.run("dovecot", "drain")
    writer.add("spam", ANN, "INBOX", [invoice(2)])
    host.run("dovecot", "drain")
    assert one.counts() == (121, 121) and one.claims(MAIL) == [(ANN, True), (ANN, False)]
    with ClusterStore(one.config) as store:
        assert store.message(id_of(MAIL)).signals.envelope.client_ip == "192.0.2.1"


def test_a_frozen_database_holds_no_report_up_for_long(cluster, one, monkeypatch):
    monkeypatch.setattr(session.Connection, "patience", 0.5)
    with ClusterStore(one.config) as store:
        store.catch_up()
        with cluster.frozen(), pytest.raises(Unavailable, match="timeout"):
            store.catch_up()
        store.catch_up()


def test_a_node_that_has_lost_its_lock_publishes_nothing(cluster, one, two):
    with ClusterStore(one.config) as store, store.maintaining():
        assert "another node" in two.attempt("maintain").err
        cluster.ask("SELECT pg_terminate_backend(pid, 5000) FROM pg_locks WHERE locktype = 'advisory'")
        assert "Published" in two.run("maintain")
        for _ in range(2):
            with pytest.raises(Unavailable):
                store.roll_back(1)
    assert one.generation() == 2


@pytest.mark.parametrize("column", ["schema", "format"])
def test_another_releases_data_is_neither_read_nor_written(cluster, one, two, column):
    two.report(invoice(2))
    before = one.entries()
    with ClusterStore(one.config) as store:
        store.session.close()
        with store.session.connected():
            cluster.ask(f"UPDATE cluster SET {column} = {column} + 1")
        with pytest.raises(Unavailable, match="same release"):
            store.catch_up()
    [(commits,)] = cluster.ask("SELECT count(*) FROM commits")
    one.report(MAIL)
    assert "same release" in one.run("doctor")
    assert one.entries() == before and cluster.ask("SELECT count(*) FROM commits") == [(commits,)]
    cluster.ask(f"UPDATE cluster SET {column} = {column} - 1")
    assert_agree(one, two)
    assert two.counts() == (122, 120)


def test_a_database_restored_from_a_backup_loses_nothing_that_a_node_has(cluster, one, two):
    name = cluster.database
    cluster.server.ask(f"CREATE DATABASE {name}_backup TEMPLATE {name} OWNER knn")
    one.report(MAIL)
    cluster.server.ask(f"DROP DATABASE {name}")
    cluster.server.ask(f"ALTER DATABASE {name}_backup RENAME TO {name}")
    two.report(invoice(2))  # which takes the lost commit's number
    assert "restored from a backup" in one.json("status")["cluster"]["trouble"]
    one.run("cluster", "join")
    assert_agree(one, two)
    assert two.counts() == (122, 120)


def test_a_lost_database_is_refilled_from_a_node(cluster, one, two):
    cluster.ask("DROP SCHEMA knn_milter CASCADE")
    two.report(MAIL)
    assert "now holds" in one.run("cluster", "join")
    two.run("cluster", "join")
    assert_agree(one, two)
    assert one.counts() == (121, 120) and one.generation() == 1


def test_doctor_names_the_node_that_is_silent_or_differs(cluster, one, two):
    two.configure(model={"theta": 0.3})
    two.run("cluster", "sync")
    assert "two runs with other settings" in one.run("doctor") and "other settings" in one.run("status")
    cluster.ask("UPDATE nodes SET seen = now() - interval '1 hour' WHERE name = 'two'")
    assert "two has not been heard from for 60 minutes" in one.run("doctor")
    assert "there are: one (" in one.attempt("cluster", "remove", "three").err
    one.run("cluster", "remove", "two")
    assert "two " not in one.run("doctor")
    assert "was removed" in two.attempt("cluster", "sync").err


def test_the_link_alone_delivers_reports_and_makes_erasures(cluster, one, two):
    scanned(two, [invoice(2)], sender="zenobia@partner.example")
    with two.cut_off():
        two.report(MAIL)
    with subprocess.Popen(two.command("cluster", "follow")) as link:
        try:
            wait_for(lambda: one.counts() == (121, 120), "the report")
            one.run("erase", "zenobia@partner.example")
            wait_for(lambda: "erasing" not in one.run("status"), "the erasure")
        finally:
            link.terminate()
    assert b"zenobia" not in two.all_bytes()
