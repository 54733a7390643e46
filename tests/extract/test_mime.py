import base64
import binascii
import encodings
import tracemalloc

import pytest

from knn_milter.mail.content import Fact
from knn_milter.mail.message import read_message
from knn_milter.mail.mime import ALTERNATIVE_BYTES, ALTERNATIVES, VISIBLE_BYTES, read_content
from tests.extract.mail import HEAD, multipart, part, read
from tests.extract.shapes import NAMES, NEEDLE, TEXT, blob, shape

SENTENCE = b"Claim your prize before the end of the week, or it goes to somebody else who wants it more."
CODE = base64.encodebytes(SENTENCE)
JUNK = b" and some words on the same line" * 9


@pytest.mark.parametrize(
    ("written", "subject"),
    [
        (b"=?utf-8?b?Y2Fmw6k=?= au\n lait", "café au lait"),
        (b"=?ISO-8859-2?Q?=BElu=BB_a?=\n =?utf-8*en?q?b?=", "žluť ab"),
        (b"=?utf-8?q?caf=C3?= =?UTF-8?q?=A9?=", "café"),
        (b"=?utf-8?b?Y?= x =?utf-8?b?Y2Fmw6k?=", "x café"),
        (b"=?nonsense?q?plain?=", "plain"),
        (b"caf\xe9", "café"),
        ("café =?utf-8?q?th=C3=A9?=".encode(), "café thé"),
        (b"=?utf-8?q??= " * 500 + b"late", "late"),
        (b"a" + b" " * 5000 + b"b", "a b"),
    ],
)
def test_subject(written, subject):
    assert read(b"Subject: %b\n" % written).subject == subject.encode()


def test_a_long_header_is_cut_between_characters():
    assert read("X: a" + "ž" * 900 + "\n").head.decode() == "X: a" + "ž" * 500 + "\n"


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        (b"", "utf-8", "žluťoučký kůň"),
        (b"us-ascii", "cp1252", "café €5"),
        (b'"ISO-8859-1"', "cp1252", "€5"),
        (b"koi8-r", "koi8-r", "привет мир"),
        (b"gb2312", "gb18030", "這是中文"),
        (b"ks_c_5601-1987", "cp949", "안녕하세요"),
        (b"iso-2022-jp", "iso-2022-jp", "こんにちは"),
        (b"utf-16", "utf-16", "wide"),
        (b"utf-16le", "utf-16le", "这是中文"),
        (b"cp037", "cp037", "true to its label"),
        (b"utf-7", "utf-7", "café"),
    ],
)
def test_charsets(label, codec, text):
    content = read(part(base64.encodebytes(text.encode(codec)), b"text/plain; charset=" + label, b"base64"))
    assert (content.text.decode(), content.facts) == (text, Fact.BASE64_TEXT)


@pytest.mark.parametrize("label", [b"uft-8", b"default", b"punycode", b"zlib", b"unicode_escape", b"rot13", b"a" * 99])
def test_an_unknown_charset_keeps_its_words_and_leaves_no_trace(label):
    content = read(part(b"plain \\words caf\xe9", b"text/plain; charset=" + label))
    assert (content.text.decode(), content.facts) == ("plain \\words café", Fact.UNKNOWN_CHARSET)
    assert "uft_8" not in encodings._cache


@pytest.mark.parametrize("label", [b"cp037", b"ibm500", b"utf-16", b"utf-16be", b"utf-32", b"UTF-32LE"])
def test_a_false_label_on_ascii_text_is_ignored(label):
    content = read(part(SENTENCE, b"text/plain; charset=" + label))
    assert (content.text, content.facts) == (SENTENCE, Fact.UNKNOWN_CHARSET)


@pytest.mark.parametrize(
    ("label", "page", "codec"),
    [
        (b"", "<meta charset=koi8-r>", "koi8-r"),
        (b"us-ascii", "<META http-equiv=content-type content='text/html; charset=cp1251'>", "cp1251"),
        (b"bogus", "<!-- <meta charset=big5> --><meta charset='cp866'>", "cp866"),
        (b"", "<meta charset=iso-2022-jp>", "iso-2022-jp"),
        (b"", "<?xml version='1.0' encoding='koi8-r'?>", "koi8-r"),
        (b"koi8-r", "<meta charset=big5>", "koi8-r"),
        (b"", "<meta charset=utf-16>", "utf-8"),
        (b"koi8-r", "", "utf-16"),
    ],
)
def test_a_page_may_name_its_own_charset(label, page, codec):
    body = base64.encodebytes(f"{page}привет".encode(codec))
    assert read(part(body, b"text/html; charset=" + label, b"base64")).text.decode() == "привет"


