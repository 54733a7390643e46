"""The same mail behind real Postfix and real Sendmail."""

import base64
import email
import email.policy
import json
import re
import smtplib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.milter.mail import GTUBE, HAM, SPAM, note, score, status, values
from tests.servers.postfix import Postfix
from tests.servers.process import free_port, wait_for
from tests.servers.serve import Serve

SETTINGS = {
    "recipients": {
        "tag.example": {"actions": {"subject_tag": "[Junk?]"}},
        "hold.example": {"actions": {"hold_score": 5}},
        "reject.example": {"actions": {"reject_score": 5}},
    }
}
TAGGED = ["user@tag.example"]


@pytest.fixture(scope="module")
def mta(mta_class, milter):
    # With SMTPUTF8, Postfix refuses raw bytes in a command before the milter sees them.
    options = {"settings": {"smtputf8_enable": "no"}} if mta_class is Postfix else {}
    with mta_class(milter.socket, **options) as mta:
        yield mta


def checked(milter, tmp_path, mail):
    paths = [tmp_path / f"{number}.eml" for number in range(len(mail))]
    for path, raw in zip(paths, mail, strict=True):
        path.write_bytes(raw)
    return [json.loads(line) for line in milter.run("check", "--json", *paths).stdout.splitlines()]


def test_verdicts_are_those_of_check(mta, milter, tmp_path):
    copies = [mta.deliver(raw) for raw in SPAM + HAM]
    for copy, expected in zip(copies, checked(milter, tmp_path, SPAM + HAM), strict=True):
        spam = expected["verdict"] == "spam"
        assert status(copy).startswith("Yes, " if spam else "No, ")
        assert score(status(copy)) == pytest.approx(expected["score"], abs=0.1)
        assert (values(copy, "X-Spam-Flag"), values(copy, "X-Spam")) == ((["YES"], ["Yes"]) if spam else ([], []))
        assert values(copy, "X-Spam-Level") == ["*" * min(50, int(expected["score"]))]
    flagged = [status(copy).startswith("Yes") for copy in copies]
    assert sum(flagged[: len(SPAM)]) >= 16
    assert not any(flagged[len(SPAM) :])


def test_mail_without_a_date_or_an_id_keeps_its_id_and_score_once_delivered(mta, milter, tmp_path):
    fields = (b"", b"Date: Mon, 4 Jan 2027 10:00:00 +0000\n", b"Message-ID: <own@example.org>\n")
    originals = [own + b"From: a@example.org\nTo: b@example.com\nSubject: Hello\n\nSome text\n" for own in fields]
    copies = [mta.deliver(raw) for raw in originals]
    results = [(result["id"], result["score"]) for result in checked(milter, tmp_path, originals + copies)]
    assert results[:3] == results[3:]


def test_a_pdf_is_read_and_one_that_never_ends_does_not_cost_the_verdict(mta):
    from tests.extract.mail import HEAD, multipart
    from tests.extract.pdfs import endless_pdf, pdf
    from tests.extract.shapes import attached

    for make in (pdf, endless_pdf, pdf):
        copy = mta.deliver(HEAD + multipart(attached(make(b"Sign in at http://192.0.2.7/a"), b"application/pdf")))
        assert "LINK_TO_IP" in status(copy) and "unscanned" not in status(copy)


def test_by_default_only_headers_are_added(mta):
    raw = note(body=GTUBE)
    copy = mta.deliver(raw)
    assert status(copy).startswith("Yes")
    assert re.sub(rb"(?m)^X-Spam.*\n(?:[ \t].*\n)*", b"", copy).rstrip().endswith(raw.rstrip())


def test_a_delivered_tagged_copy_has_the_id_and_score_of_the_original(mta, milter, tmp_path):
    subjects = [
        b"",
        b"Subject:\n",
        b"Subject: one\n\ttwo\n",
        b"Subject: caf\xe9\n",
        b"Subject: =?utf-8?q?caf=C3=A9?=\n",
    ]
    originals = [*SPAM[:9], *HAM[:9], *(note(subject, GTUBE) for subject in subjects)]
    copies = [mta.deliver(raw, recipients=TAGGED) for raw in originals]
    assert sum(b"Subject: [Junk?]" in copy for copy in copies) >= 10
    results = [(result["id"], result["score"]) for result in checked(milter, tmp_path, originals + copies)]
    assert results[len(originals) :] == results[: len(originals)]
    assert all(f"id={identity}" in milter.log() for identity, _ in results)


def test_only_our_verdict_remains(mta):
    forged = b"X-Spam-Status: No, forged\nx-spam-flag: forged\nX-SPAM-FLAG: forged\nSubject: s\nX-Spam-Flag: forged\n"
    forged += b"X-Spam : forged\nX-Spam-Report: forged\n\tforged\nX-Knn-Status: forged\nX-Spam-Status: forged\n"
    for body, flag in ((GTUBE, ["YES"]), (b"Hello", [])):
        copy = mta.deliver(note(forged + b"X-Spammer: kept\n", body))
        assert b"forged" not in copy
        assert (values(copy, "X-Spam-Flag"), values(copy, "X-Spammer")) == (flag, ["kept"])


def test_our_verdict_leads_a_flood_of_forged_ones(mta):
    copy = mta.deliver(note(b"X-Spam-Status: No\n" * 700, GTUBE))
    assert values(copy, "X-Spam-Status")[0].startswith("Yes")


