import base64
import binascii
import encodings
import tracemalloc

import pytest

from knn_milter.extract.content import Fact
from knn_milter.extract.links import plain_links
from knn_milter.extract.message import read_message
from knn_milter.extract.mime import VISIBLE_BYTES, read_content
from tests.extract.mail import HEAD, multipart, part, read
from tests.extract.shapes import NAMES, NEEDLE, TEXT, blob, shape

SENTENCE = b"Claim your prize before the end of the week, or it goes to somebody else who wants it more."
CODE = base64.encodebytes(SENTENCE)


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
        (CODE[:30] + b"!\n " + CODE[30:], b"", True),
        (b"\n--\n" + b"* ".join(CODE[at : at + 3] for at in range(0, len(CODE), 3)), b"", True),
        (SENTENCE, b"", True),
    ],
)
def test_base64_with_junk_or_a_footer(body, footer, damaged):
    content = read(part(body, encoding=b" BASE64 (note)"))
    assert (content.text, bool(content.facts & Fact.DAMAGED)) == (SENTENCE + footer, damaged)


def test_other_transfer_encodings():
    assert read(part(b"pri=\nze =3D 5=%", encoding=b"Quoted-Printable")).text == b"prize = 5=%"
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


def test_links_in_plain_text_are_bounded():
    longest = b"https://" + b"x" * 200 + b"\n"
    assert plain_links(b"://a ftp://b http:// http:" + b" HTTPS://%b" % (b"x" * 300) * 200) == longest * 98


def test_links_in_plain_text():
    content = read(part(b"See HTTPS://a.example/x, <http://b.example> or ftp://c.example"))
    assert content.links == b"https://a.example/x,\nhttp://b.example\n"


@pytest.mark.parametrize(
    ("head", "fact"),
    [
        (b"From: a@example.com\nReply-To: <b@example.net>\n", Fact.FOREIGN_REPLY_TO),
        (b"From: a@one.co.uk\nReply-To: b@two.co.uk\n", Fact.FOREIGN_REPLY_TO),
        (b"From: a@news.example.com\nReply-To: b@Example.com\n", 0),
        (b'From: "a@bank.example" <b@example.net>\n', Fact.ADDRESS_IN_NAME),
        (b"From: a@example.com\nTo: Me <A@example.com>\n", Fact.TO_SELF),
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
    assert len(message.raw) < 1_500_000 or name == "every limit at once"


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


@pytest.mark.parametrize("kind", [b"message/rfc822", b"text/rfc822-headers"])
def test_a_bounces_notice_is_told_from_the_returned_message(kind):
    content = read(multipart(part(b"Not delivered"), part(HEAD + b"\nreturned", kind), kind=b"report"))
    assert content.text[: content.enclosed_at] == b"Not delivered "
    assert content.text.endswith(b"returned")
