"""Which folders `learn` takes for which label, and what it says of them."""

import gzip
import os
from pathlib import Path

import pytest
from imapclient import imap_utf7

from knn_milter.mail.sources import find, read_index
from tests.site import Site
from tests.test_sources import as_mbox, mail

JUNK = ["Junk", "Junk E-mail", "Courrier indésirable", "Spamverdacht", "Correo no deseado", "Спам", "迷惑メール"]
TRASH = ["Papierkorb", "Gelöschte Elemente", "Corbeille", "Bin", "Deleted", "Éléments supprimés", "КОРЗИНА", "Koš"]
DOUBTFUL = ["Old spam", "Junk-1", "Papierkorb 2025", "Bulk", "Phishing samples"]
WANTED = ["Archive", "Spamhaus", "Not spam", "Cabin", "Entwürfe", "R&D"]


def utf7(name):
    return imap_utf7.encode(name).decode()


# Where a folder's mail lies, and whether that is an mbox.
LAYOUTS = {
    "maildir++": lambda name: (f"M/.{utf7(name)}/cur/1", False),
    "courier": lambda name: (f"M/.INBOX.{utf7(name)}/cur/1", False),
    "fs": lambda name: (f"M/{utf7(name)}/cur/1", False),
    "mbsync": lambda name: (f"account/{name}/cur/1,U=1:2,S", False),
    "gmail": lambda name: (f"account/[Gmail]/{name}/cur/1", False),
    "offlineimap": lambda name: (f"account/[Gmail].{utf7(name)}/cur/1", False),
    "mutt": lambda name: (f"Mail/{name}", True),
    "thunderbird": lambda name: (f"Mail/INBOX.sbd/{name}", True),
    "apple": lambda name: (f"Mail/{name}.mbox/mbox", True),
}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def put(path, is_mbox=False):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    raw = mail(0, path.encode() + b"\n")
    Path(path).write_bytes(as_mbox([raw]) if is_mbox else raw)
    return path


def paths(purpose, *sources):
    return {item.name for item in find(list(sources), purpose)}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_ham_takes_no_junk_or_trash_and_junk_takes_nothing_else(layout):
    junk, _, wanted = ({put(*layout(name)) for name in names} for names in (JUNK, TRASH + DOUBTFUL, WANTED))
    root = layout("")[0].partition("/")[0]
    if root == "M":
        wanted.add(put("M/cur/1"))
    assert paths("ham", root) == wanted
    assert paths("junk", root) == junk
    Path("index").write_text(f"ham {root}\n")
    assert {item.name for item, _ in read_index("index")} == wanted


def test_what_lies_below_junk_or_trash_or_links_to_them_is_left_out():
    wanted = {put("M/cur/1"), put("M/Projects/Acme/cur/1"), put("Mail/Inbox", True), put("Mail/saved/spam.eml")}
    for path in ("M/.Papierkorb.Acme/cur/1", "M/Corbeille/Acme/cur/1", "M/sieve/a.sieve", "M/cur/2;2,ST"):
        put(path)
    put("Mail/Trash.sbd/Acme", True)
    os.symlink(".Papierkorb.Acme", "M/.Alias")
    Path("Mail/Junk.gz").write_bytes(gzip.compress(as_mbox([mail(0)])))
    for bookkeeping in ("Mail/Drafts", "Mail/Drafts.msf", "Mail/popstate.dat"):
        Path(bookkeeping).touch()
    assert paths("ham", "M", "Mail") == wanted


def test_a_collection_of_spam_is_read_as_spam_and_checked():
    spam, trash = {put("corpus/spam/1"), put("corpus/spam.mbox", True)}, {put("corpus/Trash", True)}
    assert paths("spam", "corpus") == spam
    assert paths("unlabelled", "corpus") == spam | trash


def test_junk_is_read_when_it_is_named_but_not_when_a_wildcard_names_everything():
    inbox, sent, junk, trash = put("A/Inbox", True), put("A/Sent", True), put("A/Junk", True), put("A/Bin/cur/1")
    assert paths("ham", inbox, sent, junk, "A/Bin/") == {inbox, sent}
    assert paths("ham", inbox, "A/Bin") == {inbox, trash}
    assert paths("ham", junk) == {junk}


def test_learn_says_which_folders_it_read(tmp_path):
    site = Site(tmp_path / "site")
    for folder in ("", ".Sent/", f".{utf7('Gelöschte Elemente')}/", ".Spamverdacht/", ".Trash \x1b[2J/"):
        put(f"M/{folder}cur/1")
    done = site.attempt("learn", "--ham", "M", "--junk-in", "M")
    assert done.out.splitlines()[:4] == [
        "Read as spam 1 folder: M/.Spamverdacht",
        "Read as ham 2 folders: M, M/.Sent",
        "Left out 2 folders: M/.Gelöschte Elemente, 'M/.Trash \\x1b[2J'; name one alone to read it",
        "3 added, 0 flipped, 0 already known: 1 spam, 2 ham",
    ]
    assert site.attempt("learn", "--quiet", "--ham", "M") == (0, "", "")


def test_a_thousand_users_folders_take_two_lines(tmp_path):
    for user in range(1000):
        for folder in ("", ".Sent/", ".Junk/" if user % 4 else ".Pourriel/", f".Client {user}/"):
            os.makedirs(f"home/{user}/Maildir/{folder}cur")
    out = Site(tmp_path / "site").run("learn", "--ham", *Path("home").glob("*/Maildir"))
    read, left_out = out.splitlines()[:2]
    assert read.startswith("Read as ham 3,000 folders: Maildir (1,000), .Sent (1,000), ")
    assert left_out.startswith("Left out 1,000 folders: .Junk (750), .Pourriel (250);")
    assert len(out) < 1000


def test_junk_under_another_name_is_pointed_out(tmp_path):
    site = Site(tmp_path / "site")
    put("home/ann/Maildir/.Pourriel/cur/1")
    put("home/bob/Maildir/cur/1")
    done = site.attempt("learn", "--spam", "home/*/Maildir/.Junk")
    assert done.status == 2
    assert "--junk-in" in done.err and "home/ann/Maildir/.Pourriel" in done.err
    for source, words in (("home/bob", "no mail is in a Junk folder"), ("home/bob/Maildir/cur/1", "is no folder")):
        done = site.attempt("learn", "--junk-in", source)
        assert done.status == 2 and words in done.err
    assert site.counts() == (0, 0)