@pytest.mark.parametrize(
    ("header", "tagged"),
    [
        (b"Subject: Prize\n", "[Junk?] Prize"),
        (b"Subject: =?utf-8?b?VsO9aHJh?=\n", "[Junk?] Výhra"),
        (b"Subject: =?utf-8?q?V=C3=BD?=\n =?utf-8?q?hra?= now\n", "[Junk?] Výhra now"),
        (b"subject: Big\n prize\n", "[Junk?] Big prize"),
        (b"Subject: [Junk?] Prize\n", "[Junk?] Prize"),
        (b"", "[Junk?]"),
    ],
)
def test_a_tagged_subject_decodes_to_the_tag_and_the_original(mta, header, tagged):
    copy = mta.deliver(note(header, GTUBE), recipients=TAGGED)
    assert email.message_from_bytes(copy, policy=email.policy.default).get_all("Subject") == [tagged]


def test_a_tag_keeps_raw_bytes(mta):
    copy = mta.deliver(note(b"Subject: \xd6\xd0\xbd\xb1 caf\xe9\n", GTUBE), recipients=TAGGED)
    assert b"\nSubject: [Junk?] \xd6\xd0\xbd\xb1 caf\xe9\n" in copy


def test_ham_meets_no_action(mta):
    for domain in SETTINGS["recipients"]:
        assert values(mta.deliver(HAM[0], recipients=[f"user@{domain}"]), "Subject") == values(HAM[0], "Subject")


def test_hold(mta):
    queue_id = mta.send(note(body=GTUBE), recipients=["user@hold.example"])
    wait_for(lambda: queue_id in mta.held())


def test_reject_unless_one_recipient_wants_it(mta):
    with pytest.raises(smtplib.SMTPResponseException) as refusal:
        mta.send(note(body=GTUBE), recipients=["user@reject.example"])
    assert (refusal.value.smtp_code, refusal.value.smtp_error) == (550, b"5.7.1 Message refused as spam")
    copy = mta.deliver(note(body=GTUBE), recipients=["user@reject.example", "user@example.com"])
    assert status(copy).startswith("Yes")


def test_messages_on_one_connection_are_independent(mta):
    with mta.connect() as smtp:
        assert status(mta.deliver(note(body=GTUBE), smtp=smtp)).startswith("Yes")
        smtp.mail("sender@example.org")
        smtp.rcpt("user@example.com")
        smtp.rset()
        assert status(mta.deliver(HAM[0], smtp=smtp)) == status(mta.deliver(HAM[0]))


def test_a_bounce_is_scanned(mta):
    assert status(mta.deliver(note(body=GTUBE), sender="")).startswith("Yes")


def test_raw_bytes_in_a_header_helo_and_address(mta):
    with mta.connect() as smtp:
        smtp.command_encoding = "latin-1"
        smtp.ehlo("caf\xe9.example")
        copy = mta.deliver(note(b"Subject: \xff\xfe\nX-Note: \xe9\n", GTUBE), "caf\xe9@example.org", smtp=smtp)
    assert status(copy).startswith("Yes")
    assert status(copy).isascii()


@pytest.mark.parametrize("before", [True, False])
def test_padding_does_not_hide_the_text(mta, before):
    text = b"--cut\nContent-Type: text/plain\n\n%b\n" % GTUBE
    padding = b"--cut\nContent-Type: application/zip\nContent-Transfer-Encoding: base64\n\n"
    padding += base64.encodebytes(bytes(3 << 20))
    body = (padding + text if before else text + padding) + b"--cut--"
    assert status(mta.deliver(note(b"Content-Type: multipart/mixed; boundary=cut\n", body))).startswith("Yes")


def test_a_message_without_a_body(mta):
    assert "unscanned" not in status(mta.deliver(b"Subject: nothing\n"))


def test_fifty_at_once_score_as_they_do_alone(mta):
    mail = (SPAM + HAM + SPAM)[:50]
    with ExitStack() as stack, ThreadPoolExecutor(50) as pool:
        sessions = [stack.enter_context(mta.connect()) for _ in mail]  # in turn: Sendmail's backlog is short
        together = list(pool.map(lambda raw, smtp: mta.send(raw, smtp=smtp), mail, sessions))
    assert [status(mta.receive(queue_id)) for queue_id in together] == [status(mta.deliver(raw)) for raw in mail]


def test_one_log_line_with_the_queue_id_and_no_text(mta, milter):
    queue_id = mta.send(note(b"Subject: confidential\n FORGED: verdict=ham\n", b"confidential"))
    (line,) = (line for line in milter.log().splitlines() if queue_id in line)
    assert re.fullmatch(rf"{queue_id}: verdict=\w+ score=\S+ reason=\S+ action=accept id=[0-9a-f]{{32}} ms=\S+", line)
    assert not re.search("confidential|FORGED", milter.log())


def test_an_inet_socket_with_nothing_learned(mta_class):
    with Serve({"milter": {"socket": f"inet:127.0.0.1:{free_port()}"}}) as milter, mta_class(milter.socket) as mta:
        assert status(mta.deliver(note(body=GTUBE))).startswith("Yes")
        for raw in HAM[:3]:
            assert re.fullmatch("No, .* reason=untrained", status(mta.deliver(raw)))
        for raw in SPAM[:3]:
            assert re.fullmatch("No, .* reason=untrained|Yes, .* reason=rules", status(mta.deliver(raw)))
