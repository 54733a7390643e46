import contextlib
import json
import os
import subprocess
import time

import pytest

from knn_milter.mail.envelope import Envelope
from knn_milter.store.history import Entry, Kept, Query, open_history
from knn_milter.verdict import Verdict
from tests.console.office import Office, invoice, scanned
from tests.product.test_meaning import LURE, REWORDED
from tests.samples import samples
from tests.servers.client import Client
from tests.servers.process import wait_for
from tests.site import ENCODER, Site, letter

DAY = 86400


def listed(site, *words):
    return list(map(json.loads, site.run("history", "--json", *words).splitlines()))


def kept(number, copy=None):
    envelope, verdict = Envelope(recipients=("a@example.com",)), Verdict("ham", 0, 0, 0, "vote", ())
    entry = Entry(
        time.time(), f"{number:032x}", f"Q{number}", envelope, "", "", "hi", verdict, "accept", frozenset(), ()
    )
    return Kept(entry, b"", copy)


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("busy"))
    scanned(
        site,
        [letter("Re: Q3_budget, draft", "x", "Ann <Ann+x@Mail.Shop.example>")],
        "b-1@esp.example",
        ["Bob@a.example"],
    )
    scanned(
        site,
        [letter("請求書の送付 Straße §vspam", "x", "ann@shop.example.net")],
        "",
        ["c@b.example", "d@bücher.example"],
        "OTHER",
    )
    return site


@pytest.mark.parametrize(
    ("words", "found"),
    [
        ([], "12"), (["--from", "ann@mail.shop.example"], "1"), (["--from", "Ann <ANN@mail.shop.example>"], "1"),
        (["--from", "b-1@esp.example"], "1"), (["--from", "shop.example"], "1"), (["--from", "@example.net"], "2"),
        (["--from", "ann"], "12"), (["--from", "bob@a.example"], ""), (["--from", "nn@mail.shop.example"], ""),
        (["--to", "bob+news@a.example"], "1"), (["--to", "d@xn--bcher-kva.example"], "2"), (["--to", "b.example"], "2"),
        (["BUDGET"], "1"), (["q3_budget", "dra"], "1"), (["請求書"], "2"), (["STRASSE"], "2"), (["bob@a.example"], "1"),
        (["OTHER0:"], "2"), (["budget", "請求書"], ""), (['" OR *'], ""), (["%"], ""), (["--from", "'\"\udcff\0"], ""),
        (["--verdict", "Ham"], "12"), (["--verdict", "spam"], ""), (["--action", "hold"], ""), (["--limit", "1"], "2"),
        (["--from", "an"], ""), (["--to", "c"], "2"), (["--from", "ann", "--to", "b.example", "strass"], "2"),
        (["--since", "1h"], "12"), (["--since", "2999-01-01"], ""), (["--until", "2 hours ago"], ""),
    ],
)  # fmt: skip
def test_search(busy, words, found):
    assert "".join({"QUEUE0": "1", "OTHER0": "2"}[line["queue_id"]] for line in listed(busy, *words)) == found


def test_an_id_is_explained_as_it_was_and_can_be_learned(trained):
    before = trained.json("explain", *trained.files([invoice(1)]), "--user", "staff@example.com")
    (name,) = scanned(trained, [invoice(1)])
    assert trained.run("learn", "--ham", name).startswith("1 added")
    for word in (name, name.upper(), f"id={name}", "QUEUE0"):
        then = trained.json("explain", word)
        assert [then[key] for key in ("id", "score", "shares", "text")] == [
            before[key] for key in ("id", "score", "shares", "text")
        ]
    assert then["neighbours"] == before["neighbours"][:5] and then["claims"][0]["label"] == "ham"
    assert then["verdict"] == "spam" and trained.json("explain", name, "--now")["verdict"] == "ham"
    assert trained.flagged([invoice(2)]) == [False]


