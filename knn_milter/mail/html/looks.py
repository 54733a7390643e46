"""How text inside an element looks on one screen, from its style and its parent's looks.

Nothing is laid out, so only what hides text wherever it stands is noticed. When in doubt, text is visible.
"""

from knn_milter.mail.html import tags
from knn_milter.mail.html.css import properties, values
from knn_milter.mail.html.css.cascade import Style
from knn_milter.mail.html.css.colors import BLACK, WHITE, opacity_of, over, stands_out
from knn_milter.mail.html.css.shapes import LEAST_PIXELS
from knn_milter.mail.html.css.sheet import SCREEN_HEIGHTS, SCREEN_WIDTHS
from knn_milter.mail.html.tree import Node
from knn_milter.native.parts import Small, inlined, routine

UNKNOWN = -1  # a colour; that of a picture, for one
_AS_COLOR = -2  # in place of a fill
_LEAST_OPACITY = 0.05
_LEAST_FONT = LEAST_PIXELS - 0.01  # 3pt is 4px
_FAR_LEFT = 0.9  # of the screen's width
_FAR_UP, _FAR_RIGHT, _FAR_DOWN = 500.0, 3000.0, 5000.0  # pixels
_AUTO = 1e12  # in place of a length

# Whether a box that is too small cuts off what is inside. It cannot hold what is positioned by a box further out.
_UNCUT, _CUT_IN_FLOW, _CUT = range(3)


class Looks:
    display: Small
    cut: Small
    is_gone: bool  # nothing inside it can undo this
    is_invisible: bool
    has_shadow: bool
    has_stroke: bool
    shows_backdrop: bool  # its background is painted inside its letters
    has_flat_lines: bool
    is_flat: bool  # in a box that cuts off its content, and whose lines have no height
    color: int
    fill: int
    backdrop: int
    opacity: float
    font_size: float
    scale: float
    indent: float
    first_line_shift: float  # the indent of the nearest block
    x: float  # how far it has been moved from its place
    y: float
    anchor_x: float  # the same, for the nearest positioned element
    anchor_y: float


@routine
def reset(looks: Looks) -> None:
    """To those of an empty page."""
    looks.display, looks.cut = properties.BLOCK, _UNCUT
    looks.is_gone = looks.is_invisible = looks.has_shadow = looks.has_stroke = False
    looks.shows_backdrop = looks.has_flat_lines = looks.is_flat = False
    looks.color, looks.fill, looks.backdrop = BLACK, _AS_COLOR, WHITE
    looks.opacity, looks.font_size, looks.scale = 1.0, values.DEFAULT_FONT, 1.0
    looks.indent = looks.first_line_shift = looks.x = looks.y = looks.anchor_x = looks.anchor_y = 0.0


@inlined
def _sets(style: Style, which: int) -> bool:
    """Whether it gives a property a value of its own."""
    if not style.declared & (1 << which):
        return False
    unit = style.units[which]
    if unit == values.UNSET:
        return not properties.INHERITED & (1 << which)
    return unit != values.INHERIT and unit != values.REVERT


@inlined
def _choice(style: Style, which: int) -> int:
    return int(style.numbers[which]) if _sets(style, which) and style.units[which] == values.CHOICE else 0


@inlined
def _factor(style: Style, which: int) -> float:
    return max(style.numbers[which], 0.0) if _sets(style, which) and style.units[which] == values.NUMBER else 1.0


@routine
def _pixels(style: Style, which: int, font_size: float, whole: float, screen: int, otherwise: float) -> float:
    """A length. `whole` is what 100% stands for."""
    if not _sets(style, which):
        return otherwise
    unit, number = style.units[which], style.numbers[which]
    if unit == values.PIXELS:
        return number
    if unit == values.EMS:
        return number * font_size
    if unit == values.PERCENT:
        return number / 100 * whole
    if unit == values.SCREEN_WIDTH or unit == values.SCREEN_HEIGHT:
        return number / 100 * (SCREEN_WIDTHS[screen] if unit == values.SCREEN_WIDTH else SCREEN_HEIGHTS[screen])
    return otherwise


@inlined
def _across(style: Style, which: int, looks: Looks, screen: int, otherwise: float) -> float:
    return _pixels(style, which, looks.font_size, SCREEN_WIDTHS[screen], screen, otherwise)


@inlined
def _down(style: Style, which: int, looks: Looks, screen: int, otherwise: float) -> float:
    return _pixels(style, which, looks.font_size, SCREEN_HEIGHTS[screen], screen, otherwise)


@inlined
def _color(style: Style, which: int, current: int, initial: int) -> int:
    unit = style.units[which]
    if unit == values.COLOR:
        return int(style.numbers[which])
    return current if unit == values.CURRENT_COLOR else UNKNOWN if unit == values.UNKNOWN else initial


