"""What one node does, the others have."""

import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from knn_milter.cluster import link
from knn_milter.policy import console_lists
from knn_milter.policy.console_lists import Listed
from knn_milter.store import Store
from knn_milter.store.history import Query, open_history, own_history
from knn_milter.web import jobs
from tests.cluster.nodes import assert_agree, id_of
from tests.console.office import invoice, scanned
from tests.product.test_correspondents import answer, own, send
from tests.samples import samples
from tests.servers.dovecot import PASSWORD, USER, Dovecot
from tests.site import Site, letter

UNSEEN = [*samples(True, 10, seed=5), *samples(False, 10, seed=5), invoice(1), invoice(2)]


def scores(site):
    return [verdict["score"] for verdict in site.check(UNSEEN)]


def test_each_kind_of_change_gives_both_nodes_the_same_scores(one, two):
    steps = [
        lambda: one.report(invoice(1), "ham"),
        lambda: two.run("forget", id_of(invoice(1))),
        lambda: one.learn(samples(True, 220, seed=2), samples(False, 220, seed=2)),
        lambda: (two.learn(samples(True, 20, seed=3)), two.run("maintain", "--force")),
        lambda: one.run("rollback", "1"),
    ]
    before = scores(one)
    assert scores(two) == before
    for step in steps:
        step()
        assert scores(one) == scores(two) != before
        before = scores(one)
    assert_agree(one, two)


def test_empty_nodes_need_no_command_and_fit_one_model(cluster):
    one, two = cluster.node("one"), cluster.node("two")
    one.learn(spam=samples(True, 120))
    two.learn(ham=samples(False, 120))
    assert one.counts() == (120, 120)
    assert one.generation() == two.generation() == 1
    assert [node["commits_behind"] for node in one.json("status")["cluster"]["nodes"] if node["is_this_one"]] == [0]


def test_a_store_moves_in_and_out_whole(cluster, trained_state):
    one = cluster.node("one")
    shutil.copytree(trained_state, one.state)
    one.configure(cluster={})
    [past] = scanned(one, [invoice(3)])
    send(one)
    console_lists.add(one.state, Listed("pest.example", is_allowed=False))
    alone = scores(one)
    one.configure()
    refused = one.attempt("learn", "--spam", *one.files([invoice(4)]))
    assert refused.status == 2 and "cluster join" in refused.err
    assert "now holds" in one.run("cluster", "join")
    assert "up to date" in one.run("cluster", "join")

    two = cluster.node("two")
    two.run("cluster", "sync")
    assert scores(two) == alone
    assert [entry["id"] for entry in two.history()] == [past]
    assert console_lists.entries(two.state) == [Listed("pest.example", False)]
    assert own(two, answer(), "partner.example") == {"CORRESPONDENT"}

    one.report(invoice(1), "ham")
    assert "of its own: 120 spam, 121 ham" in two.run("cluster", "leave")
    two.configure(cluster={})
    assert scores(two) == scores(one)
    two.report(invoice(5), "ham")
    assert (one.counts(), two.counts()) == ((120, 121), (120, 122))
    assert [node["name"] for node in one.json("status")["cluster"]["nodes"]] == ["one"]


@pytest.mark.parametrize("number", [1, 2])
def test_a_store_of_an_earlier_release_moves_in(cluster, number):
    one, two = cluster.node("one"), cluster.node("two")
    one.state.mkdir()
    with tarfile.open(Path(__file__).parents[1] / "stores" / f"format-{number}.tar.xz") as archive:
        (one.state / "data.mdb").write_bytes(archive.extractfile("state/data.mdb").read())
        expected = json.load(archive.extractfile("expected.json"))
    assert "now holds" in one.run("cluster", "join")
    assert scores(two) == scores(one)
    two.run("export", two.folder / "export")
    assert (two.folder / "export/index.claims").read_text() == expected["claims"]
    assert "Published generation 3" in two.run("maintain", "--force")
    assert_agree(one, two)
    assert one.json("status")["examples"] == expected["status"]


def test_imap_teaches_the_cluster(mounts, one, two):
    with Dovecot() as dovecot:
        (two.folder / "password").write_text(PASSWORD)
        login = {"host": "127.0.0.1", "port": dovecot.port, "user": USER, "password_file": "password"}
        two.configure(imap=login | {"ca_file": str(dovecot.certificate)})
        dovecot.append("Junk", invoice(1))
        assert "1 added" in two.run("imap")
    assert one.counts() == (121, 120)


def test_a_second_store_adds_its_examples(cluster, one):
    two = cluster.node("two")
    two.configure(cluster={})
    two.learn(samples(True, 3, seed=9), samples(False, 120))
    two.report(samples(True, 1)[0], "ham", "ann@example.com")
    send(two)
    console_lists.add(two.state, Listed("pest.example", is_allowed=False))
    jobs.change_list(one.config, Listed("bore.example", is_allowed=False), True)
    two.configure()
    assert "are added" in two.run("cluster", "join")
    assert_agree(one, two)
    assert one.counts() == (122, 121)
    assert one.claims(samples(True, 1)[0]) == [("", True), ("ann@example.com", False)]
    assert {each.text for each in console_lists.entries(one.state)} == {"pest.example", "bore.example"}
    assert own(one, answer(), "partner.example") == {"CORRESPONDENT"}


