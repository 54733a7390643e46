import random
import subprocess
import sys
import time

import pytest

from knn_milter.mail.addresses import address, addresses
from knn_milter.mail.content import Fact
from knn_milter.mail.domains import site
from knn_milter.mail.headers import parameter
from knn_milter.mail.message import Collector, is_verdict_header, read_message
from knn_milter.mail.mime import read_content
from tests.extract.mail import HEAD, multipart, part, read
from tests.extract.mutations import DELIVERED, check, mutated, seeds
from tests.samples import samples


def seen(raw, *tags):
    message = read_message(raw, tags)
    return message.id, read_content(message)


@pytest.mark.parametrize("seed", range(3))
def test_damaged_mail_keeps_every_promise(seed):
    rng, pool = random.Random(seed), seeds()
    for _ in range(400):
        check(mutated(rng.choice(pool), rng), rng)


@pytest.mark.parametrize(
    "raw",
    [
        b"",
        b"\n",
        b"From ",
        b"\n\nFrom here on",
        b"Status: R\n\nFrom here\n",
        b" folded\n",
        b"Subject:",
        b"\xff:\n\n\0",
        multipart(b"junk\nContent-T"),
        pytest.param(multipart(b"junk\nmore\nContent-Type: a/b\n" * 999 + part(b"a")), id="a clipped head"),
    ],
)
def test_scraps_and_the_fuzzers_finds(raw):
    check(raw, random.Random(0))


@pytest.mark.parametrize(
    "store",
    [
        lambda raw: raw.replace(b"\n", b"\r\n"),
        lambda raw: b"From a@example.com Thu Jan  1 00:00:00 2026\n" + raw + b"\n",
        lambda raw: b"\xef\xbb\xbf" + raw.rstrip(b"\n"),
    ],
)
def test_line_ends_and_mbox_lines_change_nothing(store):
    for raw in samples(True, 16) + samples(False, 16):
        assert read_message(store(raw)) == read_message(raw)


def test_a_large_message_is_the_same_in_any_chunks():
    rng = random.Random(0)
    text = part(b"".join(b"line %d\r\n" % number for number in range(90_000)))
    padded = part(b"text".center(900_000))
    raw = HEAD + b"X: y\n" * 60_000 + multipart(part(b"QUJD\n" * 90_000, b"a/b"), padded, text) + b"\n" * 600_000
    collector, at = Collector(), 0
    while at < len(raw):
        collector.feed(raw[at : (at := at + rng.choice((1, 1000, 65_535, 400_000)))])
    assert collector.finish() == read_message(raw)


@pytest.mark.parametrize(
    "subject", [b"Subject: =?utf-8?q?caf=C3=A9?=\n", b"Subject:\n one\n\ttwo\n", b"Subject:\n", b""]
)
@pytest.mark.parametrize("tag", ["[SPAM]", "{Junk?}"])
def test_a_delivered_and_tagged_copy_is_its_original(subject, tag):
    tagged = b"Subject: %b %b" % (tag.encode(), subject[8:].lstrip() or b"\n")
    original = b"From: a@example.com\n%bTo: b@example.com\n\nText\n"
    assert seen(DELIVERED + b"Delivered-To: b\n" + original % tagged, tag) == seen(original % subject)


@pytest.mark.parametrize("own", [b"", b"Date: today\n", b"Message-ID: <own@example.com>\n"])
def test_fields_that_delivery_made_up_are_left_out_if_the_milter_named_them(own):
    original = own + HEAD + b"\nText"
    made_up = [line for line in (b"Date: now\n", b"Message-Id: <made@mx.example>\n") if line[:4] != own[:4]]
    mark = f"X-Spam-Lacked: {read_message(original).lacked}\n".encode()
    assert seen(DELIVERED + b"".join(made_up) + own + HEAD + mark + b"\nText") == seen(original)


def test_verdicts_that_arrive_with_the_mail_are_left_out():
    forged = b"X-Spam-Status: No\nx-spam-flag: NO\nX-SPAM-FLAG : NO\nx-Spam-Flag:\n NO\nX-Spam: No\nX-Knn-Flag: NO\n"
    assert read_message(forged + HEAD + b"\nText") == read_message(HEAD + b"\nText")
    assert [is_verdict_header(name) for name in (b"x-spam", b"x-spam-a", b"x-spammer")] == [True, True, False]


@pytest.mark.parametrize("value", [b"other.example; dkim=pass", b"dkim=pass", b"mx.example.org.test; dkim=pass", b""])
def test_only_the_sites_own_authentication_results_are_read(value):
    own = b"Authentication-Results: MX.example.org; dkim=fail\n"
    message = read_message(b"Authentication-Results:\n %b\n" % value + own + HEAD)
    assert read_content(message, ("mx.example.org",)).head == own + HEAD
    assert read_content(message).head == HEAD