@inlined
def usual_display(kind: int) -> int:
    if kind & tags.UNSHOWN:
        return properties.UNDISPLAYED
    if kind & (tags.TABLE_PART | tags.TABLE_FRAME):
        return properties.TABLE
    return (
        properties.BLOCK if kind & tags.BLOCK else properties.INLINE_BLOCK if kind & tags.CONTROL else properties.INLINE
    )


@inlined
def _display(node: Node, style: Style, outer_display: int) -> int:
    display = usual_display(node.kind)
    if _sets(style, properties.DISPLAY):
        display = _choice(style, properties.DISPLAY)
    elif style.declared & (1 << properties.DISPLAY) and style.units[properties.DISPLAY] == values.INHERIT:
        display = outer_display
    if display == properties.INLINE or display == properties.INLINE_BLOCK:
        is_item = outer_display == properties.FLEX or outer_display == properties.INLINE_FLEX
        if is_item or _choice(style, properties.FLOAT) or _choice(style, properties.POSITION) >= properties.ABSOLUTE:
            return properties.BLOCK
    return display


@inlined
def _inherit(style: Style, looks: Looks, screen: int) -> None:
    if _sets(style, properties.COLOR):
        looks.color = _color(style, properties.COLOR, looks.color, BLACK)
    if _sets(style, properties.FONT_SIZE):
        outer = looks.font_size
        looks.font_size = _pixels(style, properties.FONT_SIZE, outer, outer, screen, values.DEFAULT_FONT)
    if _sets(style, properties.LINE_HEIGHT):
        is_quantity = style.units[properties.LINE_HEIGHT] >= values.NUMBER
        looks.has_flat_lines = is_quantity and style.numbers[properties.LINE_HEIGHT] == 0
        looks.is_flat &= looks.has_flat_lines
    if _sets(style, properties.VISIBILITY):
        looks.is_invisible = _choice(style, properties.VISIBILITY) == properties.YES
    if _sets(style, properties.FILL_COLOR):
        looks.fill = _color(style, properties.FILL_COLOR, _AS_COLOR, _AS_COLOR)
    if _sets(style, properties.TEXT_SHADOW):
        looks.has_shadow = _choice(style, properties.TEXT_SHADOW) == properties.YES
    if _sets(style, properties.TEXT_STROKE):
        looks.has_stroke = _choice(style, properties.TEXT_STROKE) == properties.YES
    if _sets(style, properties.TEXT_INDENT):
        looks.indent = _across(style, properties.TEXT_INDENT, looks, screen, 0.0)


@inlined
def _paint(style: Style, looks: Looks) -> None:
    looks.opacity *= min(_factor(style, properties.OPACITY), 1.0) * min(_factor(style, properties.FILTER_OPACITY), 1.0)
    has_image, color = _choice(style, properties.BACKGROUND_IMAGE), 0
    if _sets(style, properties.BACKGROUND_COLOR):
        color = _color(style, properties.BACKGROUND_COLOR, looks.color, 0)
    if looks.is_invisible or not (has_image or color):
        return
    if _choice(style, properties.BACKGROUND_CLIP):
        looks.shows_backdrop = True
    elif has_image or color == UNKNOWN:
        looks.backdrop = UNKNOWN
    elif looks.backdrop != UNKNOWN or looks.opacity * opacity_of(color) >= 1:
        looks.backdrop = over(color, looks.opacity, looks.backdrop)


@routine
def _move(style: Style, looks: Looks, screen: int) -> None:
    position = _choice(style, properties.POSITION)
    if position != properties.STATIC:
        left, top = (
            _across(style, properties.LEFT, looks, screen, _AUTO),
            _down(style, properties.TOP, looks, screen, _AUTO),
        )
        left = left if left != _AUTO else -_across(style, properties.RIGHT, looks, screen, -_AUTO)
        top = top if top != _AUTO else -_down(style, properties.BOTTOM, looks, screen, -_AUTO)
        if position == properties.FIXED:
            looks.anchor_x = looks.anchor_y = 0.0
        if left != _AUTO:
            looks.x = left + (looks.x if position == properties.RELATIVE else looks.anchor_x)
        if top != _AUTO:
            looks.y = top + (looks.y if position == properties.RELATIVE else looks.anchor_y)
        if position == properties.FIXED or (position == properties.ABSOLUTE and looks.cut == _CUT_IN_FLOW):
            looks.cut, looks.is_flat = _UNCUT, False
        elif looks.cut:
            looks.cut = _CUT
    looks.scale *= _factor(style, properties.ZOOM) or 1.0
    if looks.display != properties.INLINE:
        looks.scale *= _factor(style, properties.SCALE) * _factor(style, properties.TRANSFORM_SCALE)
        for which in (properties.TRANSLATE_X, properties.TRANSFORM_X):
            looks.x += _pixels(style, which, looks.font_size, 100.0, screen, 0.0)  # its own size is not known
        for which in (properties.TRANSLATE_Y, properties.TRANSFORM_Y):
            looks.y += _pixels(style, which, looks.font_size, looks.font_size, screen, 0.0)
    if looks.display != properties.TABLE and looks.display != properties.INLINE:
        looks.x += _across(style, properties.MARGIN_LEFT, looks, screen, 0.0)
        if position >= properties.ABSOLUTE:  # in the flow, it would pull up all that follows as well
            looks.y += _across(style, properties.MARGIN_TOP, looks, screen, 0.0)
    if position != properties.STATIC:
        looks.anchor_x, looks.anchor_y = looks.x, looks.y


