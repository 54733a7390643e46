"""The `imap` command against a real Dovecot, over TLS."""

import json
import time

import pytest
import yaml

from knn_milter.cli import main
from knn_milter.config.imap import Imap
from knn_milter.imap import account
from knn_milter.imap.memory import remembered
from knn_milter.mail.message import read_message
from tests.samples import samples
from tests.servers.dovecot import PASSWORD, USER, Dovecot

LONG_AGO = time.time() - 5 * 86_400
SEEN = "(\\Seen)"
MARK = b"X-Spam-Flag: YES\n"
GTUBE = b"Subject: test\n\nXJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X\n"
SPAM, HAM = samples(True, 8), samples(False, 8)


@pytest.fixture
def dovecot(mounts):
    with Dovecot() as server:
        yield server


@pytest.fixture
def user(dovecot, tmp_path, capfd):
    return User(dovecot, tmp_path, capfd)


class User:
    def __init__(self, dovecot, folder, capfd):
        self.folder, self.capfd = folder, capfd
        (folder / "password").write_bytes(f"\ufeff{PASSWORD}\r\n".encode())
        self.settings = {"host": "127.0.0.1", "port": dovecot.port, "user": USER}
        self.settings |= {"ca_file": str(dovecot.certificate), "password_file": "password"}

    def run(self, *arguments, status=0, **settings):
        config = self.folder / "config.yaml"
        config.write_text(yaml.safe_dump({"state_dir": "state", "imap": self.settings | settings}))
        result = main(["-c", str(config), *arguments])
        output = "".join(self.capfd.readouterr())
        assert result == status, output
        return output

    def visit(self, *arguments, **settings):
        """The numbers of spam and ham examples afterwards."""
        self.run("imap", *arguments, **settings)
        examples = json.loads(self.run("status", "--json"))["examples"]
        return examples["spam"], examples["ham"]


def test_learns_only_what_a_person_has_reviewed_and_changes_nothing(dovecot, user):
    dovecot.append("Junk", SPAM[0])
    dovecot.append("Junk", MARK + SPAM[1], SEEN, LONG_AGO)
    dovecot.append("INBOX", HAM[0], SEEN, LONG_AGO)
    dovecot.append("INBOX", HAM[1], "(\\Answered)")
    dovecot.append("Junk", MARK + SPAM[2], None, LONG_AGO)  # a filter filed it and nobody looked
    dovecot.append("INBOX", HAM[2], None, LONG_AGO)
    dovecot.append("INBOX", SPAM[3], SEEN)  # opened a moment ago
    dovecot.append("INBOX", SPAM[4], "(\\Seen \\Deleted)", LONG_AGO)
    dovecot.append("INBOX", MARK + SPAM[5], SEEN, LONG_AGO)
    dovecot.append("INBOX", SPAM[0], SEEN, LONG_AGO)  # copied to Junk, not moved
    before = dovecot.messages("INBOX"), dovecot.messages("Junk")
    assert user.visit() == user.visit() == (2, 2)
    assert (dovecot.messages("INBOX"), dovecot.messages("Junk")) == before

    dovecot.act("INBOX", "STORE", 3, "+FLAGS", SEEN)
    assert user.visit() == (2, 2)  # old, but opened only now, and perhaps about to be deleted
    assert user.visit(review_days=0) == (2, 4)


def test_a_move_counts_at_once_in_both_directions(dovecot, user):
    dovecot.append("INBOX", SPAM[0], SEEN, LONG_AGO)
    dovecot.append("Junk", MARK + HAM[0])
    dovecot.append("Junk", MARK + HAM[1])
    assert user.visit() == (0, 1)
    dovecot.act("INBOX", "MOVE", 1, "Junk")
    dovecot.act("Junk", "MOVE", "1:2", "INBOX")
    assert user.run("imap") == "2 added, 1 flipped, 3 moves noticed\n"
    assert user.visit() == (1, 2)


def test_files_new_spam_and_never_learns_its_own_move(dovecot, user):
    dovecot.append("INBOX", GTUBE, None, LONG_AGO)
    dovecot.append("INBOX", HAM[0])
    dovecot.append("INBOX", GTUBE + b"already read\n", SEEN)
    dovecot.append("INBOX", HAM[1], "(\\Deleted)")
    assert user.visit() == (0, 0)
    assert not dovecot.messages("Junk")

    assert user.visit("--move") == (0, 0)
    assert dovecot.messages("Junk") == {1: (GTUBE, {account.FILED})}
    assert [flags for _, flags in dovecot.messages("INBOX").values()] == [set(), {"\\Seen"}, {"\\Deleted"}]

    dovecot.act("Junk", "STORE", 1, "+FLAGS", SEEN)
    dovecot.append("INBOX", GTUBE)  # a second delivery is not a rescue
    assert user.visit("--move") == user.visit("--move") == (0, 0)
    assert len(dovecot.messages("Junk")) == 2

    next((user.folder / "state").glob("imap-*.json")).unlink()
    assert user.visit("--move") == (0, 0)


