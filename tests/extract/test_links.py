import pytest

from knn_milter.mail.content import Fact
from knn_milter.mail.urls import LINK_BYTES
from tests.extract.mail import html, part, read


@pytest.mark.parametrize(
    ("text", "links"),
    [
        ("See HTTPS://a.example/x, <http://b.example> or ftp://c.example/", "https://a.example/x http://b.example"),
        (
            "(www.a.example), bit.ly/x or b.example:8080/y.",
            "http://www.a.example http://bit.ly/x http://b.example:8080/y",
        ),
        ("at 192.0.2.7/login", "http://192.0.2.7/login"),
        ("请看http://a.example点击", "http://a.example"),
        ("http://p\u0430ypal.example/", "http://xn--pypal-4ve.example/"),
        ("a@www.example.org, Node.js/React, src/a.io/b, 192.0.2.0/24, e.g./or, 3.5/5, http:// and README.md", ""),
    ],
)
def test_links_in_running_text(text, links):
    assert read(part(text.encode())).links.decode().split() == links.split()
    assert html(text.replace("<", "&lt;")).links.decode().split() == links.split()


@pytest.mark.parametrize(
    ("written", "target"),
    [
        ("a.example.net/x", "http://a.example.net/x"),
        ("//a.example/x", "http://a.example/x"),
        ("HTTPS:\\\\A.example\\x", "https://a.example/x"),
        ("http:a.example", "http://a.example"),
        ("ht&#9;tp://a.ex\nample./", "http://a.example/"),
        ("http://%61.example/", "http://a.example/"),
        ("http://a。example/", "http://a.example/"),
        ("http://3221225991/", "http://192.0.2.7/"),
        ("http://0xc0.0.02.7:81/", "http://192.0.2.7:81/"),
        (f"http://{'b' * 999}@a.example/", f"http://{'b' * 40}@a.example/"),
        ("mailto:a@b.example", "mailto:a@b.example"),
        ("index.html", ""),
        ("/a.example", ""),
        ("#top", ""),
    ],
    ids=lambda value: value[:30],
)
def test_a_target_is_where_a_browser_would_go(written, target):
    assert html(f'<a href="{written}">go</a>').links.decode() == (f"{target} go\n" if target else "")


def test_a_base_address_completes_relative_links():
    assert html("<base href='http://192.0.2.7/a/'><a href=b>go</a>").links == b"http://192.0.2.7/a/b go\n"


def test_a_links_text_is_no_link():
    content = html("<a href='lure.example.net'>https://bank.example</a> and www.c.example")
    assert content.links == b"http://lure.example.net https://bank.example\nhttp://www.c.example\n"
    assert content.facts & Fact.LINK_MISMATCH


@pytest.mark.parametrize(
    "padding",
    [
        "<div hidden><a href=//ham%d.example>text</a><img src=//ham.example><h1><blockquote></blockquote></h1></div>",
        "<a href=//ham%d.example></a>",
        "<a href=//ham%d.example style='color:#fff'>text</a>",
        "<b href=//ham%d.example src=//ham.example></b>",
        "<img src=//ham%d.example width=1 height=1>",
    ],
)
def test_what_is_not_seen_adds_no_links(padding):
    content = html("".join(padding % number for number in range(2000)) + "<a href=//lure.example>go</a><table>")
    assert content.links == b"http://lure.example go\n"
    assert b"table" in content.markup and b"blockquote" not in content.markup


def test_many_links_to_one_site_do_not_crowd_out_anothers():
    padding = "".join(f"http://ham.example/{number}/{'x' * 150} " for number in range(900))
    links = read(part(f"{padding} http://lure.example".encode())).links
    assert links.endswith(b"\nhttp://lure.example\n") and len(links) <= LINK_BYTES
