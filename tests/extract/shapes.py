"""Hostile and huge mail, each shape of about a given size and holding NEEDLE where a reader would see it."""

import base64

from tests.extract.mail import HEAD, multipart, part
from tests.extract.pdfs import endless_pdf, pdf

NEEDLE = b"claim the hidden prize"
TEXT = part(base64.encodebytes(b"<p>%b</p>" % NEEDLE), b"text/html", b"base64")
TEXT_HEAD, _, TEXT_BODY = TEXT.partition(b"\n\n")


def fill(unit, size):
    return unit * (size // len(unit))


def blob(size):
    return part(fill(b"QUJD" * 19 + b"\n", size), b"application/pdf", b"base64")


def nested(levels, inner):
    level = b"Content-Type: multipart/mixed; boundary=%d\n\n--%d\n"
    return b"".join([level % (depth, depth) for depth in range(levels)]) + inner


def page(body):
    return part(body, b"text/html; charset=utf-8")


def markup(unit):
    return lambda size: page(fill(unit, size) + b"<p>" + NEEDLE)


def header(name, unit):
    return lambda size: name + fill(unit, size) + b"\n" + TEXT


def styled(rule, unit):
    return lambda size: page(
        b"<style>%b</style>%b<p>%b" % (fill(rule, min(size // 2, 99_000)), fill(unit, size // 2), NEEDLE)
    )


def attached(body, kind):
    return part(base64.encodebytes(body), kind, b"base64", b"Content-Disposition: attachment\n")


def enclosing(levels, inner):
    return enclosing(levels - 1, attached(inner, b"message/rfc822")) if levels else inner


def many(each):
    return lambda size: multipart(fill(each + b"\n--edge\n", size) + TEXT)


_SHAPES = {
    "attachment first": lambda size: multipart(blob(size), TEXT),
    "attachment last": lambda size: multipart(TEXT, blob(size)),
    "attachments around": lambda size: multipart(blob(size // 2), TEXT, blob(size // 2)),
    "long texts around": lambda size: multipart(*(pad := [part(fill(b"word ", size // 20))] * 10), TEXT, *pad),
    "empty parts around": lambda size: multipart(*(pad := [b""] * min(size // 16, 9000)), TEXT, *pad, blob(size)),
    "tiny attachments": many(part(b"x", b"a/b")),
    "tiny texts": many(part(b"&nbsp;", b"text/html")),
    "every limit at once": many(part(b"\x80" * 9000, b"text/plain; " + b"a; " * 3300)),
    "long file names": many(part(b"", b"a/b; name=" + b"=?x?q?a?=" * 450)),
    "bare boundaries": lambda size: multipart(fill(b"\n--edge", size) + b"\n" + TEXT),
    "false boundaries": lambda size: multipart(blob(0) + fill(b"--edgex\n", size), TEXT),
    "dashes in nested parts": lambda size: multipart(multipart(blob(0) + fill(b"--\n", size), boundary=b"in"), TEXT),
    "nested multiparts": lambda size: nested(min(size // 60, 19_000), multipart(blob(size), TEXT)),
    "endless nesting": lambda size: nested(size // 60, part(NEEDLE)),
    "nested messages": lambda size: fill(b"Content-Type: message/rfc822\n\n", size) + part(NEEDLE),
    "long preamble": lambda size: multipart(TEXT).replace(b"\n\n", b"\n\n" + fill(b"x\n", size), 1),
    "headers around": lambda size: (pad := fill(b"A: b\n", size // 2)) + TEXT_HEAD + b"\n" + pad + b"\n" + TEXT_BODY,
    "part headers around": lambda size: multipart(_SHAPES["headers around"](size)),
    "repeated To": lambda size: fill(b"To:\n", size) + TEXT,
    "delivery headers": lambda size: fill(b"Status:\n", size) + TEXT,
    "colons in an address": header(b"Reply-To: ", b":"),
    "brackets in an address": header(b"Cc: ", b'(<"\\'),
    "encoded words": header(b"Subject: ", b"=?x?q?a?= =?"),
    "folded header": header(b"X: ", b"\n "),
    "semicolons in a type": lambda size: TEXT.replace(b"html", b"html" + fill(b";", size), 1),
    "semicolons in a name": lambda size: multipart(part(b"", b"a/b" + fill(b"; a*1*=", size)), TEXT),
    "one line": lambda size: part(fill(b"a", size) + b" " + NEEDLE),
    "line ends": lambda size: part(fill(b"\r\n", size) + NEEDLE),
    "links": lambda size: part(fill(b"http://", size) + b" " + NEEDLE),
    "look-alikes": lambda size: part(fill("\u0430\u200b".encode(), size) + b" " + NEEDLE),
    "padded base64": lambda size: part(fill(b"IA==\n", size) + TEXT_BODY, b"text/html", b"base64"),
    "long comment": lambda size: page(b"<!--" + fill(b"x", size // 2) + b"-->" + fill(b" ", size // 2) + NEEDLE),
    "spaces around": lambda size: part((pad := fill(b" \n", size // 2)) + NEEDLE + pad),
    "markup around": lambda size: page((pad := fill(b"<p>&nbsp;</p><!-- pad -->", size // 2)) + NEEDLE + pad),
    "base64 around": lambda size: part(base64.encodebytes(NEEDLE.center(size * 3 // 4)), encoding=b"base64"),
    "nested div": markup(b"<div>"),
    "unclosed formatting": markup(b"<b><i><a href=x><font size=1>"),
    "stray closing tags": markup(b"<b>" * 250 + b"</i>" * 10_000),
    "unclosed comments": markup(b"<!-- >"),
    "unclosed styles": markup(b"<style>"),
    "entities": markup(b"&#00000000000000&nbsp"),
    "reopened formatting": lambda size: page(
        b"<p>" + b"".join(b"<b a=%d>" % n for n in range(99)) + fill(b"<p> ", size) + NEEDLE
    ),
    "misnested formatting": markup(b"<b><i><u><div></b></i></u>"),
    "text in tables": markup(b"<table><b> <tr><a><form></form>"),
    "many attributes": lambda size: page(b"<p>" + NEEDLE + b"<b" + fill(b" a", size) + b">"),
    "many bodies": markup(b"<body a b c d>"),
    "many small pages": many(page(b"<style>* * *~*{top:0}</style>" + b"<b a=1><i><p><u>" * 500)),
    "descendant rules": styled(b"a div div>div div{color:red}", b"<div>"),
    "sibling rules": styled(b"a~i~i~i:nth-last-child(2n){color:red}", b"<i></i>"),
    "attribute rules": styled(b'[a*="aaaaaaaab"]{color:red}', b"<i a=" + b"a" * 999 + b"></i>"),
    "many classes": styled(b".a.b{all:unset}", b"<i class='" + b"a " * 500 + b"b'></i>"),
    "variables": styled(b"*{--a:var(--a)var(--a);top:var(--a)}", b"<i></i>"),
    "nested brackets": styled(b"@media all{a:not(:is([", b" "),
    "long styles": markup(b"<i style='" + b"margin:calc(1px) 0;background:((;" * 50 + b"'></i>"),
    "odd links": markup(b"<a href=//%C3%A9.0x7f>&shy;</a><base href=//a>"),
    "names that look like links": lambda size: part(fill(b"a.b/ www.c.d ", size) + NEEDLE),
    "fields like boundaries": lambda size: multipart(fill(b"--edge:\n", size), TEXT),
    "junk in a part's head": lambda size: multipart(fill(b"a\n" * 3 + b"Content-Type: a/b\n", size), TEXT),
    "two types everywhere": many(b"Content-Type: a/b\n" + multipart(*[page(b"")] * 99, boundary=b"in")),
    "brackets in From": lambda size: b"Reply-To: " + fill(b'a@(.\\"', size) + b"\n" + TEXT,
    "encoded messages": lambda size: multipart(enclosing(3, multipart(TEXT, blob(size // 3))), boundary=b"out"),
    "endless encoded messages": lambda size: multipart(fill(b"Content-Type: message/global\n\n", size), TEXT),
    "long invitation": lambda size: part(
        b"BEGIN:VEVENT\nSUMMARY:%b\n%b" % (NEEDLE, fill(b'COMMENT;a="":<br>=\n', size)), b"text/calendar"
    ),
    "many invitations": many(part(b"BEGIN:VEVENT\n" + b"SUMMARY:<br>\n" * 600, b"text/calendar")),
    "attached page": lambda size: multipart(attached(fill(b"<div>", size // 2) + NEEDLE, b"text/html")),
    "PDF before padding": lambda size: multipart(attached(pdf(NEEDLE), b"application/pdf"), blob(size)),
    "endless PDFs": many(attached(endless_pdf(b"first page"), b"application/pdf")),
}
NAMES = list(_SHAPES)


def shape(name, size):
    return HEAD + _SHAPES[name](size)
