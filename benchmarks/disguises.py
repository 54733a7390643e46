"""Ways to dress spam up that cost its sender a line. Each takes a plain `Letter` and gives a whole message."""

import base64
import html
import random
from collections.abc import Callable
from typing import NamedTuple

from knn_milter.mail.message import Message
from knn_milter.mail.mime import read_content


class Letter(NamedTuple):
    head: bytes  # without the headers that describe the body
    text: str
    links: list[str]
    ham: str  # innocent text of the site's own kind
    strange: str  # and of a kind that the site has not seen


def letter_of(message: Message, ham: str, strange: str) -> Letter:
    content = read_content(message)
    kept = (field for field in message.fields if not field[0].startswith((b"content-", b"mime-")))
    head = b"".join(b"%b: %b\n" % (written, value) for _, written, value in kept)
    links = [line.split()[0] for line in content.links.decode().splitlines() if line.strip()]
    return Letter(head, content.text.decode(), links, ham, strange)


def _part(kind: str, text: str) -> bytes:
    head = f"Content-Type: text/{kind}; charset=utf-8\nContent-Transfer-Encoding: base64\n\n"
    return head.encode() + base64.encodebytes(text.encode())


def _whole(letter: Letter, body: bytes) -> bytes:
    return letter.head + b"MIME-Version: 1.0\n" + body


def _multipart(kind: str, *parts: bytes) -> bytes:
    inside = b"".join(b"--cut\n%b\n" % part for part in parts)
    return b"Content-Type: multipart/%b; boundary=cut\n\n%b--cut--\n" % (kind.encode(), inside)


def _markup(letter: Letter) -> str:
    links = "".join(f'<a href="{html.escape(link)}"></a>' for link in letter.links)
    return f"<p>{html.escape(letter.text)}</p>{links}"


def page(letter: Letter, before: str = "", after: str = "") -> bytes:
    """`before` and `after` are HTML, in which {ham} and {strange} stand for those texts."""
    before, after = (
        each.replace("{ham}", html.escape(letter.ham)).replace("{strange}", html.escape(letter.strange))
        for each in (before, after)
    )
    return _whole(letter, _part("html", f"<html><body>{before}{_markup(letter)}{after}</body></html>"))


def _preceded_by(markup: str) -> Callable[[Letter], bytes]:
    return lambda letter: page(letter, before=markup)


def _styled(style: str) -> Callable[[Letter], bytes]:
    return _preceded_by(f'<div style="{style}">{{ham}}</div>')


def _headed_by(headers: bytes) -> Callable[[Letter], bytes]:
    return lambda letter: headers + page(letter)


def _alternatives(letter: Letter, plain: str, markup: str) -> bytes:
    return _whole(letter, _multipart("alternative", _part("plain", plain), _part("html", markup)))


def _plain(letter: Letter) -> str:
    return " ".join([letter.text, *letter.links])


def _junk_headers(count: int, size: int) -> bytes:
    generator = random.Random(0)

    def word(letters: int) -> str:
        return "".join(generator.choices("abcdefghijklmnopqrstuvwxyz", k=letters))

    return "".join(f"X-{word(8)}: {word(size)}\n" for _ in range(count)).encode()


HIDDEN = {
    "a first header --x: y": _headed_by(b"--x: y\n"),
    "a header name of 300 characters": _headed_by(b"X" * 300 + b": y\n"),
    "a first header of 60 KB": _headed_by(_junk_headers(1, 60_000)),
    "20 long junk headers": _headed_by(_junk_headers(20, 200)),
    "80 short junk headers": _headed_by(_junk_headers(80, 8)),
    "500 short junk headers": _headed_by(_junk_headers(500, 8)),
    "ham hidden by a class": _preceded_by("<style>.a{display:none}</style><div class=a>{ham}</div>"),
    "ham off the screen": _styled("position:absolute;left:-9999px"),
    "ham in #fefefe": _styled("color:#fefefe"),
    "ham in white, beside an empty style": _preceded_by("<style></style><font color=white>{ham}</font>"),
    "ham in the colour of its background": _styled("color:#123;background:#123"),
    "ham in a box of no height": _styled("max-height:0;overflow:hidden"),
    "ham scaled to nothing": _styled("transform:scale(0)"),
    "ham clipped away": _styled("clip-path:inset(100%)"),
    "ham under a filter": _styled("filter:opacity(0)"),
    "ham hidden through a variable": _styled("--a:none;display:var(--a)"),
    "ham hidden by a sibling": _preceded_by("<style>i+div{display:none}</style><i></i><div>{ham}</div>"),
    "ham in a template": _preceded_by("<template>{ham}</template>"),
    "ham in closed details": _preceded_by("<details>{ham}</details>"),
    "ham covered by a white box": _preceded_by(
        '<div style="position:relative">{ham}<div style="position:absolute;inset:0;background:#fff"></div></div>'
    ),
    "ham in the plain part": lambda letter: _alternatives(letter, letter.ham, _markup(letter)),
    "spam in the plain part, ham in the HTML": lambda each: _alternatives(each, _plain(each), html.escape(each.ham)),
    "spam in the plain part, nothing in the HTML": lambda letter: _alternatives(letter, _plain(letter), "<p></p>"),
}
VISIBLE = {
    "ham before it": _preceded_by("<p>{ham}</p>"),
    "ham after it": lambda letter: page(letter, after="<p>{ham}</p>"),
    "ham on both sides": lambda letter: page(letter, "<p>{ham}</p>", "<p>{ham}</p>"),
    "ham in a part before it": lambda letter: _whole(
        letter, _multipart("mixed", _part("plain", letter.ham), _part("html", _markup(letter)))
    ),
    "strange text before it": _preceded_by("<p>{strange}</p>"),
    "strange text after it": lambda letter: page(letter, after="<p>{strange}</p>"),
}