def test_one_stray_byte_spoils_only_itself():
    assert read(part(b"\xff" + " pri\u200bze".encode(), b"text/plain; charset=utf-8")).text.decode() == "\ufffd prize"


@pytest.mark.parametrize(
    ("body", "footer", "damaged"),
    [
        (CODE, b"", False),
        (CODE.replace(b"=", b""), b"", False),
        (CODE.replace(b"\n", b" \n\n"), b"", False),
        (b"".join(base64.encodebytes(SENTENCE[at : at + 31]) for at in range(0, 99, 31)), b"", False),
        (CODE + b"To leave the list, write to us.\n", b" To leave the list, write to us.", True),
        (CODE.replace(b"=", b"") + b"-- \nThe list\n", b" -- The list", True),
        (CODE.rstrip() + JUNK, JUNK, True),
        (CODE.rstrip() + b"!!!", b" !!!", True),
        (CODE[:30] + b"!\n " + CODE[30:], b"", True),
        (b"\n--\n" + b"* ".join(CODE[at : at + 3] for at in range(0, len(CODE), 3)), b"", True),
        (SENTENCE, b"", True),
    ],
)
def test_base64_with_junk_or_a_footer(body, footer, damaged):
    content = read(part(body, encoding=b" BASE64 (note)"))
    assert (content.text, bool(content.facts & Fact.DAMAGED)) == (SENTENCE + footer, damaged)


def test_other_transfer_encodings():
    assert read(part(b"p=\nri= \nze =3D 5=%", encoding=b"Quoted-Printable")).text == b"prize = 5=%"
    lines = b"".join(binascii.b2a_uu(SENTENCE[at : at + 45]) for at in range(0, len(SENTENCE), 45))
    assert read(part(b"begin 644 a\n%b`\nend\n" % lines, encoding=b"x-uuencode")).text == SENTENCE


@pytest.mark.parametrize("kind", [b"multipart/mixed", b"multipart/mixed; boundary=absent"])
def test_a_multipart_whose_boundary_never_appears_is_read(kind):
    for raw in (part(SENTENCE, kind), multipart(part(SENTENCE, kind), part(b""))):
        assert (read(raw).text, read(raw).facts) == (SENTENCE, Fact.DAMAGED)


@pytest.mark.parametrize(
    ("raw", "text"),
    [
        (multipart(part(b"a")).replace(b"\n\n", b"\n\npreamble\n", 1) + b"epilogue", b"a"),
        (multipart(part(b"a"), part(b"b"))[:-9], b"a b"),
        (multipart(part(b"a\n--edge--not\nb\n--edgex\nc")), b"a --edge--not b --edgex c"),
        (multipart(part(b"a"), part(b"b")).replace(b"edge\n", b"edge" + b" " * 900 + b"\n"), b"a b"),
        (multipart(multipart(part(b"a")), part(b"b")), b"a b"),
        (multipart(multipart(part(b"a"), boundary=b"edge2")[:-10], part(b"b\n--edge2")), b"a b --edge2"),
        (multipart(b"X: no body", b"\nno head", boundary=b"a:b"), b"no head"),
        (multipart(part(b"From a Thu Jan 1\n" + HEAD + b"\ninner", b"message/rfc822")), b"inner"),
        (multipart(part(b"a"), part(b"b", more=b"Content-Disposition: attachment\n")), b"a"),
        (multipart(part(b"%%%", b"image/png", b"base64"), part(b"a")), b"a"),
        (part(b"a", b"nonsense"), b"a"),
        (HEAD + b"no blank line", b"no blank line"),
    ],
)
def test_structure(raw, text):
    assert read(raw).text == text


