"""From `name: value; ...` to declarations of single properties. As in a browser, an invalid one is dropped."""

from knn_milter.mail.html.css import properties, values
from knn_milter.mail.html.css.cleaning import ENDS_NAME, closing_bracket, exact_key, next_word
from knn_milter.mail.html.css.colors import color_value
from knn_milter.mail.html.css.properties import choices
from knn_milter.mail.html.css.shapes import (
    clip_value,
    filter_opacity,
    least_scale,
    nth_word,
    side_word,
    transform_scale,
    transform_shift,
)
from knn_milter.mail.html.css.sheet import DECLARATIONS, Sheet
from knn_milter.mail.html.css.values import Value, fraction, function_name, keyword, length, quantity
from knn_milter.native import chars
from knn_milter.native.bytewise import (
    Bytes,
    byte_set,
    literal,
    peek,
    skip_space,
    skip_space_back,
    skip_to,
    skip_to_any,
    spells,
)
from knn_milter.native.keys import Table, look_up, read_name
from knn_milter.native.parts import NONE, inlined, routine

_IMPORTANT, _VAR, _TWO_HYPHENS = literal(b"important"), literal(b"var("), literal(b"--")
_ENDS_DECLARATION = byte_set(b";{")
_FOR_ANY_PROPERTY = choices({
    values.INHERIT: "inherit", values.INITIAL: "initial", values.UNSET: "unset", values.REVERT: "revert revert-layer",
})  # fmt: skip
_NEUTRAL = choices({0: "auto none normal fit-content max-content min-content stretch -webkit-fill-available"})
_FONT_PIXELS = choices({
    9: "xx-small", 10: "x-small", 13: "small", 16: "medium", 18: "large",
    24: "x-large", 32: "xx-large", 48: "xxx-large",
})  # fmt: skip
_FONT_PERCENT = choices({83: "smaller", 120: "larger"})
_BEFORE_FONT_SIZE = choices({0: "normal italic oblique small-caps bold bolder lighter condensed expanded"})
_SYSTEM_FONTS = choices({0: "caption icon menu message-box small-caption status-bar"})
_IN_BACKGROUND = choices({
    0: "none repeat repeat-x repeat-y no-repeat space round scroll fixed local left right top bottom center auto "
    "cover contain border-box padding-box content-box text"
})  # fmt: skip
_TOP, _RIGHT, _BOTTOM, _LEFT = range(4)


@routine
def _add(sheet: Sheet, which: int, value: Value) -> None:
    if value[0] == values.INVALID:
        return
    if sheet.declaration_count == DECLARATIONS:
        sheet.is_clipped = True
        return
    declaration = sheet.declarations[sheet.declaration_count]
    declaration.property, declaration.unit, declaration.number = which, value[0], value[1]
    sheet.declaration_count += 1


@routine
def _choice(text: Bytes, start: int, end: int, keywords: Table) -> Value:
    choice = keyword(text, start, end, keywords)
    return values.INVALID if choice == NONE else values.CHOICE, float(choice)


@routine
def _display(text: Bytes, start: int, end: int) -> Value:
    at = next_word(text, start, end)[1]
    outer = _choice(text, start, at, properties.DISPLAYS)
    if at == end:
        return outer
    inner = _choice(text, skip_space(text, at, end), end, properties.DISPLAYS)  # as in `inline flex`
    is_pair = outer[0] == inner[0] == values.CHOICE and outer[1] != inner[1]
    if not is_pair or max(outer[1], inner[1]) == properties.UNDISPLAYED:
        return values.INVALID, 0.0
    return values.CHOICE, float(properties.INLINE_BLOCK if outer[1] == properties.INLINE else properties.BLOCK)


@routine
def _length(sheet: Sheet, start: int, end: int, may_be_negative: bool) -> Value:
    unit, number = length(sheet.text, start, end, sheet.has_quirks)
    if unit == values.INVALID and keyword(sheet.text, start, end, _NEUTRAL) != NONE:
        return values.INITIAL, 0.0
    if number < 0 and not may_be_negative:
        is_calculated = peek(sheet.text, end - 1) == chars.CLOSE_PARENTHESIS
        return unit if is_calculated else values.INVALID, 0.0
    return unit, number


@routine
def _font_size(text: Bytes, start: int, end: int, needs_no_unit: bool) -> Value:
    unit, number = length(text, start, end, needs_no_unit)
    if unit != values.INVALID:
        return values.INVALID if peek(text, start) == chars.HYPHEN and number else unit, max(number, 0.0)
    pixels = keyword(text, start, end, _FONT_PIXELS)
    if pixels != NONE:
        return values.PIXELS, float(pixels)
    percent = keyword(text, start, end, _FONT_PERCENT)
    return values.INVALID if percent == NONE else values.PERCENT, float(percent)