@pytest.mark.parametrize(("copies", "learned"), [("flagged", [0, 2]), ("all", [0, 0]), ("none", [2, 2])])
def test_which_copies_are_kept(trained, copies, learned):
    trained.configure(history={"copies": copies})
    ids = scanned(trained, [*samples(True, 1, 5), *samples(False, 1, 5)])
    assert [bool(trained.json("explain", name)["text"]) for name in ids] == [status == 0 for status in learned]
    attempts = [trained.attempt("learn", "--spam", name) for name in ids]
    assert [done.status for done in attempts] == learned
    assert all("history.copies" in done.err for done in attempts if done.status)
    assert "neither in the last 14 days" in trained.attempt("explain", "0" * 32).err


def test_it_is_private_and_can_be_turned_off(site):
    scanned(site, [invoice(1)])
    assert {path.stat().st_mode & 0o777 for path in site.state.glob("history*")} == {0o660}
    site.configure(history={"days": 0})
    scanned(site, [invoice(2)])
    assert list(site.state.glob("history*")) == [] and "history.days" in site.attempt("history").err


def test_old_days_go(site, monkeypatch):
    site.state.mkdir()
    now = time.time()
    with contextlib.closing(open_history(site.config)) as history:
        for ago in (16, 14.001, 13, 0):
            monkeypatch.setattr(time, "time", lambda ago=ago: now - ago * DAY)
            history.add([kept(int(ago))])
        history.expire()
        assert [found.entry.queue_id for found in history.search(Query())] == ["Q0", "Q13"]
    assert not any(b"Q16" in path.read_bytes() for path in site.state.iterdir())


def test_the_cap_holds_and_paging_crosses_files(site):
    site.state.mkdir()
    site.configure(history={"max_megabytes": 10})
    with contextlib.closing(open_history(site.config)) as one, contextlib.closing(open_history(site.config)) as other:
        for number in range(600):
            (one, other)[number % 2].add([kept(number, os.urandom(40_000))])
        assert 5e6 < sum(path.stat().st_size for path in site.state.iterdir()) < 11e6
        paged, after = [], ""
        while found := next(one.search(Query("hi", after=after)), None):
            paged, after = [*paged, int(found.entry.queue_id[1:])], found.key
    assert sorted(paged) == list(range(600 - len(paged), 600)) and len(paged) > 100


@pytest.mark.parametrize(
    "spoil",
    [lambda data: b"junk" * 5000, lambda data: data[:9000], lambda data: data[:8192] + b"\xff" * (len(data) - 8192)],
)
def test_damage_costs_only_that_file(trained, spoil):
    scanned(trained, [invoice(1)])
    (path,) = trained.state.glob("history*.sqlite")
    path.write_bytes(spoil(path.read_bytes()))
    assert listed(trained) == []
    assert trained.run("learn", "--spam", *trained.files([invoice(1)])).startswith("1 added")
    ids = scanned(trained, [invoice(2)])
    assert [line["id"] for line in listed(trained)] == ids


def test_a_full_disk_loses_no_mail_and_no_example(mounts, trained, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=60m", "tmpfs", disk], check=True)
    try:
        subprocess.run(["cp", "-a", trained.state, disk], check=True)
        with Office(disk / "state") as office:

            def is_judged(number):
                with Client(office.socket) as client:
                    return client.send(invoice(number)).added["X-Spam-Flag"] == "YES"

            assert is_judged(1) and wait_for(lambda: office.history("invoice", "1"))
            with contextlib.suppress(OSError):
                (disk / "filler").write_bytes(bytes(60 << 20))
            assert all(map(is_judged, range(2, 30)))
            wait_for(lambda: "the disk is nearly full" in office.log(), "the warning")
            (disk / "filler").unlink()
            assert is_judged(30) and wait_for(lambda: office.history("invoice", "30"))
            assert office.history("invoice", "1") and b"120 spam, 120 ham" in office.run("status").stdout
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_neighbours_by_meaning_are_kept_too(site):
    site.configure(meaning={"model": str(ENCODER)})
    site.train(100, 100).learn([LURE], [], "--user", "staff@example.com")
    now = site.json("explain", *site.files([REWORDED]), "--user", "staff@example.com")
    then = site.json("explain", *scanned(site, [REWORDED]))
    assert now["by_meaning"] and (then["by_meaning"], then["shares"]) == (now["by_meaning"], now["shares"])