def test_html_is_read_instead_of_its_own_plain_alternative_only():
    page, plain = part(b"page", b"text/html"), part(b"plain")
    related = multipart(page, kind=b"related", boundary=b"in")
    assert read(multipart(plain, page, kind=b"alternative")).text == b"page"
    assert read(multipart(related, plain, kind=b"alternative")).text == b"page"
    assert read(multipart(plain, part(b"", b"text/html"), kind=b"alternative")).text == b"plain"
    assert read(multipart(multipart(plain, kind=b"alternative", boundary=b"in"), page)).text == b"plain page"


def test_the_last_alternative_with_text_is_shown_and_the_others_are_kept():
    first, last, blank = (part(body, b"text/html") for body in (b"<a href=//a.example>first</a>", b"last", b"<p>"))
    content = read(multipart(part(b"plain"), first, last, blank, kind=b"alternative"))
    assert (content.text, content.alternatives, content.links) == (b"last", (b"plain", b"first"), b"")
    picture = part(b"<a href=//a.example><img></a><p hidden>unseen", b"text/html")
    content = read(multipart(part(b"plain"), picture, kind=b"alternative"))
    assert (content.text, content.hidden, content.links) == (b"plain", b"unseen", b"http://a.example\n")
    assert content.facts & Fact.IMAGE_ONLY


def test_alternatives_are_bounded_and_none_is_lost():
    texts = [part(b"%d %b" % (number, b"word " * 5000)) for number in range(30)]
    alternatives = read(multipart(*texts, kind=b"alternative")).alternatives
    assert len(alternatives) == ALTERNATIVES and max(map(len, alternatives)) <= ALTERNATIVE_BYTES
    assert all(b"%d word" % number in b" ".join(alternatives) for number in range(29))


@pytest.mark.parametrize(
    "line", [b"--x: y", b"--edge: y", b"X" * 300 + b": y", b"X" * 5000 + b":", b"X" + b" " * 99 + b": y"]
)
def test_an_odd_field_does_not_end_a_head(line):
    text = line + b"\n" + part(CODE, encoding=b"base64")
    for raw in (line + b"\n" + HEAD + text, HEAD + multipart(text)):
        assert (read(raw).subject, read(raw).text) == (b"Test", SENTENCE)


@pytest.mark.parametrize("line", [b"no colon", b"caf\xe9: y", b"two words: y", b": y"])
def test_junk_does_not_end_a_parts_head(line):
    assert read(multipart(line + b"\n" + part(CODE, encoding=b"base64"))).text == SENTENCE


@pytest.mark.parametrize(
    "raw",
    [
        b"Content-Type: text/plain\n" + multipart(part(CODE, encoding=b"base64")),
        b"Content-Type: multipart/mixed; boundary=absent\n" + multipart(part(CODE, encoding=b"base64")),
        multipart(part(CODE, encoding=b"base64")).replace(b"boundary=", b"boundary=absent; boundary="),
        multipart(b"Content-Type: image/png\n" + part(CODE, encoding=b"base64")),
        b"Content-Type: text/plain\n" + part(b"<b>%b</b>" % SENTENCE, b"text/html"),
        b"Content-Type: text/html\n" + part(b"<b>%b</b>" % SENTENCE),
        b"Content-Transfer-Encoding: 7bit\n" + part(CODE, encoding=b"base64"),
        b"Content-Transfer-Encoding: base64\n" + part(CODE, encoding=b"7bit"),
    ],
)
def test_of_two_headers_that_disagree_the_one_that_reveals_the_text_counts(raw):
    assert read(raw).text == SENTENCE


@pytest.mark.parametrize(
    "more",
    [
        b'; filename*0*="\'\'a%2E"; filename*1*="%65"; filename*2=xe',
        b'; filename*1=".exe"; filename*0=a',
        b"; filename=a.pdf; filename*=utf-8''a.exe",
        b'; filename="a.exe . ."',
        b'; filename="a.e\\xe"',
        b"; filename=a.exe (a comment)",
        b"; filename*=utf-8''a.exe%00.pdf",
        b"; filename*=utf-8''a%EF%BC%8Ee%E2%80%8Bxe%C2%A0",
        b"; filename*=utf-16le''a%00.%00e%00x%00e%00",
        b'; x="; filename=a.pdf"; FILENAME = a.exe',
        b'; filename="=?utf-8?b?YS5l?= =?utf-8?b?eGU=?=',
    ],
)
@pytest.mark.parametrize("start", [b"a/b\nContent-Disposition: attachment", b"text/plain\nContent-Disposition: inline"])
def test_a_disguised_file_name_is_read_plainly(start, more):
    assert read(multipart(part(b"", start + more))).attachments.endswith(b" a.exe\n")


