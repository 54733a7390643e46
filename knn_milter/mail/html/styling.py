"""An element's style: what its tag and attributes suggest, its own `style`, and the page's rules."""

from knn_milter.mail.html import tags
from knn_milter.mail.html.css import properties, values
from knn_milter.mail.html.css.cascade import Cascade, apply_inline_style, apply_rules, begin, hint, resolve_variables
from knn_milter.mail.html.css.colors import BLACK, WHITE, legacy_color
from knn_milter.mail.html.css.rules import append_attribute
from knn_milter.mail.html.css.sheet import Sheet
from knn_milter.mail.html.tree import BODY, Tree, find_attribute
from knn_milter.native import chars
from knn_milter.native.bytewise import Bytes, is_digit, peek, skip_space
from knn_milter.native.keys import keys, look_up, table
from knn_milter.native.parts import NONE, inlined, routine

_STYLE, _HIDDEN, _POPOVER, _OPEN, _HREF, _LINK = keys("style hidden popover open href link")
_BGCOLOR, _BACKGROUND, _COLOR, _TEXT, _SIZE = keys("bgcolor background color text size")
_IN_SVG = table({"display": properties.DISPLAY, "visibility": properties.VISIBILITY, "opacity": properties.OPACITY})
_USUAL_LINK, _MARKER_YELLOW = 0xFF0000EE, 0xFFFFFF00


@routine
def _color_in(source: Bytes, tree: Tree, attribute: int, sheet: Sheet) -> int:
    return legacy_color(sheet.text, sheet.size, append_attribute(source, tree, attribute, sheet))


@inlined
def _hint_color(cascade: Cascade, which: int, color: int) -> None:
    if color != NONE:
        hint(cascade, which, values.COLOR, float(color))


@inlined
def _hint_choice(cascade: Cascade, which: int, choice: int) -> None:
    hint(cascade, which, values.CHOICE, float(choice))


@routine
def link_color(source: Bytes, tree: Tree, sheet: Sheet) -> int:
    attribute = find_attribute(tree, BODY, _LINK)
    color = NONE if attribute == NONE else _color_in(source, tree, attribute, sheet)
    return _USUAL_LINK if color == NONE else color


@routine
def _hint_in_svg(source: Bytes, tree: Tree, attribute: int, sheet: Sheet, cascade: Cascade) -> None:
    which = look_up(_IN_SVG, tree.attributes[attribute].name)
    if which == NONE:
        return
    end = append_attribute(source, tree, attribute, sheet)
    if which == properties.OPACITY:
        unit, opacity = values.fraction(sheet.text, sheet.size, end)
        if unit == values.NUMBER:
            hint(cascade, which, unit, opacity)
        return
    keywords = properties.DISPLAYS if which == properties.DISPLAY else properties.HIDES
    choice = values.keyword(sheet.text, sheet.size, end, keywords)
    if choice != NONE:
        _hint_choice(cascade, which, choice)


@routine
def style_element(source: Bytes, tree: Tree, element: int, sheet: Sheet, cascade: Cascade, links_color: int) -> None:
    """Fill the cascade's styles."""
    node = tree.nodes[element]
    begin(cascade, element)
    takes_background = node.kind & (tags.TABLE_PART | tags.TABLE_FRAME) or element == BODY or node.tag == tags.MARQUEE
    at, has_style, is_open = node.first_attribute, False, False
    while at != NONE:
        attribute = tree.attributes[at]
        name = attribute.name
        if name == _STYLE and not has_style:
            has_style = True
            apply_inline_style(source, tree, at, sheet, cascade)
        elif node.kind & tags.FOREIGN:
            _hint_in_svg(source, tree, at, sheet, cascade)
        elif name in (_HIDDEN, _POPOVER):
            _hint_choice(cascade, properties.DISPLAY, properties.UNDISPLAYED)
        elif name == _HREF and node.tag == tags.A:
            _hint_color(cascade, properties.COLOR, links_color)
        elif name == _BGCOLOR and takes_background:
            _hint_color(cascade, properties.BACKGROUND_COLOR, _color_in(source, tree, at, sheet))
        elif name == _BACKGROUND and takes_background and attribute.start < attribute.end:
            _hint_choice(cascade, properties.BACKGROUND_IMAGE, properties.YES)
        elif (name == _COLOR and node.tag == tags.FONT) or (name == _TEXT and element == BODY):
            _hint_color(cascade, properties.COLOR, _color_in(source, tree, at, sheet))
        elif name == _SIZE and node.tag == tags.FONT:
            first = skip_space(source, attribute.start, attribute.end)
            if is_digit(peek(source, first + (peek(source, first) in (chars.PLUS, chars.HYPHEN)))):
                hint(cascade, properties.FONT_SIZE, values.INITIAL, 0.0)  # each of the seven can be read
        is_open |= name == _OPEN
        at = attribute.next

    if node.kind & tags.CONTROL or node.tag == tags.MARK:
        _hint_color(cascade, properties.COLOR, BLACK)
        _hint_color(cascade, properties.BACKGROUND_COLOR, _MARKER_YELLOW if node.tag == tags.MARK else WHITE)
    if node.kind & tags.CONTROL or (node.tag == tags.TABLE and tree.has_quirks):
        hint(cascade, properties.FONT_SIZE, values.INITIAL, 0.0)
        hint(cascade, properties.LINE_HEIGHT, values.INITIAL, 0.0)
    if node.kind & tags.CONTROL or node.tag == tags.TABLE:
        hint(cascade, properties.TEXT_INDENT, values.INITIAL, 0.0)
    if node.tag == tags.DIALOG:
        _hint_choice(cascade, properties.DISPLAY, properties.BLOCK if is_open else properties.UNDISPLAYED)
        _hint_color(cascade, properties.COLOR, BLACK)
        _hint_color(cascade, properties.BACKGROUND_COLOR, WHITE)
    if sheet.rule_count:
        apply_rules(source, tree, sheet, cascade)
    if cascade.waiting_count:
        resolve_variables(sheet, cascade)
