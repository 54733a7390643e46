"""An erasure reaches the database, and every node."""

import pytest

from knn_milter.cluster import link
from knn_milter.dovecot import queue
from knn_milter.policy.console_lists import Listed
from knn_milter.store import Store
from knn_milter.store.cluster import session
from knn_milter.web import jobs
from tests.cluster.nodes import assert_agree, id_of
from tests.console.office import invoice, scanned
from tests.product.test_correspondents import answer, own, send
from tests.site import letter

HER, NAME, OTHER = "zenobia@partner.example", b"zenobia", "ann@example.com"


def test_also_a_node_that_was_down(cluster, one, two):
    hers = [letter(f"Private {number}", f"What {HER} wrote, part {number}.", HER) for number in range(3)]
    two.report(hers[0], "ham")
    two.report(invoice(1), "spam", HER)
    scanned(two, [hers[0], invoice(2)], sender=HER)
    [kept] = scanned(two, [invoice(3)])
    send(two, HER)
    jobs.change_list(two.config, Listed(HER, is_allowed=False), True)
    assert_agree(one, two)
    cluster.ask("ANALYZE")
    with Store(one.state, readonly=True) as store:
        [copy] = store.copies([id_of(hers[0])])
    assert NAME in cluster.all_bytes() and copy in cluster.all_bytes()

    with two.cut_off():
        scanned(two, [hers[1]], sender=HER)
        two.report(hers[1], "ham")
        two.report(invoice(4), "spam", HER)
        two.report(invoice(5), "spam", OTHER)
        queue.Writer(queue.home(two.state), None).add("ham", OTHER, "Junk", [hers[2]])
        assert "2 entries of the history" in one.run("erase", "--dry-run", HER)
        assert "when they return: two." in one.run("erase", HER)
        assert "erasing" in one.run("status")
        assert NAME not in one.all_bytes() and NAME in two.all_bytes()

    two.run("dovecot", "drain")
    assert_agree(one, two)
    for place in (one, two, cluster):
        assert NAME not in place.all_bytes() and copy not in place.all_bytes()
    assert one.counts() == (121, 120) and one.claims(invoice(5)) == [(OTHER, True)]
    assert [entry["id"] for entry in one.history()] == [kept]
    assert one.json("status")["generations"] == [2] and "erasing" not in one.run("status")
    assert not own(one, answer(HER), "partner.example") and not own(two, answer(HER), "partner.example")


def test_the_names_go_with_a_node_that_never_returns(cluster, one, two):
    one.run("erase", HER)
    assert NAME in cluster.all_bytes()
    one.run("cluster", "remove", "two")
    assert NAME not in cluster.all_bytes()


@pytest.mark.parametrize("is_elsewhere", [False, True])
def test_an_open_transaction_that_keeps_the_bytes_fails_the_erasure(cluster, one, monkeypatch, is_elsewhere):
    """A reader of this database does that, and so does a writer to any other of the server's."""
    scanned(one, [invoice(2)], sender=HER)
    one.run("cluster", "sync")
    with cluster.server.connect("postgres" if is_elsewhere else cluster.database) as other, monkeypatch.context() as m:
        m.setattr(session, "_WIPING_PATIENCE", 0.5)
        other.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
        other.execute("SELECT pg_current_xact_id()" if is_elsewhere else "SELECT 1")
        refused = one.attempt("erase", HER)
        assert NAME in cluster.all_bytes()
        assert refused.status == 2 and "keeps a transaction open" in refused.err
    one.run("erase", HER)
    assert NAME not in cluster.all_bytes()


def test_names_that_the_last_node_could_not_wipe_go_later(cluster, one, two, monkeypatch):
    one.run("erase", HER)
    with cluster.server.connect(cluster.database) as backup, monkeypatch.context() as patch:
        patch.setattr(session, "_WIPING_PATIENCE", 0.5)
        backup.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        assert "keeps a transaction open" in two.attempt("cluster", "sync").err
    assert NAME in cluster.all_bytes()
    link.expire(one.config)
    assert NAME not in cluster.all_bytes()
