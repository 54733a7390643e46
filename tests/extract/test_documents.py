"""Invitations, attached pages, enclosed messages and PDFs."""

import base64
import binascii
import os
import signal
import subprocess
import sys

import pytest

from knn_milter.mail import pdf as pdf_client
from knn_milter.mail.content import Fact
from knn_milter.mail.message import read_message
from knn_milter.mail.mime import read_content
from knn_milter.mail.parts import ATTACHMENT_BYTES
from knn_milter.mail.windows import BodyWindow
from tests.extract.mail import HEAD, multipart, part, read
from tests.extract.pdfs import endless_pdf, pdf
from tests.extract.shapes import attached

BODY = part(b"See attached")
INVITATION = (
    b'BEGIN:VCALENDAR\r\nBEGIN:VEVENT\r\nUID:1\r\nORGANIZER;CN="Prize: desk":mailto:a@example.com\r\n'
    b"SUMMARY;LANGUAGE=en:Caf\xc3\r\n \xa9\\, now\\nor never\r\nLOCATION:http://a.example/\r\n"
    b'DESCRIPTION:<a href="http://b.example/">Claim</a><br>it\r\nATTACH;ENCODING=BASE64:QUJD\r\nEND:VEVENT\r\n'
)


def with_pdf(data):
    return HEAD + multipart(attached(data, b"application/pdf"), BODY)


@pytest.mark.parametrize("kind", [b"text/calendar", b"application/ics", b"a/b; name=invite.ICS"])
def test_an_invitation_is_read_after_the_body_and_once(kind):
    inline = part(INVITATION, b"text/calendar")
    content = read(multipart(attached(INVITATION, kind), multipart(BODY, inline, kind=b"alternative", boundary=b"in")))
    assert content.text.decode() == "See attached Prize: desk Café, now or never http://a.example/ Claim it"
    assert set(content.links.splitlines()) == {b"http://a.example/", b"http://b.example/ Claim"}


@pytest.mark.parametrize("kind", [b"text/html", b'image/png; name="=?utf-8?q?a=2Ehtm?=."'])
def test_an_attached_page_is_read(kind):
    page = (
        b" " * 9000 + b"<meta http-equiv=refresh content='0;url=http://a.example/'><p hidden>unseen</p>"
        b"<form action=//b.example/>Sign in</form><script>location = 'http://c.example/'</script>"
    )
    content = read(multipart(attached(page, kind), BODY))
    assert (content.text, content.hidden) == (b"See attached Sign in", b"unseen")
    assert sorted(content.links.split()) == [b"http://%c.example/" % letter for letter in b"abc"]
    assert content.facts == Fact.FORM | Fact.SCRIPT


def test_a_drawing_is_read():
    drawing = (
        b"<?xml version='1.0'?><svg xmlns='http://www.w3.org/2000/svg'><desc>unseen</desc><rect fill='navy'/>"
        b"<a xlink:href='http://a.example/'><text fill='white'><![CDATA[Sign]]><tspan> in</tspan></text></a>"
        b"<text display='none'>nor this</text><foreignObject><p>here</p></foreignObject></svg>"
    )
    content = read(multipart(BODY, attached(drawing, b"image/svg+xml")))
    assert (content.text, content.links) == (b"See attached Sign in here", b"http://a.example/ Sign in\n")


@pytest.mark.parametrize("kind", [b"message/rfc822", b"message/global", b"a/b; name=a.eml"])
@pytest.mark.parametrize(
    ("encoding", "encode"), [(b"base64", base64.encodebytes), (b"quoted-printable", binascii.b2a_qp), (b"8bit", bytes)]
)
def test_an_enclosed_message_is_read_in_its_place(kind, encoding, encode):
    page = part(b'<a href="http://a.example/">inner</a>' + b" " * 900, b"text/html")
    inner = HEAD + multipart(part(b"plain"), page, kind=b"alternative", boundary=b"in")
    content = read(multipart(BODY, part(encode(inner), kind, encoding), part(b"footer")))
    assert (content.text, content.enclosed_at) == (b"See attached inner footer", len(b"See attached "))
    assert (content.links, content.alternatives) == (b"http://a.example/ inner\n", (b"plain",))


@pytest.mark.parametrize("padding", [0, 300_000, 3_000_000])
def test_a_pdfs_text_and_links_are_read_and_its_stored_copy_reads_the_same(padding):
    message = read_message(with_pdf(pdf(b"Call www.a.example now", b"http://192.0.2.7/a", padding)))
    content, copy = read_content(message), read_message(message.raw)
    assert (content.text, content.facts) == (b"See attached Call www.a.example now", 0)
    assert content.links == b"http://192.0.2.7/a\nhttp://www.a.example\n"
    assert (copy.id, read_content(copy)) == (message.id, content)


def test_a_copy_with_only_the_start_of_a_document_has_the_id_of_the_original():
    """Stores hold such copies."""
    document = attached(pdf(b"text", padding=9000), b"application/pdf")
    head, _, body = document.partition(b"\n\n")
    short = head + b"\n" + BodyWindow(ATTACHMENT_BYTES).close(b"\n" + body)
    original, copy = (read_message(HEAD + multipart(each, BODY)) for each in (document, short))
    assert original.id == copy.id
    assert read_content(copy).text == b"See attached"


def test_a_pdf_that_never_ends_costs_only_its_later_pages():
    content = read(with_pdf(endless_pdf(b"first page")))
    assert (content.text, content.facts) == (b"See attached first page", Fact.DAMAGED)
    assert read(with_pdf(pdf(b"next"))).text == b"See attached next"


@pytest.mark.parametrize("data", [b"", b"not a PDF", b"%PDF-1.4 and no more"])
def test_a_broken_pdf_has_no_text(data):
    assert read(with_pdf(data)).text == b"See attached"


@pytest.mark.parametrize("blow", [signal.SIGSEGV, signal.SIGSTOP])
def test_a_reader_that_dies_or_freezes_is_replaced(blow):
    raw = with_pdf(pdf(b"text"))
    read(raw)
    os.kill(pdf_client._reader.process.pid, blow)
    assert read(raw).text.startswith(b"See attached")
    assert read(raw).text == b"See attached text"


def test_a_forked_process_has_a_reader_of_its_own():
    read(with_pdf(pdf(b"before")))
    parents = pdf_client._reader
    if not (child := os.fork()):
        try:
            is_right = read(with_pdf(pdf(b"child"))).text.endswith(b"child") and pdf_client._reader is not parents
            os._exit(not is_right)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    assert read(with_pdf(pdf(b"after"))).text.endswith(b"after") and pdf_client._reader is parents


def test_mail_without_a_pdf_loads_nothing_for_one():
    code = "import sys, tests.extract.mail as m; m.html('a'); sys.exit(any('pdf' in name for name in sys.modules))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