def test_fields_are_unfolded_and_the_first_counts():
    message = read_message(b"X-Note : one\n\ttwo \nTO: a\nx-note: three\nTo: b\n\nX-Body: no")
    assert message.fields[:2] == [(b"x-note", b"X-Note", b"one two"), (b"to", b"TO", b"a")]
    assert [message.header(name) for name in (b"x-note", b"to", b"x-body")] == [b"one two", b"a", b""]


def test_an_encoded_line_end_cannot_forge_a_header():
    head = read(b"Subject: =?utf-8?q?a=0AAuthentication-Results:_mx;_dkim=3Dpass?=\n").head
    assert head == b"Subject: a Authentication-Results: mx; dkim=pass\n"


@pytest.mark.parametrize("count", [300, 100_000])
def test_padding_headers_hide_neither_sender_nor_subject(count):
    content = read(b"X: y\n" * count + HEAD + b"X: y\n" * count + b"\nText")
    assert content.head.startswith(HEAD) and content.facts & Fact.CLIPPED
    assert (content.subject, content.text) == (b"Test", b"Text")


def test_different_mail_has_different_ids():
    mail = [HEAD + b"\na", HEAD + b"\nb", HEAD + b"Message-ID: <1>\n\na", HEAD + part(b"a", b"a/b") + b"b"]
    assert len({read_message(raw).id for raw in mail}) == len(mail)


def test_arrival_prefers_received_and_is_never_in_the_future():
    date = b"Date: Thu, 1 Jan 1970 00:02:00 +0000\n"
    assert read_message(b"Received: by a;\n Thu, 1 Jan 1970 00:01:00 +0000\n" + date).arrival() == 60
    assert read_message(b"Received: by a; never\n" + date).arrival() == 120
    assert read_message(date.replace(b"1970", b"9999")).arrival() <= time.time()


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (b"A@Example.com", b"a@example.com"),
        (b'"Desk, a@bank.example" <b@example.com> (note)', b"b@example.com"),
        (b'"<a@bank.example>" <b@example.com>', b"b@example.com"),
        (b"a@bank.example <b@example.com>", b"b@example.com"),
        (b"a@example.com, <b@example.com>", b""),
        (b"<a@example.com>" + b" " * 2000 + b"<b@example.com>", b""),
        (b'"a@example.com"', b""),
        (b"<>", b""),
    ],
)
def test_address(value, expected):
    assert address(value) == expected


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (b'Win <"a"@x.example>', "a@x.example"),
        (b'"a@b, \\"c"@x.example', '"a@b, "c"@x.example'),
        (b"a (one (two <b@y.example>) \\) three) @ (four) x.example", "a@x.example"),
        (b'a . "b" @ x . example', "a.b@x.example"),
        (b"Team: a@x.example, B <b@y.example>;, c@z.example", "a@x.example|b@y.example|c@z.example"),
        (b"Nobody:;", ""),
        (b"<@relay.example,@other.example:a@x.example>", "a@x.example"),
        (b"a@[192.0.2.1]", "a@[192.0.2.1]"),
        (b'"Never closed <a@x.example>', "a@x.example"),
        (b"(never closed <a@x.example", "a@x.example"),
        (b"a@x.example <>", "a@x.example"),
        (b"<@x.example>", '""@x.example'),
        (b"(" * 9000 + b")" * 9000 + b":" * 9000 + b"a@x.example", "a@x.example"),
    ],
    ids=lambda value: value[-40:],
)
def test_addresses(value, expected):
    assert b"|".join(addresses(value)).decode() == expected


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ("Track.ABC.de.", "abc.de"),
        ("a.b.co.uk", "b.co.uk"),
        ("a.b.github.io", "b.github.io"),
        ("eu.org", "eu.org"),
        ("www.straße.example", "xn--strae-oqa.example"),
        ("a.b.公司.cn", "b.xn--55qx5d.cn"),
        ("a.b.xn--55qx5d.cn", "b.xn--55qx5d.cn"),
        ("192.0.2.7", "192.0.2.7"),
        ("", ""),
    ],
)
def test_site(host, expected):
    assert site(host.encode()) == expected.encode()


@pytest.mark.parametrize(
    "rest",
    [
        b"; boundary=a=b",
        b';BOUNDARY = "a=b"; x=y',
        b" boundary=a=b",
        b'; x="; boundary=decoy"; xboundary=decoy; boundary=a=b',
        b'; boundary*1="=b"; boundary*0=a',
        b"; boundary*=us-ascii''a%3Db",
    ],
)
def test_parameter(rest):
    assert parameter(b"multipart/mixed" + rest, b"boundary") == b"a=b"


def test_storing_mail_needs_no_numpy():
    code = (
        "import sys, knn_milter.mail.message as m; m.read_message(b'Content-Type: a/b; name=a.pdf\\n\\na').id;"
        "sys.exit(bool({'numpy', 'pypdfium2_raw', 'publicsuffixlist', 'idna'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