@routine
def _longhand(sheet: Sheet, which: int, start: int, end: int) -> Value:
    text = sheet.text
    if which >= properties.TRANSLATE_X:
        return _length(sheet, start, end, which < properties.WIDTH)
    if which == properties.COLOR or which == properties.BACKGROUND_COLOR or which == properties.FILL_COLOR:
        return color_value(text, start, end, sheet.has_quirks and which != properties.FILL_COLOR)
    if which == properties.FONT_SIZE:
        return _font_size(text, start, end, sheet.has_quirks)
    if which == properties.DISPLAY:
        return _display(text, start, end)
    if which == properties.OPACITY:
        return fraction(text, start, end)
    if which == properties.VISIBILITY:
        return _choice(text, start, end, properties.HIDES)
    if which == properties.CONTENT_VISIBILITY:
        return _choice(text, start, end, properties.HIDES_CONTENT)
    if which == properties.POSITION:
        return _choice(text, start, end, properties.POSITIONS)
    if which == properties.FLOAT:
        return _choice(text, start, end, properties.FLOATS)
    if which == properties.OVERFLOW_X or which == properties.OVERFLOW_Y:
        return _choice(text, start, end, properties.CLIPS)
    if which == properties.BACKGROUND_CLIP:
        return _choice(text, start, end, properties.PAINTS_TEXT)
    if keyword(text, start, end, _NEUTRAL) != NONE:
        return values.INITIAL, 0.0
    if which == properties.LINE_HEIGHT:
        return quantity(text, start, end)
    if which == properties.ZOOM:
        return fraction(text, start, end)
    if which == properties.SCALE:
        return least_scale(text, start, end)
    if which == properties.FILTER_OPACITY:
        return filter_opacity(text, start, end)
    if which == properties.CLIP or which == properties.CLIP_PATH:
        return clip_value(text, start, end, which == properties.CLIP_PATH)
    if which == properties.BACKGROUND_IMAGE and not function_name(text, start, end)[0]:
        return values.INVALID, 0.0
    has_no_width = which == properties.TEXT_STROKE and values.read_quantity(text, start, end)[:2] in (
        (values.NUMBER, 0.0),
        (values.PIXELS, 0.0),
    )
    return values.CHOICE, float(properties.NO if has_no_width else properties.YES)  # an image, a shadow or a stroke


@routine
def _add_background(sheet: Sheet, at: int, end: int) -> None:
    text, color, has_image, paints_text = sheet.text, (values.COLOR, 0.0), False, False
    while at < end:
        start, at = next_word(text, at, end)
        value = color_value(text, start, at, False)
        if value[0] != values.INVALID:
            color = value
        elif keyword(text, start, at, _IN_BACKGROUND) != NONE:
            paints_text |= keyword(text, start, at, properties.PAINTS_TEXT) == properties.YES
        elif length(text, start, at, False)[0] == values.INVALID:
            if not function_name(text, start, at)[0]:
                return
            has_image = True
    _add(sheet, properties.BACKGROUND_COLOR, color)
    _add(sheet, properties.BACKGROUND_IMAGE, (values.CHOICE, float(int(has_image))))
    _add(sheet, properties.BACKGROUND_CLIP, (values.CHOICE, float(int(paints_text))))


@routine
def _add_font(sheet: Sheet, at: int, end: int) -> None:
    text, size, line_height = sheet.text, (values.INVALID, 0.0), (values.INITIAL, 0.0)
    if keyword(text, at, end, _SYSTEM_FONTS) != NONE:
        size = values.INITIAL, 0.0
    while size[0] == values.INVALID:
        start, at = next_word(text, at, end)
        size = _font_size(text, start, at, False)
        is_weight = quantity(text, start, at)[0] == values.NUMBER
        if size[0] == values.INVALID and not is_weight and keyword(text, start, at, _BEFORE_FONT_SIZE) == NONE:
            return
        if peek(text, skip_space(text, at, end)) == chars.SLASH:
            start, at = next_word(text, at, end)
            line_height = _longhand(sheet, properties.LINE_HEIGHT, start, at)
        if at == end:  # it names no family
            return
    _add(sheet, properties.FONT_SIZE, size)
    _add(sheet, properties.LINE_HEIGHT, line_height)


@routine
def _add_side(sheet: Sheet, which: int, start: int, end: int, side: int) -> None:
    start, end = side_word(sheet.text, start, end, side)
    _add(sheet, which, _longhand(sheet, which, start, end))


@routine
def add_keyword(sheet: Sheet, which: int, unit: int) -> None:
    """Give a value such as `inherit` to a property, or to all that a shorthand stands for."""
    longhands = 1 << which if which < properties.COUNT else properties.LONGHANDS[which - properties.ALL]
    for each in range(properties.COUNT):
        if longhands & (1 << each):
            _add(sheet, each, (unit, 0.0))


