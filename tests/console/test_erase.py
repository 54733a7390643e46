import base64
import contextlib
import os
import random
import subprocess
import tarfile
from pathlib import Path

import pytest

from knn_milter.dovecot import queue
from knn_milter.mail.envelope import Envelope
from knn_milter.mail.message import read_message
from knn_milter.mail.person import Person
from knn_milter.mail.sources.owners import owners_of
from knn_milter.service.remembering import Rememberer
from knn_milter.store import Store
from knn_milter.store.history import Query, open_history
from tests.console.office import Office, invoice, scanned
from tests.samples import samples
from tests.servers.client import Client
from tests.servers.process import wait_for
from tests.site import letter

HER = "zenobia@example.com"


def maildir(site, place, mail):
    for part in ("cur", "new", "tmp"):
        (site.folder / place / part).mkdir(parents=True)
    for path in site.files(mail):
        path.rename(site.folder / place / "cur" / path.stem)
    return site.folder / place


def all_bytes(site):
    return b"".join(path.read_bytes() for path in site.state.rglob("*") if path.is_file())


def pieces(data):
    return [data[at : at + 24] for at in range(len(data) // 2, len(data) - 24, 100)]


@pytest.mark.parametrize(
    ("path", "head", "owners"),
    [
        ("/home/ann/Maildir/.Junk/cur/1", b"", ["ann"]),
        ("/var/vmail/example.com/ann/Maildir/cur/1", b"", ["ann@example.com"]),
        ("/var/vmail/example.com/ann/.Junk/new/1", b"", ["ann@example.com"]),
        ("/srv/mail/Ann@example.com/cur/1", b"", ["ann@example.com"]),
        ("/var/mail/ann", b"", ["ann"]),
        ("/home/ann/mail/Junk", b"", ["ann"]),
        (
            "/home/ann/corpus/1",
            b"Delivered-To: <B+x@a.example>\r\nX-Original-To: c@a.example\r\n",
            ["b@a.example", "c@a.example"],
        ),
        ("", b"Subject: x\n\nDelivered-To: b@a.example\n", []),
    ],
)
def test_whose_mail_it_is(path, head, owners):
    assert list(owners_of(path, head)) == owners


@pytest.mark.parametrize(
    "text",
    [
        "<Ann@Example.com>",
        "ann+x@example.com.",
        "?u=ann%40example.com",
        "l-ann=example.com@b.example",
        '"ann"@example.com',
    ],
)
def test_an_address_is_found(text):
    assert Person(["ann@example.com"]).is_in(text)


@pytest.mark.parametrize(
    "text",
    [
        "joann@example.com",
        "jo.ann@example.com",
        "ann@example.com.au",
        "ann@example.community",
        "ann@a.example.com",
        "jo+ann@example.com",
    ],
)
def test_another_is_not(text):
    assert not Person(["ann@example.com"]).is_in(text)


def test_all_of_a_person_goes_while_the_service_runs_and_reports_come(trained):
    site, shared = trained, samples(True, 1, 41)
    imported, delivered = (
        samples(False, 30, 40),
        [b"Delivered-To: Zenobia+x@example.com\n" + raw for raw in samples(False, 5, 42)],
    )
    quoting = b"Content-Transfer-Encoding: base64\nSubject: hi\n\n" + base64.encodebytes(f"Write to {HER}".encode())
    site.run(
        "learn", "--ham", maildir(site, "example.com/zenobia/Maildir", imported), site.folder_of([*delivered, quoting])
    )
    site.run("learn", "--spam", *site.files([*samples(True, 2, 43), *shared]), "--user", HER)
    site.run("learn", "--spam", *site.files(shared), "--user", "other@example.com")
    site.run("maintain", "--force")
    assert [each["user"] for each in site.json("status")["reporters"]] == ["other@example.com", HER]
    ids = [read_message(raw).id for raw in (*imported, *delivered, quoting, *samples(True, 2, 43))]
    with Store(site.state, readonly=True) as store:
        traces = [piece for copy in store.copies(ids) for piece in pieces(copy)[:2]]
        traces += [piece for piece in pieces(store.model(as_fitted=True)[1])[:200] if len(set(piece)) > 18]
    with contextlib.closing(Rememberer(site.config)) as rememberer:
        rememberer.sent(read_message(letter("x", "y", HER)), Envelope(sender=HER, recipients=("friend@far.example",)))

    with Office(site.state) as office:
        for raw, recipient in ((invoice(1), HER), (invoice(2, HER), "b@example.com"), (invoice(3), "b@example.com")):
            with Client(office.socket) as client:
                client.send(raw, recipients=[recipient])
        wait_for(lambda: len(office.history()) == 3)
        writer = queue.Writer(queue.home(site.state), None)
        writer.add("spam", HER, "INBOX", [invoice(4)])
        writer.add("spam", "b@example.com", "INBOX", [invoice(5)])
        before = all_bytes(site)
        assert sum(trace in before for trace in traces) > 0.9 * len(traces)

        counted = site.run("erase", "--dry-run", f"Z <{HER.upper()}>")
        for line in ("38 examples (2 spam, 36 ham)", "1 reports or copies", "2 entries of the h", "1 queued"):
            assert f" {line}" in counted
        assert site.counts() == (123, 156)

        erasing, reports = subprocess.Popen(site.command("erase", HER), stdout=subprocess.PIPE), 0
        while erasing.poll() is None:
            reports += 1
            site.run(
                "learn", "--ham", *site.files([samples(False, reports, 44)[-1]]), "--user", f"u{reports}@example.com"
            )
            with Client(office.socket) as client:
                assert client.send(invoice(6)).added["X-Spam-Flag"] == "YES"
        assert erasing.returncode == 0 and erasing.stdout.read().decode().splitlines()[1:8] == counted.splitlines()[1:8]
        after = all_bytes(site)

    assert b"zenobia" not in after.lower() and b"zenobia".hex().encode() not in after
    assert not [trace for trace in traces if trace in after]
    assert site.counts() == (121, 120 + reports) and len(site.json("status")["generations"]) == 1
    assert site.json("explain", read_message(shared[0]).id)["claims"][0]["user"] == "other@example.com"
    with contextlib.closing(open_history(site.config)) as history:
        assert [len(list(history.search(Query(f"invoice {number}")))) for number in (1, 2, 3)] == [0, 0, 1]
    assert "   0 remembered" in site.run("erase", HER, "--dry-run") and "   0 remembered" not in counted
    assert len(queue.waiting([queue.home(site.state)])) == 1


def test_a_login_is_taken_for_an_address_only_on_evidence(site):
    mail = [letter(f"n{n}", "text", headers="Cc: ann@example.com\n" * (n < 2)) for n in range(3)]
    site.run("learn", "--ham", maildir(site, "home/ann/Maildir", mail))
    assert "3 examples (0 spam" in site.run("erase", "--dry-run", "ann@example.com")
    stranger = site.run("erase", "--dry-run", "ann@elsewhere.example")
    assert " 0 examples (0 spam" in stranger and "3 examples are from the mailbox of the login ann" in stranger


def test_owners_survive_an_export_and_come_from_the_envelope(site, tmp_path):
    scanned(site, [invoice(1)], recipients=[HER])
    site.run("learn", "--ham", *site.files([invoice(1)]))
    site.run("export", tmp_path / "export")
    site.configure(state_dir="other")
    site.run("learn", "--index", tmp_path / "export/index")
    assert " 1 examples" in site.run("erase", HER) and site.counts() == (0, 0)


@pytest.mark.parametrize("number", [1, 2])
def test_an_older_store_is_searched_by_its_headers(site, number):
    with tarfile.open(Path(__file__).parents[1] / f"stores/format-{number}.tar.xz") as archive:
        archive.extractall(site.folder / "unpacked")
    next((site.folder / "unpacked").rglob("data.mdb")).parent.rename(site.state)
    with Store(site.state, readonly=True) as store:
        recipients = [store.message(example.id).header(b"to").decode() for example in store.snapshot()[1]]
    site.run("erase", recipients[0])
    with Store(site.state, readonly=True) as store:
        left = [store.message(example.id).header(b"to").decode() for example in store.snapshot()[1]]
    assert recipients[0] not in left and len(left) < len(recipients)


def test_wiping_keeps_every_value_and_no_other(tmp_path):
    rng, present, gone = random.Random(1), {}, []
    with Store(tmp_path) as store:
        for _ in range(6):
            for _ in range(5):
                with store.transaction(write=True) as txn:
                    for key in (b"%d" % rng.randrange(900) for _ in range(200)):
                        gone += [present.pop(key)] if key in present else []
                        txn.delete("copies", key)
                        if rng.random() < 0.6:
                            present[key] = os.urandom(rng.choice([16, 101, 1500, 2100, 9000]))
                            txn.put("copies", key, present[key])
            store.wipe()
            with store.transaction(write=True) as txn:
                txn.set_meta(clock=rng.random())
            with store.transaction() as txn:
                assert dict(txn.items("copies")) == present
    data = (tmp_path / "data.mdb").read_bytes()
    assert not [value for value in gone[-600:] if value[:12] in data or value[-12:] in data]