def test_a_copy_cannot_be_changed_without_its_cluster(one):
    one.configure(cluster={})
    refused = one.attempt("learn", "--spam", *one.files([invoice(4)]))
    assert refused.status == 2 and "belongs to a cluster" in refused.err
    assert "--force" in one.attempt("cluster", "leave").err
    one.run("cluster", "leave", "--force")
    assert "1 added" in one.report(invoice(4))


def test_a_lost_copy_and_a_long_absence_are_made_good(cluster, one, two):
    one.run("forget", id_of(samples(True, 1)[0]))
    one.report(invoice(1))
    cluster.ask("UPDATE commits SET at = now() - interval '40 days'")
    link.expire(one.config)
    assert cluster.ask("SELECT count(*) FROM commits") == [(1,)]
    assert cluster.ask("SELECT 1 FROM entries WHERE value IS NULL") == []
    assert_agree(one, two)
    (two.state / "data.mdb").unlink()
    assert_agree(one, two)
    assert len(cluster.ask("SELECT 1 FROM nodes")) == 2


def test_history_and_signals_serve_on_any_node(one, two):
    quiet = letter("Minutes of Tuesday", "The minutes follow.")
    flagged, _ = scanned(one, [invoice(7), quiet], recipients=["ann@example.com"], queue_id="AAAAAA")
    scanned(two, [invoice(8)], queue_id="BBBBBB")
    assert_agree(one, two)
    assert [entry["queue_id"] for entry in two.history()] == ["AAAAAA0", "AAAAAA1", "BBBBBB0"]
    assert "Invoice 7" in two.run("explain", "AAAAAA0")
    assert "1 added" in two.run("learn", "--ham", flagged)
    two.report(quiet, "ham")
    with Store(two.state, readonly=True) as store:
        assert store.message(id_of(quiet)).signals.envelope.client_ip == "192.0.2.1"
        assert store.owners()[id_of(quiet)] == ["ann@example.com"]


def test_the_shared_history_answers_as_a_servers_own(one):
    mail = [letter(f"Café {n} o'clock {'x' * 290}", "Text.", f"p{n % 7}@a{n % 3}.sub.example") for n in range(450)]
    ids = scanned(one, [*mail, invoice(1)], recipients=["ann+x@bücher.example", f"{'y' * 3000}@{'z' * 3000}.example"])
    one.run("cluster", "sync")
    queries = [
        Query(), Query("café"), Query("CAFÉ 17"), Query("o'clo"), Query(ids[5].upper()), Query("QUEUE33"),
        Query(sender="p3@a1.sub.example"), Query(sender="sub.example"), Query(recipient="ann@bücher.example"),
        Query(recipient="ann"), Query(verdict="spam"), Query(action="hold"), Query("nowhere"), Query(until=1),
        Query("'\\&"),
    ]  # fmt: skip
    shared, alone = open_history(one.config), own_history(one.config)
    for query in queries:
        assert [each.entry for each in shared.search(query)] == [each.entry for each in alone.search(query)], query
    found = list(shared.search(Query()))
    assert len(found) == 451 and list(shared.search(Query(after=found[300].key))) == found[301:]
    assert shared.get(found[0].key) == alone.get(next(alone.search(Query())).key)
    assert sorted(alone.counts()) == sorted(shared.counts()) != []
    shared.close()

    for path in one.state.glob("history-*"):
        path.unlink()
    one.run("cluster", "sync")
    assert one.history() == []


def test_correspondents_are_known_to_all(cluster, one, two):
    send(two)
    assert_agree(two, one)
    assert (one.state / "recent.key").read_bytes() == (two.state / "recent.key").read_bytes()
    assert own(one, answer(), "partner.example") == {"CORRESPONDENT"}
    (one.state / "recent.sqlite").unlink()
    one.run("cluster", "sync")
    assert own(one, answer(), "partner.example") == {"CORRESPONDENT"}


def test_the_consoles_lists_are_shared(one, two):
    pest = Listed("someone@elsewhere.example", is_allowed=False)
    jobs.change_list(one.config, pest, True)
    assert two.flagged([letter("Minutes", "The minutes follow.")]) == [True]
    jobs.change_list(two.config, pest, False)
    assert one.flagged([letter("Minutes", "The minutes follow.")]) == [False]


def test_only_one_timer_runs_the_night(one, two):
    assert "Published generation 2" in one.run("maintain", "--if-due")
    assert "Nothing to do" in two.run("maintain", "--if-due")
    assert "Published generation 3" in two.run("maintain")


def test_a_single_server_never_loads_psycopg(tmp_path, trained_state):
    site = Site(tmp_path)
    shutil.copytree(trained_state, site.state)
    [path] = site.files([invoice(1)])
    commands = [["learn", "--ham", str(path)], ["status"], ["history"], ["explain", str(path)], ["doctor"]]
    program = (
        "import sys, knn_milter.daemon.supervisor; from knn_milter.cli import main\n"
        f"for words in {commands}: main(['-c', {str(site.settings)!r}, *words])\n"
        "print('loaded:', [name for name in sys.modules if name.startswith(('psycopg', 'knn_milter.store.cluster'))])"
    )
    out = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert "1 added" in out and out.endswith("loaded: []\n")