@routine
def add_value(sheet: Sheet, which: int, start: int, end: int) -> None:
    """Declare a property or a shorthand. The value has no `var()`, and no white space at its ends."""
    text = sheet.text
    unit = keyword(text, start, end, _FOR_ANY_PROPERTY)
    if unit != NONE:
        add_keyword(sheet, which, unit)
    elif which < properties.COUNT:
        _add(sheet, which, _longhand(sheet, which, start, end))
    elif which == properties.MARGIN:
        _add_side(sheet, properties.MARGIN_TOP, start, end, _TOP)
        _add_side(sheet, properties.MARGIN_LEFT, start, end, _LEFT)
    elif which == properties.PADDING:
        _add_side(sheet, properties.PADDING_RIGHT, start, end, _RIGHT)
        _add_side(sheet, properties.PADDING_BOTTOM, start, end, _BOTTOM)
    elif which == properties.BACKGROUND:
        _add_background(sheet, start, end)
    elif which == properties.FONT:
        _add_font(sheet, start, end)
    elif which == properties.INSET:
        for side in (_TOP, _RIGHT, _BOTTOM, _LEFT):
            _add_side(sheet, properties.TOP + side, start, end, side)
    elif which == properties.OVERFLOW:
        for axis in (0, 1):
            _add_side(sheet, properties.OVERFLOW_X + axis, start, end, axis)
    elif which == properties.TRANSLATE:
        for axis in (0, 1):
            first, last = nth_word(text, start, end, axis)
            _add(sheet, properties.TRANSLATE_X + axis, _length(sheet, first, last, True))
    elif which == properties.TRANSFORM:
        scale = transform_scale(text, start, end)
        if scale[0] != values.INVALID:
            _add(sheet, properties.TRANSFORM_SCALE, scale)
            for axis in (0, 1):
                _add(sheet, properties.TRANSFORM_X + axis, transform_shift(text, start, end, axis))
        elif keyword(text, start, end, _NEUTRAL) != NONE:
            add_keyword(sheet, which, values.INITIAL)


@routine
def find_variable(text: Bytes, start: int, end: int) -> int:
    """Where the next `var(` starts, or `end`."""
    at = skip_to(text, start, end, chars.OPEN_PARENTHESIS)
    while at < end:
        if spells(text, at + 1 - len(_VAR), _VAR):
            return at + 1 - len(_VAR)
        at = skip_to(text, at + 1, end, chars.OPEN_PARENTHESIS)
    return end


@inlined
def _without_important(text: Bytes, start: int, end: int) -> int:
    """Where a value ends before its `!important`, or `end` if it has none."""
    word = end - len(_IMPORTANT)
    if word > start and spells(text, word, _IMPORTANT):
        mark = skip_space_back(text, start, word) - 1
        if mark >= start and peek(text, mark) == chars.EXCLAMATION:
            return skip_space_back(text, start, mark)
    return end


@routine
def _add_declaration(sheet: Sheet, which: int, name: int, start: int, end: int) -> None:
    text, first = sheet.text, sheet.declaration_count
    start = skip_space(text, start, end)
    end = skip_space_back(text, start, end)
    value_end = _without_important(text, start, end)
    if which == properties.CUSTOM or find_variable(text, start, value_end) < value_end:
        _add(sheet, which, (values.VARIABLE, 0.0))
    elif start < value_end:
        add_value(sheet, which, start, value_end)
    for at in range(first, sheet.declaration_count):
        declaration = sheet.declarations[at]
        declaration.is_important = value_end < end
        declaration.name, declaration.start, declaration.end = name, start, value_end


@routine
def add_declarations(sheet: Sheet, at: int, end: int) -> None:
    """Add those in `sheet.text[at:end]` that can bear on whether text is seen. Nested blocks are passed over."""
    text = sheet.text
    has_blocks = skip_to(text, at, end, chars.OPEN_BRACE) < end
    while at < end:
        start = skip_space(text, at, end)
        name, name_end = read_name(text, start, end, ENDS_NAME)
        colon = skip_space(text, name_end, end)
        at = (
            skip_to_any(text, colon, end, _ENDS_DECLARATION)
            if has_blocks
            else skip_to(text, colon, end, chars.SEMICOLON)
        )
        if at < end and peek(text, at) == chars.OPEN_BRACE:
            at = closing_bracket(text, at, end)
        elif colon < at and peek(text, colon) == chars.COLON:
            which = look_up(properties.BY_NAME, name)
            if which != NONE:
                _add_declaration(sheet, which, name, colon + 1, at)
            elif spells(text, start, _TWO_HYPHENS):
                _add_declaration(sheet, properties.CUSTOM, exact_key(text, start, name_end, False), colon + 1, at)
        at += 1
