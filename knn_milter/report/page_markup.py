"""HTML in which any plain string is text. Only `tag` makes markup, so nothing from mail can."""

import html
from collections.abc import Iterable, Sequence


class Markup(str):
    """Already escaped."""


def tag(name: str, *children: str, **attributes: object) -> Markup:
    """An attribute's name drops a trailing underscore and has hyphens for the others."""
    pairs = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{html.escape(str(value))}"' for key, value in attributes.items()
    )
    inside = "".join(child if isinstance(child, Markup) else html.escape(child) for child in children)
    return Markup(f"<{name}{pairs}>{inside}</{name}>")


def note(text: str, class_: str = "note") -> Markup:
    """A paragraph in which `backticks` mark commands."""
    pieces = (tag("code", piece) if at % 2 else piece for at, piece in enumerate(text.split("`")))
    return tag("p", *pieces, class_=class_)


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> Markup:
    """A head that ends in a space has its column aligned left."""
    kinds = ["words" if head.endswith(" ") else "number" for head in heads]

    def row(name: str, cells: Sequence[str]) -> Markup:
        return tag("tr", *(tag(name, cell, class_=kind) for cell, kind in zip(cells, kinds, strict=True)))

    body = tag("tbody", *(row("td", cells) for cells in rows))
    return tag("div", tag("table", tag("thead", row("th", heads)), body), class_="scroll", tabindex=0)


def folded(summary: str, content: Markup) -> Markup:
    return tag("details", tag("summary", summary), content)


def card(title: str, *content: str, wide: bool = False) -> Markup:
    return tag("section", tag("h2", title), *content, class_="card wide" if wide else "card")


def empty_card(title: str, why: str, wide: bool = False) -> Markup:
    return card(title, note(why, "empty"), wide=wide)
