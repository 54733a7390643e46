"""What outgoing mail says of later mail, and the signals that wait for a report."""

import email.utils
import time

import pytest

from knn_milter.mail.envelope import Envelope
from knn_milter.mail.message import read_message
from knn_milter.mail.signals import Signals
from knn_milter.service.remembering import Rememberer
from knn_milter.service.scan import Scanner
from knn_milter.store import Store, recent
from tests.samples import samples
from tests.site import letter

USER, COLLEAGUE, PARTNER, LIST = "sales@example.com", "desk@example.com", "buyer@partner.example", "talk@lists.example"
OWN = {"CORRESPONDENT", "REPLY_TO_OURS", "KNOWN_LIST", "BOUNCE_OF_OURS", "BACKSCATTER"}
DAY = 86400


def send(site, to=PARTNER, headers="Message-ID: <offer@example.com>\n"):
    site.state.mkdir(exist_ok=True)
    rememberer = Rememberer(site.config)
    rememberer.sent(read_message(letter("Offer", "", USER, headers)), Envelope("192.0.2.9", "desk", USER, (to,)))
    rememberer.close()


def arrive(site, raw, verified="", found=(), sender="bounces@elsewhere.example", to=USER):
    """`verified` is a domain, which vouches for From if that is under it."""
    message, envelope = read_message(raw), Envelope("192.0.2.1", "mx.elsewhere.example", sender, (to,))
    is_author = verified and verified.encode() in message.header(b"from")
    found = frozenset((*found, *["FROM_VERIFIED"] * bool(is_author)))
    message.signals = Signals(found, (verified,) if verified else (), envelope)
    site.state.mkdir(exist_ok=True)
    with Store(site.state, readonly=True) as store:
        verdict = Scanner.of_store(site.config, store).scan(message, envelope).ruling.verdict
    rememberer = Rememberer(site.config)
    rememberer.scanned(message)
    rememberer.close()
    return verdict


def own(*arguments, **options):
    return OWN.intersection(arrive(*arguments, **options).rules)


def answer(sender=PARTNER, headers=""):
    return letter("Your offer", "We would like to order forty of them.", sender, headers)


def bounce(returned_id, failed="nobody@elsewhere.example", written=None):
    date = email.utils.formatdate(written or time.time())
    return (
        "From: MAILER-DAEMON@elsewhere.example\nSubject: Undelivered\n"
        "Content-Type: multipart/report; report-type=delivery-status; boundary=b\n\n--b\n\nIt was not delivered.\n"
        f"--b\nContent-Type: message/delivery-status\n\nFinal-Recipient: rfc822; {failed}\n"
        f"--b\nContent-Type: message/rfc822\n\nFrom: {USER}\nDate: {date}\nMessage-ID: {returned_id}\n\nText\n--b--\n"
    ).encode()


def days_later(monkeypatch, days):
    then = time.time() + days * DAY
    monkeypatch.setattr(time, "time", lambda: then)


def test_a_correspondent_counts_if_verified_and_only_for_who_wrote(trained):
    as_stranger = arrive(trained, answer(), "partner.example").score
    send(trained, "Buyer+orders@Partner.example")
    assert arrive(trained, answer(), "partner.example", to="Sales+x@example.com").score < as_stranger - 1.9
    assert not own(trained, answer())
    assert not own(trained, answer(), "elsewhere.example")
    assert not own(trained, answer(), "partner.example", to=COLLEAGUE)
    assert not own(trained, answer("other@partner.example"), "partner.example")


def test_a_reply_counts_only_from_a_site_that_the_message_went_to(site):
    send(site)
    for header in ("In-Reply-To: <offer@example.com>\n", "References: <offer@example.com>\n <later@partner.example>\n"):
        assert own(site, answer("chief@eu.partner.example", header), "partner.example") == {"REPLY_TO_OURS"}
        assert not own(site, answer("chief@partner.example", header))
        assert not own(site, answer("reader@elsewhere.example", header), "elsewhere.example")


@pytest.mark.parametrize("header", ["Auto-Submitted: auto-replied\n", "Precedence: bulk\n"])
def test_an_automatic_answer_makes_no_correspondent(site, header):
    send(site, headers=f"{header}Message-ID: <away@example.com>\n")
    assert not own(site, answer(headers="In-Reply-To: <away@example.com>\n"), "partner.example")
    assert own(site, bounce("<away@example.com>"), sender="") == {"BOUNCE_OF_OURS"}


@pytest.mark.parametrize("way", ["posting", "examples"])
def test_a_known_list_explains_a_dmarc_failure(trained, way):
    header = f"List-Post: <mailto:{LIST}>\n"
    post, refused = header.encode() + samples(False, 1, seed=5)[0], ("DMARC_FAIL", "DMARC_REFUSED")
    assert arrive(trained, post, "lists.example", refused).verdict == "spam"
    if way == "posting":
        send(trained, LIST)
    else:
        trained.learn([], [header.encode() + raw for raw in samples(False, 3, seed=6)])
        trained.run("maintain")
    assert arrive(trained, post, "lists.example", refused).verdict == "ham"
    assert arrive(trained, post, "elsewhere.example", refused).verdict == "spam"


