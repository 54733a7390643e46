"""Postfix, the milter and Dovecot together, with the files of etc/dovecot/."""

import json
import shutil

import pytest

from tests.samples import samples
from tests.servers.dovecot import SERVICE_USER, Dovecot
from tests.servers.postfix import Postfix
from tests.servers.process import wait_for
from tests.servers.serve import Serve

# Written like the site's own mail, so that only a report can tell that it is unwanted.
CAMPAIGN = b"""\
From: Events team <events@example.net>
To: user@example.com
Subject: Notes on the planning workshop
Date: Mon, 2 Mar 2026 10:0%d:00 +0000
Message-ID: <workshop-%d@example.net>

Hello %b,

Thanks for the notes on the budget. Could we move the review to Thursday after lunch? The second table
still needs work, and the last chart leaves out the workshop that our partners are holding this quarter.
I spoke to the organisers, and they expect to finish the programme by Monday. There are a few seats left
at the venue, so send comments before then if your team would like to take part in the afternoon session.

Best, the events team
"""


@pytest.fixture(scope="module")
def site(mounts):
    with Serve({"milter": {"workers": 1}}, spam=samples(True, 200), ham=samples(False, 200)) as milter:
        for path in (milter.state_dir, *milter.state_dir.iterdir()):
            shutil.chown(path, SERVICE_USER, SERVICE_USER)
        with Dovecot(milter.config) as dovecot:
            delivery = {"virtual_transport": f"lmtp:inet:127.0.0.1:{dovecot.lmtp_port}"}
            with Postfix(milter.socket, settings=delivery) as postfix:
                yield Site(milter, postfix, dovecot)
            assert not dovecot.errors()


class Site:
    def __init__(self, milter, postfix, dovecot):
        self.milter, self.postfix, self.dovecot = milter, postfix, dovecot

    def deliver(self, raw):
        """The folder and the UID that it gets."""
        queue_id = self.postfix.send(raw)
        wait_for(lambda: f"{queue_id}: removed" in self.postfix.log(), "delivery")
        folders = {name: self.dovecot.messages(name) for name in ("INBOX", "Junk")}
        [place] = [(name, uid) for name, mail in folders.items() for uid in mail if queue_id.encode() in mail[uid][0]]
        return place

    def examples(self):
        wait_for(lambda: not any(self.milter.state_dir.glob("reports/*.report")), "the queue to empty")
        counts = json.loads(self.milter.run("status", "--json").stdout)["examples"]
        return counts["spam"], counts["ham"]


def test_a_move_to_junk_stops_the_campaign_and_a_rescue_undoes_it(site):
    spam, ham = site.examples()
    folder, uid = site.deliver(CAMPAIGN % (1, 1, b"all"))
    assert folder == "INBOX"

    site.dovecot.act("INBOX", "MOVE", uid, "Junk")
    reported = max(site.dovecot.messages("Junk"))
    assert site.examples() == (spam + 1, ham)
    wait_for(lambda: site.deliver(CAMPAIGN % (2, 2, b"again"))[0] == "Junk", "the next copy to be caught", 10)

    site.dovecot.act("Junk", "MOVE", reported, "INBOX")
    assert site.examples() == (spam, ham + 1)
    wait_for(lambda: site.deliver(CAMPAIGN % (3, 3, b"there"))[0] == "INBOX", "the next copy to pass", 10)


def test_spam_is_filed_and_neither_that_nor_deleting_it_is_a_report(site):
    before = site.examples()
    assert site.deliver(samples(False, 1, seed=1)[0])[0] == "INBOX"
    folder, uid = site.deliver(samples(True, 1, seed=1)[0])
    assert folder == "Junk"
    site.dovecot.act("Junk", "MOVE", uid, "Trash")
    assert site.examples() == before


def test_filed_mail_that_is_saved_into_the_inbox_is_rescued(site):
    spam, ham = site.examples()
    folder, uid = site.deliver(samples(True, 1, seed=2)[0])
    site.dovecot.append("INBOX", site.dovecot.messages(folder)[uid][0])
    assert site.examples() == (spam, ham + 1)