@pytest.mark.parametrize("visits_between", [0, 1])
def test_rescued_mail_is_learned_and_stays_in_the_inbox(dovecot, user, visits_between):
    dovecot.append("INBOX", GTUBE)
    for _ in range(1 + visits_between):
        user.visit("--move")
    dovecot.act("Junk", "STORE", 1, "FLAGS", "()")  # as on a server without keywords
    dovecot.act("Junk", "MOVE", 1, "INBOX")
    assert user.visit("--move") == user.visit("--move") == (0, 1)
    assert not dovecot.messages("Junk")


def delivered_again(raw):
    return b"Received: from mx.example.net by mx.example.com; Tue, 3 Mar 2026 10:00:00 +0000\n" + raw


RECEIVED_GTUBE = b"Received: from mx.example.net by mx.example.com; Mon, 2 Mar 2026 10:00:00 +0000\n" + GTUBE


def expunge(dovecot, folder, uid):
    dovecot.act(folder, "STORE", uid, "+FLAGS", "(\\Deleted)")
    dovecot.act(folder, "EXPUNGE", uid)


@pytest.mark.parametrize("visits_between", [0, 1])
def test_a_rescue_by_append_and_expunge(dovecot, user, visits_between):
    dovecot.append("INBOX", RECEIVED_GTUBE)
    user.visit("--move")
    dovecot.append("INBOX", RECEIVED_GTUBE)
    for _ in range(visits_between):
        assert user.visit("--move") == (0, 0)
    expunge(dovecot, "Junk", 1)
    assert user.visit("--move") == user.visit("--move") == (0, 1)
    assert not dovecot.messages("Junk")


def test_the_keyword_goes_with_a_rescue_so_that_a_later_report_counts(dovecot, user):
    dovecot.append("INBOX", GTUBE)
    user.visit("--move")
    dovecot.act("Junk", "MOVE", 1, "Trash")
    assert user.visit() == (0, 0)
    dovecot.act("Trash", "MOVE", 1, "INBOX")
    assert user.visit() == (0, 1)
    assert dovecot.messages("INBOX") == {2: (GTUBE, set())}
    dovecot.act("INBOX", "MOVE", 2, "Junk")
    assert user.visit() == (1, 0)


def test_deleting_and_sorting_teach_nothing(dovecot, user):
    dovecot.append("Junk", MARK + SPAM[0])
    dovecot.append("INBOX", HAM[0])
    dovecot.append("INBOX", RECEIVED_GTUBE)
    dovecot.append("INBOX", HAM[1], None, LONG_AGO)
    assert user.visit("--move") == user.visit() == (0, 0)

    # The user deletes one delivery, and another of the same message lands in the other folder.
    dovecot.act("Junk", "MOVE", 1, "Trash")
    dovecot.append("INBOX", delivered_again(SPAM[0]), SEEN, LONG_AGO)
    dovecot.act("INBOX", "MOVE", 1, "Trash")
    dovecot.append("Junk", MARK + delivered_again(HAM[0]))
    # What we filed is deleted and put back, on a server without keywords.
    dovecot.act("Junk", "STORE", 2, "FLAGS", "()")
    dovecot.act("Junk", "MOVE", 2, "Trash")
    # Old mail is opened, and deleted a visit later.
    dovecot.act("INBOX", "STORE", 3, "+FLAGS", SEEN)
    assert user.visit() == (0, 0)
    dovecot.act("Trash", "MOVE", "*", "Junk")
    dovecot.act("INBOX", "MOVE", 3, "Trash")
    assert user.visit() == (0, 0)


def test_emptying_junk_does_not_rescue_what_was_copied_into_it(dovecot, user):
    dovecot.append("INBOX", SPAM[0])
    user.visit()
    dovecot.act("INBOX", "COPY", 1, "Junk")
    assert user.visit() == (1, 0)
    expunge(dovecot, "Junk", 1)
    dovecot.act("INBOX", "STORE", 1, "+FLAGS", SEEN)
    assert user.visit(review_days=0) == (1, 0)


def test_a_server_that_answers_bad_to_the_keyword(dovecot, user, monkeypatch):
    monkeypatch.setattr(account, "FILED", "\\NoSuchFlag")
    with dovecot.login() as imap, pytest.raises(imap.error, match="BAD"):
        imap.select("INBOX")
        imap.uid("STORE", "1", "+FLAGS", f"({account.FILED})")
    dovecot.append("INBOX", GTUBE)
    assert user.visit("--move") == user.visit("--move") == (0, 0)
    assert dovecot.messages("Junk") == {1: (GTUBE, set())}


