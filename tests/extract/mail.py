"""Small builders for the tests of reading."""

from knn_milter.mail.content import Content
from knn_milter.mail.message import read_message
from knn_milter.mail.mime import read_content

HEAD = b"From: Sender <sender@example.com>\nTo: reader@example.org\nSubject: Test\n"


def content(head="", text="", links="", attachments="", facts=0):
    return Content(head.encode(), b"", text.encode(), links.encode(), attachments.encode(), b"", facts)


def read(raw):
    return read_content(read_message(raw.encode() if isinstance(raw, str) else raw))


def part(body, kind=b"text/plain", encoding=None, more=b""):
    transfer = b"Content-Transfer-Encoding: %b\n" % encoding if encoding else b""
    return b"Content-Type: %b\n%b%b\n%b" % (kind, transfer, more, body)


def multipart(*parts, kind=b"mixed", boundary=b"edge"):
    body = b"".join(b"--%b\n%b\n" % (boundary, each) for each in parts) + b"--%b--\n" % boundary
    return part(body, b'multipart/%b; boundary="%b"' % (kind, boundary))


def html(page):
    return read(HEAD + part(page.encode(), b"text/html; charset=utf-8"))
