"""What each thing that a user does in a mail client teaches."""

import itertools
import os
import shutil
import smtplib

import pytest

from knn_milter.dovecot import meaning
from knn_milter.imap.account import FILED
from tests.dovecot.office import office_with, quoted
from tests.servers.dovecot import BARE_USER, OTHER_USER, SHIPPED, USER
from tests.site import letter

MARKED = """\
namespace inbox {
  mailbox Corbeille {
    special_use = \\Trash
  }
  mailbox Ablage {
    special_use = \\Trash
  }
  mailbox "Quarantäne" {
    special_use = \\Junk
  }
}
"""
NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def office(mounts):
    with office_with(MARKED) as office:
        yield office
        assert not office.dovecot.errors()


def fresh(headers=""):
    return letter(f"Offer {next(NUMBERS)}", "Some text.", headers=headers)


WAYS = [
    (["INBOX", "Junk"], "spam"),
    (["Junk"], "spam"),
    (["Trash", "Junk"], "spam"),
    (["INBOX", "Quarantäne"], "spam"),
    (["INBOX", "Junk E-mail"], "spam"),
    (["INBOX", "Junk", "INBOX"], "ham"),
    (["INBOX", "Quarantäne", "INBOX"], "ham"),
    (["INBOX", "Junk", "INBOX", "Junk"], "spam"),
    # Deleting or sorting, whatever the folder is called and whether or not it is marked
    *(
        (["INBOX", "Junk", name], "spam")
        for name in ("Trash", "Corbeille", "Ablage", "Papierkorb", "Gelöschte Elemente", "Bin", "Deleted", "Sbwriel")
    ),
    (["INBOX", "Junk", "INBOX.Papierkorb"], "spam"),
    (["INBOX", "Junk", "Junk.Kept"], "spam"),
    (["INBOX", "Junk", "Archive"], "spam"),
    (["INBOX", "Junk", "Quarantäne"], "spam"),
    (["INBOX", "Trash"], None),
    (["INBOX", "Trash", "INBOX"], None),
    (["INBOX", "Spamhaus"], None),
    # Undoing
    (["Projekte.Zürich", "Junk", "Projekte.Zürich"], "ham"),
    (["Projects", "Junk", "Sbwriel"], "spam"),
    (["Papierkorb", "Junk", "Papierkorb"], "spam"),
    (["Ablage", "Junk", "Ablage"], "spam"),
]


def test_only_a_plain_report_or_rescue_teaches(office):
    messages = [fresh() for _ in WAYS]
    for raw, (way, _) in zip(messages, WAYS, strict=True):
        office.carry(raw, *way)
    assert list(zip((way for way, _ in WAYS), office.said(*messages), strict=True)) == WAYS


def test_a_rescue_needs_no_earlier_report(office):
    office.dovecot.fill("Junk", [raw := fresh()])
    office.dovecot.act("Junk", "COPY", "*", "INBOX")
    assert office.said(raw) == ["ham"]


def test_a_move_back_is_an_undo_only_at_once(office):
    early, late = fresh(), fresh()
    for raw, wait in ((early, 0), (late, meaning.UNDO_SECONDS + 1)):
        office.carry(raw, "Projects", "Junk")
        office.settle()
        for origin in office.site.state.glob("reports/*.origin"):
            os.utime(origin, (origin.stat().st_mtime - wait,) * 2)
        office.dovecot.act("Junk", "MOVE", "*", "Projects")
    assert office.said(early, late) == ["ham", "spam"]


def test_saving_into_the_inbox_rescues_only_what_was_in_this_users_junk(office):
    stored, quick, others, imported = fresh(), fresh(), fresh(), fresh("X-Spam-Flag: YES\nX-Spam-Status: Yes, hits=9\n")
    office.carry(stored, "INBOX", "Junk")
    office.carry(others, "INBOX", "Junk", user=OTHER_USER)
    office.settle()
    office.carry(quick, "INBOX", "Junk")
    for raw in (quick, stored, others, imported):
        office.carry(raw, "INBOX")
    assert office.said(stored, quick, others, imported) == ["ham", "ham", None, None]
    assert office.said(others, user=OTHER_USER) == ["spam"]


def test_what_the_imap_command_filed_is_no_report_until_it_has_been_taken_out(office):
    raw = fresh()
    office.carry(raw, "INBOX", "Junk", flags=f"({FILED} \\Flagged $Label1)")
    assert office.said(raw) == [None]
    office.dovecot.act("Junk", "MOVE", "*", "INBOX")
    assert list(office.dovecot.messages("INBOX").values())[-1] == (raw, {"\\Flagged", "$Label1"})
    assert office.said(raw) == ["ham"]
    office.dovecot.act("INBOX", "MOVE", "*", "Junk")
    assert office.said(raw) == ["spam"]


def test_a_large_move_is_all_the_users_reports(office):
    messages = [fresh() for _ in range(150)]
    with office.dovecot.login() as imap:
        imap.create("Many")
    office.dovecot.fill("Many", messages)
    office.dovecot.act("Many", "MOVE", "1:*", "Junk")
    office.dovecot.act("Junk", "MOVE", "*", "INBOX")
    assert sorted(office.said(*messages)) == ["ham"] + ["spam"] * 149


def test_spam_is_delivered_to_the_marked_folder_and_a_domain_can_be_added(mounts, tmp_path):
    shipped = shutil.copytree(SHIPPED, tmp_path / "files")
    for conf in shipped.glob("*.conf"):
        text = conf.read_text().replace("dovecot/knn-milter-receive", "dovecot/knn-milter-receive --domain example.com")
        conf.write_text(text)
    settings = 'namespace inbox {\n mailbox Junk {\n special_use =\n }\n mailbox "Indésirables" {\n'
    with office_with(settings + " special_use = \\Junk\n auto = create\n }\n}\n", shipped) as office:
        with smtplib.LMTP("127.0.0.1", office.dovecot.lmtp_port) as lmtp:
            lmtp.sendmail("", USER, fresh("X-Spam-Flag: YES\n"))
        assert len(office.dovecot.messages(quoted("Indésirables"))) == 1
        office.carry(raw := fresh(), "Indésirables", user=BARE_USER)
        assert office.said(raw, user=f"{BARE_USER}@example.com") == ["spam"]