@pytest.mark.parametrize("failure", ["disconnect-immediately", "no-after"])
def test_a_message_that_cannot_be_fetched_waits_and_holds_up_nothing(mounts, tmp_path, capfd, failure):
    with Dovecot(settings=f"imap_fetch_failure = {failure}") as dovecot:
        user = User(dovecot, tmp_path, capfd)
        for folder, messages in (("Junk", SPAM[:5]), ("INBOX", [HAM[0], GTUBE])):
            dovecot.fill(folder, messages)[len(messages) // 2 - 1].chmod(0)
        first = user.run("imap", "--move")
        assert "UID 2 in Junk" in first and "UID 1 in INBOX" in first
        assert first.startswith("4 added, 0 flipped, 0 moves noticed, 1 moved to Junk")
        for path in (dovecot.folder / "mail").rglob("[cn][ue][rw]/*"):
            path.chmod(0o600)
        assert user.run("imap") == "1 added, 0 flipped, 0 moves noticed\n"


def test_junk_is_found_by_its_mark_or_its_name_and_is_never_trash(mounts, tmp_path, capfd):
    unmarked = "namespace inbox {\n mailbox Junk {\n special_use =\n auto = no\n }\n"
    marked = " mailbox Ablage {\n special_use = \\Trash\n }\n mailbox Sperre {\n special_use = \\Junk\n }\n}"
    with Dovecot(settings=unmarked + marked) as dovecot:
        user = User(dovecot, tmp_path, capfd)
        steps = [("Projects.Spam", []), ("Ind&AOk-sirables", SPAM[:1]), ("Sperre", SPAM[1:2])]
        for count, (folder, messages) in enumerate(steps):
            with dovecot.login() as imap:
                imap.create(folder)
            dovecot.fill(folder, messages)
            if messages:
                assert user.visit() == (count, 0)
            else:
                assert "no Junk folder" in user.run("imap", status=2)
        with dovecot.login() as imap:
            imap.create("Ablage")
        assert "holds deleted mail" in user.run("imap", status=2, junk="Ablage")
        assert "teach it as ham" in user.run("imap", status=2, inbox="Trash")


def test_the_memory_of_an_earlier_release_is_used(dovecot, user):
    dovecot.append("INBOX", SPAM[0])
    dovecot.append("Junk", MARK + HAM[0])
    dovecot.append("Junk", MARK + SPAM[1])
    user.visit()
    [path] = (user.folder / "state").glob("imap-*.json")
    folders = json.loads(path.read_text())[:2]
    path.write_text(json.dumps([{key: value[:3] for key, value in folder.items()} for folder in folders]))
    dovecot.act("INBOX", "MOVE", 1, "Junk")
    dovecot.act("Junk", "MOVE", 1, "INBOX")
    assert user.run("imap") == "2 added, 0 flipped, 2 moves noticed\n"
    expunge(dovecot, "Junk", 2)
    dovecot.append("INBOX", delivered_again(SPAM[1]))
    assert user.visit() == (1, 1)


def test_renumbered_folders_are_not_taken_for_moves(dovecot, user):
    dovecot.append("INBOX", GTUBE)
    dovecot.append("INBOX", HAM[0])
    user.visit("--move")
    dovecot.act("Junk", "STORE", 1, "FLAGS", "()")
    user.visit()
    for index in (dovecot.folder / "mail").rglob("dovecot*"):
        if "uidvalidity" not in index.name:
            index.unlink()
    assert user.run("imap") == "0 added, 0 flipped, 0 moves noticed\n"


def test_starttls_and_a_folder_with_an_awkward_name(dovecot, user):
    with dovecot.login() as imap:
        imap.create('"Courrier ind&AOk-sirable &- co"')
    dovecot.append('"Courrier ind&AOk-sirable &- co"', SPAM[0])
    assert user.visit(junk="Courrier indésirable & co", security="starttls", port=dovecot.starttls_port) == (1, 0)


def test_long_mail_and_long_folders_come_in_pieces(dovecot, user, monkeypatch):
    monkeypatch.setattr(account, "_FETCH_BYTES", 300)
    for raw in SPAM[:4]:
        dovecot.append("Junk", raw)
    assert user.visit(max_messages=3) == (3, 0)
    user.run("forget", *(read_message(raw).id for raw in SPAM[1:4]))
    assert user.visit(max_messages=3) == (0, 0)


def test_each_fault_names_its_cure(dovecot, user):
    (user.folder / "wrong").write_text("wrong\n")
    starttls = {"security": "starttls", "port": dovecot.starttls_port}
    for settings, words in [
        ({"ca_file": None}, "is not trusted"),
        ({"ca_file": None} | starttls, "is not trusted"),
        ({"host": "localhost"}, "is not trusted"),
        ({"ca_file": "password"}, "imap.ca_file"),
        ({"port": dovecot.starttls_port}, "imap.security"),
        ({"host": ""}, "imap.host is not set"),
        ({"password_file": "absent"}, "imap.password_file: cannot read"),
    ]:
        assert words in user.run("imap", status=2, **settings)
    assert USER not in dovecot.log()  # the password went nowhere
    assert "cannot log in" in user.run("imap", status=2, password_file="wrong")
    assert "cannot open the folder" in user.run("imap", status=2, junk="Absent")
    assert "the same folder" in user.run("imap", status=2, junk="inbox")


def test_one_run_at_a_time(user):
    user.visit()
    with remembered(user.folder / "state", f"127.0.0.1 {USER} {Imap.inbox} "):
        assert "is at work" in user.run("imap", status=2)
