"""What the HTML standard says of each tag, as bits of a node's `kind`."""

from collections import defaultdict

from knn_milter.native.keys import Table, keys, table

(
    # How it is parsed
    SPECIAL,  # a stray end tag does not close it
    VOID,  # it has no content
    RAW,  # its content is text, whatever that looks like
    UNESCAPED,  # RAW, but with character references
    CLOSES_PARAGRAPH,
    SCOPE,  # tags inside it close nothing outside it
    LIST_SCOPE,
    BUTTON_SCOPE,
    TABLE_SCOPE,
    FORMATTING,  # it is opened again if a block closes it
    FENCES_FORMATTING,
    HEADING,
    TABLE_PART,
    TABLE_FRAME,  # what is put in it, outside any cell, moves before the table
    IN_HEAD,
    LEAVES_FOREIGN,
    # How it is shown
    BLOCK,
    CONTROL,  # a form's control, with colours of its own
    UNSHOWN,  # `display: none`, unless a style says otherwise
    SHOWS_NO_CONTENT,
    CODE,  # its content is not meant to be read
    ACTIVE,  # a script, frame or embedded object
    HAS_LINK,
    KNOWN,
    # SVG and MathML
    FOREIGN,
    HOLDS_HTML,
    DRAWS_TEXT,
    # Nodes that no tag made
    IMPLIED,
    TEXT,
    BLANK,  # TEXT that is all white space
) = (1 << bit for bit in range(30))

A, ADDRESS, AREA, BASE, BODY, BR, BUTTON, CAPTION, COL = keys("a address area base body br button caption col")
COLGROUP, DD, DETAILS, DIALOG, DIV, DT, FONT, FORM, HEAD = keys("colgroup dd details dialog div dt font form head")
HTML, IMAGE, IMG, INPUT, LI, MARK, MARQUEE, MATH, META = keys("html image img input li mark marquee math meta")
NOBR, NOSCRIPT, OPTGROUP, OPTION, P, PLAINTEXT, RP, RT = keys("nobr noscript optgroup option p plaintext rp rt")
RUBY, SCRIPT, SELECT, STYLE, SUMMARY, SVG, TABLE, TBODY = keys("ruby script select style summary svg table tbody")
TD, TEMPLATE, TH, TR, XMP = keys("td template th tr xmp")

_HEADINGS = "h1 h2 h3 h4 h5 h6"
_BLOCKS = (
    "address article aside blockquote center dd details dialog dir div dl dt fieldset figcaption figure footer form "
    f"header hgroup hr li listing main menu nav ol p plaintext pre search section summary ul xmp {_HEADINGS}"
)
_TABLE_PARTS = "caption col colgroup tbody td tfoot th thead tr"
_VOID = "area base basefont bgsound br col embed frame hr img input keygen link meta param source track wbr"
_RAW = "iframe noembed noframes plaintext script style textarea title xmp"
_FENCES = "applet caption marquee object td template th"


def _kinds(tags_of: dict[int, str]) -> Table:
    kinds: dict[str, int] = defaultdict(int)
    for kind, names in tags_of.items():
        for name in names.split():
            kinds[name] |= kind | KNOWN
    return table(kinds)


KINDS = _kinds({
    SPECIAL: f"{_BLOCKS.replace('dialog', '')} {_TABLE_PARTS} {_RAW} {_FENCES} body button html noscript select table",
    VOID: _VOID,
    RAW: _RAW,
    UNESCAPED: "textarea title",
    CLOSES_PARAGRAPH: _BLOCKS,
    SCOPE: f"{_FENCES} html select table",
    LIST_SCOPE: "ol ul",
    BUTTON_SCOPE: "button",
    TABLE_SCOPE: "html table template",
    FORMATTING: "a b big code em font i nobr s small strike strong tt u",
    FENCES_FORMATTING: _FENCES,
    HEADING: _HEADINGS,
    TABLE_PART: _TABLE_PARTS,
    TABLE_FRAME: "table tbody tfoot thead tr",
    IN_HEAD: "base basefont bgsound link meta noframes script style template title",
    LEAVES_FOREIGN: (
        "b big blockquote body br center code dd div dl dt em embed head hr i img li listing menu meta nobr ol p pre "
        f"ruby s small span strike strong sub sup table tt u ul var {_HEADINGS}"
    ),
    BLOCK: f"{_BLOCKS} body html legend optgroup option",
    CONTROL: "button input select textarea",
    UNSHOWN: "base col colgroup datalist head link meta noembed noframes param rp script style template title",
    SHOWS_NO_CONTENT: "audio iframe meter progress template video",
    CODE: "script style title",
    ACTIVE: "embed iframe object script",
    HAS_LINK: "a area base form img meta",
    KNOWN: "abbr cite del ins label map picture q",
})  # fmt: skip

FOREIGN_KINDS = _kinds({
    HOLDS_HTML | SCOPE | SPECIAL | DRAWS_TEXT: "desc foreignobject mi mn mo ms mtext title",
    DRAWS_TEXT: "a text textpath tspan",
    BLOCK: "foreignobject text",
    SHOWS_NO_CONTENT: "annotation clippath defs desc marker mask metadata mphantom pattern script style symbol title",
    CODE: "script style title",
    ACTIVE: "script",
    HAS_LINK: "a",
    KNOWN: "g image math path svg",
})  # fmt: skip
