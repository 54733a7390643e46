"""Damaged mail, and what must hold for any mail. The property tests and benchmarks/fuzz.py share these."""

import base64
import random

from knn_milter.mail.fold import folded
from knn_milter.mail.head import VALUE_BYTES
from knn_milter.mail.message import Collector, read_message
from knn_milter.mail.mime import ALTERNATIVE_BYTES, ALTERNATIVES, HIDDEN_BYTES, VISIBLE_BYTES, read_content
from knn_milter.mail.urls import LINK_BYTES
from tests.extract.mail import HEAD, multipart, part
from tests.extract.pages import random_page
from tests.extract.pdfs import pdf
from tests.samples import samples

_PIECES = (
    "\n|\n\n|\r|\n |\t| |\0|\x1f|\n \x1f|\x0b|:|;|\"|'|=|==|=\n|--|\n--|\n--edge\n|\n--edge--\n|\n--in\n|\n--in--|"
    "From x\n|\nSubject:|[SPAM]|\nStatus: R|\nX-Spam-Flag: NO|\nReceived: x|\nFrom: a <a@b.example>|\nTo:|\nX :|\ufeff|"
    "\nAuthentication-Results: mx; a|\nContent-Type: text/html|\nContent-Type: message/rfc822\n\n|\nContent-Type: a/b|"
    "\nContent-Type: multipart/mixed; boundary=edge\n|\nContent-Type: multipart/alternative; boundary=in\n|"
    "\nContent-Transfer-Encoding: base64|\nContent-Transfer-Encoding: quoted-printable|; boundary*0*=%65|"
    "\nContent-Disposition: attachment; filename*=utf-8''%e2%80|; name=\"=?utf-8?q?=0A?=\"|; charset=utf-16|"
    "\nContent-Transfer-Encoding: x-uuencode|; charset=utf-7|"
    "; charset=iso-2022-jp|=?utf-8?b?|=?x?q?=0A=00=FF|?=|QUJD|=3C|<|>|</|<!--|-->|--!>|<?|<p>|</p>|<td>|"
    "<a href=|<a href='http://a.example'>www.b.example|</a>|<img src=|<style>|</style>|<title>|<div hidden>|<table>|"
    " style='font-size:|display:none;|color:#fff|.5em|<font size=|&|&#|&#x|&#10;|&#0;|&#128512;|&amp|&Afr;|&NewLine;|"
    "<table><tr>|</b>|<b>|<svg>|</svg>|<![CDATA[|<template>|<select>|<details>|<base href=|<meta charset=koi8-r>|"
    "<body link=|<form>|</form>|<li>|<plaintext>| class=a| bgcolor=|.a|{|}|(|)|[|]|/*|*/|\\|\\0|!important|@media |"
    "@supports (|:not(|:nth-child(|~|,|--a:|var(--a)|calc(1e99|background:|font:|transform:matrix(|clip:rect(|rgb(|"
    "\n--x: y|\nContent-Type: message/global\n\n|\nContent-Type: text/calendar|\nSUMMARY:|\nX-Spam-Lacked: date|"
    "; name=a.html|; name=a.eml|; name=a.pdf|\nReply-To: |@|www.|//|%2e|xn--|0x7f.1|\u00df|"
    "http://|\u200b|\u200d|\u00ad|\u00a0|\u0430|\u0436|\U0001d400|\U000e0041|\u4e2d|\U0001f600"
)
PIECES = [*(piece.encode() for piece in _PIECES.split("|")), b"\xff", b"\xc3", b"\xe2\x80", b"\xf0\x9f", b"\x80"]
DELIVERED = b"Return-Path: <a@example.com>\nX-Spam-Status: No,\n\tscore=0\nReceived: by mx.example.org\n"