@routine
def _clip(style: Style, looks: Looks, screen: int) -> None:
    position = _choice(style, properties.POSITION)
    is_box = looks.display != properties.INLINE and looks.display != properties.TABLE
    looks.is_gone |= _choice(style, properties.CLIP_PATH) == properties.YES
    looks.is_gone |= _choice(style, properties.CLIP) == properties.YES and position >= properties.ABSOLUTE
    looks.is_gone |= _choice(style, properties.CONTENT_VISIBILITY) == properties.YES and is_box
    if not is_box or not (_choice(style, properties.OVERFLOW_X) or _choice(style, properties.OVERFLOW_Y)):
        return
    width = min(
        _across(style, properties.WIDTH, looks, screen, _AUTO),
        _across(style, properties.MAX_WIDTH, looks, screen, _AUTO),
    )
    width = max(width, _across(style, properties.MIN_WIDTH, looks, screen, 0.0))
    own_height = _down(style, properties.HEIGHT, looks, screen, _AUTO)
    least_height = _down(style, properties.MIN_HEIGHT, looks, screen, 0.0)
    height = max(min(own_height, _down(style, properties.MAX_HEIGHT, looks, screen, _AUTO)), least_height)
    below = _across(style, properties.PADDING_BOTTOM, looks, screen, 0.0)  # text runs on into the padding
    beside = _across(style, properties.PADDING_RIGHT, looks, screen, 0.0)
    if min(width + beside, height + below) < LEAST_PIXELS:
        looks.cut = max(looks.cut, _CUT_IN_FLOW if position == properties.STATIC else _CUT)
    looks.is_flat |= looks.has_flat_lines and own_height == _AUTO and least_height + below < LEAST_PIXELS


@routine
def restyle(node: Node, style: Style, looks: Looks, screen: int) -> None:
    """Change the looks of an element's parent into its own."""
    looks.display = _display(node, style, looks.display)
    looks.is_gone |= looks.display == properties.UNDISPLAYED
    if node.kind & tags.FOREIGN:  # a drawing has its own scale and its own paints
        looks.backdrop, looks.fill = UNKNOWN, UNKNOWN
    if style.declared & properties.INHERITED:
        _inherit(style, looks, screen)
    if node.kind & tags.FOREIGN and looks.font_size:
        looks.font_size = values.DEFAULT_FONT
    if looks.display == properties.CONTENTS:
        return
    if looks.display != properties.INLINE:
        looks.first_line_shift = looks.indent
    if style.declared & properties.PAINTING:
        _paint(style, looks)
    if style.declared & properties.MOVING:
        _move(style, looks, screen)
    if style.declared & properties.CLIPPING and node.tag != tags.BODY and node.tag != tags.HTML:
        _clip(style, looks, screen)


@inlined
def is_in_view(looks: Looks, screen: int, shift: float) -> bool:
    """Whether a picture here would be seen."""
    if looks.is_gone or looks.is_invisible or looks.cut or looks.opacity < _LEAST_OPACITY or looks.scale == 0:
        return False
    return -_FAR_LEFT * SCREEN_WIDTHS[screen] < looks.x + shift < _FAR_RIGHT and -_FAR_UP < looks.y < _FAR_DOWN


@inlined
def is_tiny(looks: Looks) -> bool:
    return looks.font_size * looks.scale < _LEAST_FONT


@routine
def is_legible(looks: Looks, screen: int, on_first_line: bool) -> bool:
    if not is_in_view(looks, screen, looks.first_line_shift * on_first_line) or is_tiny(looks) or looks.is_flat:
        return False
    ink = looks.color if looks.fill == _AS_COLOR else looks.fill
    if ink == UNKNOWN or looks.has_shadow or looks.has_stroke or looks.shows_backdrop:
        return True
    if looks.backdrop == UNKNOWN:
        return looks.opacity * opacity_of(ink) >= _LEAST_OPACITY
    return stands_out(over(ink, looks.opacity, looks.backdrop), looks.backdrop)