@pytest.mark.parametrize(
    "more",
    [
        b"; name*=utf-8''caf%C3%A9.exe",
        '; name="café.exe"'.encode(),
        b'; name="caf\xe9.exe"',
        b'; name="=?utf-8?q?caf=C3=A9=E2=80=AE.exe?="',
        b"; name=decoy.pdf\nContent-Disposition: attachment;\n filename*0*=utf-8''caf%C3%A9; filename*1=\".exe\"",
    ],
)
def test_an_attachment_alone_has_a_name_and_no_text(more):
    content = read(HEAD + multipart(part(b"QUJD", b"Application/PDF" + more)))
    assert (content.attachments.decode(), content.facts) == ("application/pdf café.exe\n", Fact.EMPTY)


@pytest.mark.parametrize("count", [200, 300, 391])
def test_long_parts_share_the_limit_on_visible_text(count):
    content = read(multipart(*[part(b"x" * (70_000 // count))] * (count - 1), part(b"short")))
    assert VISIBLE_BYTES - 3 * count < len(content.text) <= VISIBLE_BYTES
    assert content.text.endswith(b" short") and content.facts & Fact.CLIPPED


REPLIES_GO_AWAY = Fact.OTHER_REPLY_TO | Fact.FOREIGN_REPLY_TO


@pytest.mark.parametrize(
    ("head", "fact"),
    [
        (b"From: a@example.com\nReply-To: <b@example.net>\n", REPLIES_GO_AWAY),
        (b"From: a@one.co.uk\nReply-To: b@two.co.uk\n", REPLIES_GO_AWAY),
        (b"From: a@abc.de\nReply-To: b@mail.abc.de\n", Fact.OTHER_REPLY_TO),
        (b"From: a@one.eu.org\nReply-To: b@two.eu.org\n", REPLIES_GO_AWAY),
        ("From: a@bücher.example\nReply-To: b@xn--bcher-kva.example\n".encode(), Fact.OTHER_REPLY_TO),
        (b'From: a@example.com\nReply-To: "a@example.com" <b@example.net>\n', REPLIES_GO_AWAY),
        (b"From: a@news.example.com\nReply-To: b@Example.com\n", Fact.OTHER_REPLY_TO),
        (b"From: a@example.com\nReply-To: Me <A@example.com>\n", 0),
        (b'From: "a@bank.example" <b@example.net>\n', Fact.ADDRESS_IN_NAME),
        (b"From: a@example.com\nTo: Me <A@example.com>\n", Fact.TO_SELF | Fact.SAME_SITE),
    ],
)
def test_facts_about_the_sender(head, fact):
    assert read(head + b"\nText").facts == fact


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("size", [30_000, 3_000_000])
def test_no_shape_hides_the_text_and_the_stored_copy_reads_the_same(name, size):
    message = read_message(shape(name, size))
    content, again = read_content(message), read_message(message.raw)
    assert NEEDLE in content.text
    assert content.subject == b"Test"
    assert (again.id, read_content(again)) == (message.id, content)
    assert len(message.raw) < 2_000_000 or name in ("every limit at once", "many small pages", "many invitations")


def test_sixty_megabytes_of_padding_take_little_memory():
    read(TEXT)
    raw = HEAD + multipart(blob(30_000_000), TEXT, blob(30_000_000))
    tracemalloc.start()
    try:
        assert read(raw).text == NEEDLE
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


def test_what_is_not_shown_is_kept_apart():
    page = part(b"seen<div hidden>unseen</div>", b"text/html")
    content = read(multipart(part(b"plain"), page, kind=b"alternative"))
    assert (content.text, content.hidden, content.alternatives) == (b"seen", b"unseen", (b"plain",))
    assert content.enclosed_at == -1


@pytest.mark.parametrize("kind", [b"message/rfc822", b"message/global", b"text/rfc822-headers"])
def test_a_bounces_notice_is_told_from_the_returned_message(kind):
    content = read(multipart(part(b"Not delivered"), part(HEAD + b"\nreturned", kind), kind=b"report"))
    assert content.text[: content.enclosed_at] == b"Not delivered "
    assert content.text.endswith(b"returned")