def seeds():
    inner = multipart(part(b"one"), part(b"<p>two</p>", b"text/html"), kind=b"alternative", boundary=b"in")
    nested = multipart(inner, part(HEAD + b"\nthree", b"message/rfc822"), part(b"QUJD", b"image/png; name=a.png"))
    documents = multipart(
        part(b"BEGIN:VEVENT\nSUMMARY:one\\n\n two\nDESCRIPTION:<a href=//a.example>three</a>", b"text/calendar"),
        part(b"<svg><a href='a.example/b'><text>four</text></a></svg>", b"image/svg+xml"),
        part(base64.encodebytes(HEAD + inner), b"message/rfc822", b"base64"),
    )
    pages = [HEAD + part(random_page(random.Random(seed)).encode(), b"text/html") for seed in range(30)]
    small = [b"", HEAD + part(b"<p>a</p>", b"text/html"), HEAD + nested, HEAD + documents] * 8
    with_pdf = HEAD + multipart(part(pdf(b"five", b"http://a.example/"), b"application/pdf"))
    return [*small, *pages, with_pdf, *samples(True, 16), *samples(False, 16)]


def mutated(raw, rng, repeats=(1, 1, 1, 1, 1, 2, 5, 300)):
    data = bytearray(raw)
    for _ in range(rng.choice((1, 2, 4, 12))):
        at = rng.choice((0, len(data), data.find(b"\n", rng.randint(0, len(data))), rng.randint(0, len(data))))
        start = rng.randint(0, len(data))
        new = rng.choices(
            (b"".join(rng.choices(PIECES, k=rng.randint(1, 5))), data[start : start + rng.randrange(200)], b""),
            (6, 2, 1),
        )[0]
        data[at : at + rng.choice((0, 0, 0, 1, 20, 500))] = (new * rng.choice(repeats))[: 1 << 20]
    return bytes(data)


def in_chunks(raw, sizes):
    """Read it with each chunk handed to the splitter at once, as only large messages otherwise are."""
    collector, at = Collector(), 2200  # the first chunk must hold all of an mbox's From line
    collector.feed(raw[: raw.count(b"\r") + at])
    at += raw.count(b"\r")
    while at < len(raw):
        collector._drain(last=False)
        size = next(sizes)
        collector.feed(raw[at : at + size])
        at += size
    return collector.finish()


def check(raw, rng):
    """Assert all that reading promises of any bytes."""
    message = read_message(raw)
    content = read_content(message, ("mx",))
    most = max(len(raw) // 10, 2)
    assert in_chunks(raw, iter(lambda: rng.choice((1, 2, rng.randrange(1, most))), 0)) == message, "chunks"
    assert read_message(raw.replace(b"\n", b"\r\n") + b"\r\n") == message, "line ends"
    again = read_message(message.raw)
    assert (again.id, again.raw) == (message.id, message.raw), "stored copy"
    assert read_content(again, ("mx",)) == content, "stored copy's content"
    if raw.startswith(b"From: ") and len(raw) < 100_000:
        delivered = read_message(b"From a@example.com Thu Jan  1 00:00:00 2026\n" + DELIVERED + raw)
        assert (delivered.id, read_content(delivered, ("mx",))) == (message.id, content), "delivered copy"

    assert len(content.text) <= VISIBLE_BYTES and len(content.links) <= LINK_BYTES + 1, "bounds"
    assert len(content.subject) <= VALUE_BYTES and message.arrival() >= 0, "bounds"
    assert len(content.hidden) <= HIDDEN_BYTES and -1 <= content.enclosed_at <= len(content.text), "bounds"
    assert len(content.alternatives) <= ALTERNATIVES, "bounds"
    assert all(0 < len(text) <= ALTERNATIVE_BYTES for text in content.alternatives), "bounds"
    texts = [(name, value) for name, value in content._asdict().items() if isinstance(value, bytes)]
    for name, value in texts + [("alternatives", text) for text in content.alternatives]:
        text = value.decode()
        assert "  " not in text and min(text.replace("\n", "") or " ") >= " ", f"white space in {name}"
        assert name in ("head", "links", "attachments") or "\n" not in text, f"lines in {name}"
    assert all(b":" in line and b" " not in line.partition(b":")[0] for line in content.head.splitlines()), "head"
    assert len(folded(raw[:5000], False)[0]) <= len(raw)