def test_a_rescue_does_not_cover_forged_copies(trained):
    raw = letter(
        "Statement", "Your statement for this month is ready, and can be read in the usual place. " * 3, PARTNER
    )
    forged = raw.replace(b"this month", b"last month")
    arrive(trained, raw, "partner.example")
    trained.learn([], [raw])
    assert arrive(trained, forged, found=("DMARC_FAIL", "DMARC_REFUSED")).verdict == "spam"


def test_a_rescue_of_mail_that_failed_dmarc_covers_its_copies(trained):
    raw = letter(
        "Statement", "Your statement for this month is ready, and can be read in the usual place. " * 3, PARTNER
    )
    assert arrive(trained, raw, found=("DMARC_REFUSED",)).verdict == "spam"
    trained.learn([], [raw], "--user", USER)
    assert arrive(trained, raw.replace(b"this month", b"last month"), found=("DMARC_REFUSED",)).verdict == "ham"


def test_bounces(site):
    assert not own(site, bounce("<forged@example.com>"), sender="")  # the site's mail may leave another way
    send(site)
    assert own(site, bounce("<offer@example.com>"), sender="") == {"BOUNCE_OF_OURS"}
    assert own(site, bounce("<forged@example.com>"), sender="") == {"BACKSCATTER"}
    assert not own(site, bounce("<added-by-the-server@example.com>", failed=PARTNER), sender="")
    assert not own(site, bounce("<earlier@example.com>", written=time.time() - DAY), sender="")
    assert not own(site, bounce("<forged@example.com>"), sender="", to="robot@example.com")
    assert not own(site, bounce("<offer@example.com>"), sender="someone@elsewhere.example")


def test_no_address_or_id_is_stored_in_the_clear(site):
    send(site)
    stored = b"".join(path.read_bytes() for path in site.state.glob("recent.*"))
    assert len(stored) > 4096 and b"example" not in stored
    assert not any(path.stat().st_mode & 0o007 for path in site.state.glob("recent.*"))


def test_a_report_trains_on_the_signals_that_its_message_came_with(trained, site):
    raw = samples(True, 1, seed=7)[0]
    scanned = arrive(trained, raw, found=("CLIENT_LISTED",))
    (delivered,) = trained.files([b"Return-Path: <a@elsewhere.example>\nX-Spam-Flag: YES\n" + raw])
    explained = trained.json("explain", delivered)
    assert (explained["score"], explained["envelope"]["ip"]) == (scanned.score, "192.0.2.1")
    trained.run("learn", "--spam", delivered)
    (trained.state / recent.FILE).unlink()
    trained.run("export", trained.folder / "export")
    site.run("learn", "--index", trained.folder / "export" / "index")
    for each in (trained, site):
        rules = {rule["name"]: rule for rule in each.json("maintain")["rules"]}
        assert (rules["CLIENT_LISTED"]["spam_hits"], rules["CLIENT_LISTED"]["retired"]) == (1, False)


def test_all_is_forgotten_in_time(site, monkeypatch):
    send(site)
    arrive(site, answer(), "partner.example")
    (path,) = site.files([answer()])
    days_later(monkeypatch, 29)
    assert site.json("explain", path)["envelope"] is None
    assert own(site, answer(headers="Cc: desk@example.com\n"), "partner.example") == {"CORRESPONDENT"}
    days_later(monkeypatch, 340)
    Rememberer(site.config).close()
    assert b"192.0.2.1" not in b"".join(path.read_bytes() for path in site.state.glob("recent.*"))
    assert not own(site, answer(), "partner.example")


def test_nothing_is_kept_if_the_settings_say_so(site):
    site.configure(recent={"signal_days": 0, "correspondent_days": 0})
    send(site)
    assert not own(site, answer(), "partner.example")
    assert b"192.0.2.1" not in b"".join(path.read_bytes() for path in site.state.glob("recent.*"))


def test_the_oldest_go_at_the_limit(site, monkeypatch):
    monkeypatch.setattr(recent, "MOST_ROWS", 2)
    mail = [answer(headers=f"Message-ID: <{number}@partner.example>\n") for number in range(3)]
    for raw in mail:
        arrive(site, raw)
    assert [bool(site.json("explain", path)["envelope"]) for path in site.files(mail)] == [False, True, True]


@pytest.mark.parametrize("name", [recent.FILE, recent.KEY_FILE])
def test_damage_costs_no_verdict_and_no_report(site, name):
    send(site)
    (site.state / name).write_bytes(b"damage" * 1000)
    assert arrive(site, answer(), "partner.example").verdict == "ham"
    assert "1 added" in site.learn([answer()])
    send(site, "other@partner.example")
    assert own(site, answer("other@partner.example"), "partner.example") == {"CORRESPONDENT"}
