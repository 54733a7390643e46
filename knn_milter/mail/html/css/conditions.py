"""On which screens the rules inside `@media` or `@supports` apply."""

from knn_milter.mail.html.css import properties, values
from knn_milter.mail.html.css.cleaning import ENDS_NAME, closing_bracket
from knn_milter.mail.html.css.declarations import add_declarations
from knn_milter.mail.html.css.properties import choices
from knn_milter.mail.html.css.sheet import ALL_SCREENS, DESKTOP, PHONE, SCREEN_HEIGHTS, SCREEN_WIDTHS, Sheet
from knn_milter.native import chars
from knn_milter.native.bytewise import Bytes, byte_set, peek, skip_space, skip_space_back, skip_to, skip_to_any
from knn_milter.native.keys import keys, look_up, read_name
from knn_milter.native.parts import NONE, inlined, routine

_ALL, _SCREEN, _NOT, _ONLY, _AND, _OR = keys("all screen not only and or")
_WIDTH, _HEIGHT, _DENSITY, _COLOR_BITS = range(4)
_MEASURED = {_WIDTH: "width device-width", _HEIGHT: "height device-height", _COLOR_BITS: "color"}
_MEASURES = choices({**_MEASURED, _DENSITY: "resolution -webkit-device-pixel-ratio"})
_AT_LEAST, _AT_MOST = (
    choices({
        **{measure: " ".join(f"{bound}-{name}" for name in names.split()) for measure, names in _MEASURED.items()},
        _DENSITY: f"{bound}-resolution -webkit-{bound}-device-pixel-ratio",
    })
    for bound in ("min", "max")
)  # fmt: skip
# The values of the other features that hold, such as `prefers-color-scheme: light`, and on which screens.
_STATES = choices({
    ALL_SCREENS: "light no-preference srgb browser",
    1 << DESKTOP: "landscape hover fine",
    1 << PHONE: "portrait coarse",
})  # fmt: skip
_OPERATORS = byte_set(b"<>=:")


@inlined
def _measure(which: int, screen: int) -> float:
    if which == _WIDTH:
        return SCREEN_WIDTHS[screen]
    if which == _HEIGHT:
        return SCREEN_HEIGHTS[screen]
    return 1.0 if which == _DENSITY else 8.0


@routine
def _operand(text: Bytes, start: int, end: int, screen: int) -> float:
    """A measure of the screen or a quantity, or -1 if it is neither."""
    start = skip_space(text, start, end)
    end = skip_space_back(text, start, end)
    which = values.keyword(text, start, end, _MEASURES)
    if which != NONE:
        return _measure(which, screen)
    unit, number = values.quantity(text, start, end)
    if unit == values.EMS:
        return number * values.DEFAULT_FONT
    return number if unit == values.PIXELS or unit == values.NUMBER else -1.0


@routine
def _has_feature(text: Bytes, start: int, end: int, screen: int) -> bool:
    """One such as `max-width: 600px` or `400px < width <= 600px`."""
    at = skip_to_any(text, start, end, _OPERATORS)
    left = _operand(text, start, at, screen)
    if at < end and peek(text, at) == chars.COLON:
        name = read_name(text, skip_space(text, start, at), at, ENDS_NAME)[0]
        right = _operand(text, at + 1, end, screen)
        if right < 0:
            state = read_name(text, skip_space(text, at + 1, end), end, ENDS_NAME)[0]
            return bool(max(look_up(_STATES, state), 0) & (1 << screen))
        which = look_up(_AT_LEAST, name)
        if which != NONE:
            return _measure(which, screen) >= right
        which = look_up(_AT_MOST, name)
        if which != NONE:
            return _measure(which, screen) <= right
        return left == right
    while at < end and left >= 0:
        operator = peek(text, at)
        or_equal = operator == chars.EQUALS or peek(text, at + 1) == chars.EQUALS
        start = at + 1 + (peek(text, at + 1) == chars.EQUALS)
        at = skip_to_any(text, start, end, _OPERATORS)
        right = _operand(text, start, at, screen)
        if not (or_equal if left == right else operator == (chars.LESS_THAN if left < right else chars.GREATER_THAN)):
            return False
        left = right
    return left >= 0


@routine
def _holds(text: Bytes, at: int, end: int, screen: int) -> bool:
    """One media query. Conditions in nested brackets count as false."""
    holds, is_negated, is_choice, is_empty = True, False, False, True
    while True:
        at = skip_space(text, at, end)
        if at >= end:
            break
        if peek(text, at) == chars.OPEN_PARENTHESIS:
            closing = closing_bracket(text, at, end)
            has_feature = _has_feature(text, at + 1, closing, screen)
            holds = (holds or has_feature) if is_choice else (holds and has_feature)
            at, is_empty = closing + 1, False
            continue
        name, after = read_name(text, at, end, ENDS_NAME)
        if after == at or (after < end and peek(text, after) == chars.OPEN_PARENTHESIS):
            return False
        at = after
        is_negated |= name == _NOT
        is_choice |= name == _OR
        if name not in (_NOT, _ONLY, _AND, _OR):
            holds, is_empty = is_empty and (name in (_ALL, _SCREEN)), False
    return not is_empty and holds != is_negated


@routine
def media_screens(text: Bytes, at: int, end: int) -> int:
    screens = ALL_SCREENS if skip_space(text, at, end) == end else 0
    while at < end:
        comma = skip_to(text, at, end, chars.COMMA)
        for screen in (DESKTOP, PHONE):
            screens |= _holds(text, at, comma, screen) << screen
        at = comma + 1
    return screens


@routine
def supports_screens(sheet: Sheet, at: int, end: int) -> int:
    """A condition that cannot be decided holds on one screen only, so text is hidden only if it is so either way."""
    text = sheet.text
    name, at = read_name(text, skip_space(text, at, end), end, ENDS_NAME)
    at = skip_space(text, at, end)
    closing = closing_bracket(text, at, end)
    tested = read_name(text, skip_space(text, at + 1, end), end, ENDS_NAME)[0]
    is_single = peek(text, at) == chars.OPEN_PARENTHESIS and skip_space(text, closing + 1, end) == end
    if not is_single or look_up(properties.BY_NAME, tested) == NONE or (name and name != _NOT):
        return 1 << PHONE
    before = sheet.declaration_count
    add_declarations(sheet, at + 1, closing)
    is_supported, sheet.declaration_count = sheet.declaration_count > before, before
    return ALL_SCREENS if is_supported != (name == _NOT) else 0
