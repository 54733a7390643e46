"""Colours: reading them, laying one over another, and telling them apart. A colour is 0xAARRGGBB."""

import numpy as np
import webcolors

from knn_milter.mail.html.css import values
from knn_milter.mail.html.css.cleaning import ENDS_NAME, next_word
from knn_milter.mail.html.css.values import Value, function_name, keyword, quantity
from knn_milter.native import chars
from knn_milter.native.bytewise import Bytes, hex_digit, peek, skip_space, skip_space_back
from knn_milter.native.keys import keys, look_up, read_name, table
from knn_milter.native.parts import NONE, inlined, routine

OPAQUE, TRANSPARENT, WHITE, BLACK = 0xFF000000, 0, 0xFFFFFFFF, 0xFF000000
_RED, _GREEN, _BLUE, _ALPHA = 16, 8, 0, 24  # shifts

# Text is taken for unreadable if it is as bright as its background, and has much the same hue.
LEAST_CONTRAST = 1.2  # WCAG's ratio; #eeeeee on white has 1.16
LEAST_DIFFERENCE = 64  # in any one of red, green and blue

_NAMED = table({
    **{name: OPAQUE | int(webcolors.name_to_hex(name)[1:], 16) for name in webcolors.names()},
    "rebeccapurple": 0xFF663399,
})  # fmt: skip
_SPECIAL = table({
    "transparent": TRANSPARENT,
    **dict.fromkeys(("canvas", "field", "window", "background", "menu", "infobackground"), WHITE),
    **dict.fromkeys(("canvastext", "fieldtext", "windowtext", "buttontext", "menutext", "infotext"), BLACK),
})  # fmt: skip
_CURRENT = table({"currentcolor": 0})
_RGB, _RGBA, _HSL, _HSLA, _HWB, _COLOR = keys("rgb rgba hsl hsla hwb color")
_LAB, _LCH, _OKLAB, _OKLCH, _COLOR_MIX, _LIGHT_DARK = keys("lab lch oklab oklch color-mix light-dark")
_LONGEST_LEGACY, _LONGEST_LEGACY_CHANNEL = 128, 8
_LINEAR = np.array([c / 255 / 12.92 if c <= 10 else ((c / 255 + 0.055) / 1.055) ** 2.4 for c in range(256)])


@inlined
def _channel(color: int, shift: int) -> int:
    return (color >> shift) & 0xFF


@inlined
def opacity_of(color: int) -> float:
    return _channel(color, _ALPHA) / 255


@inlined
def _placed(share: float, shift: int) -> int:
    return int(255 * min(max(share, 0.0), 1.0) + 0.5) << shift


@routine
def _packed(red: float, green: float, blue: float, alpha: float) -> int:
    return _placed(red, _RED) | _placed(green, _GREEN) | _placed(blue, _BLUE) | _placed(alpha, _ALPHA)


@routine
def over(color: int, opacity: float, backdrop: int) -> int:
    """What is seen of a colour in front of an opaque one."""
    share, seen = opacity * opacity_of(color), OPAQUE
    if share >= 1:
        return color
    for shift in (_RED, _GREEN, _BLUE):
        seen |= int(share * _channel(color, shift) + (1 - share) * _channel(backdrop, shift) + 0.5) << shift
    return seen


@inlined
def _luminance(color: int) -> float:
    red, green, blue = _LINEAR[_channel(color, _RED)], _LINEAR[_channel(color, _GREEN)], _LINEAR[_channel(color, _BLUE)]
    return float(0.2126 * red + 0.7152 * green + 0.0722 * blue)


@routine
def stands_out(color: int, backdrop: int) -> bool:
    for shift in (_RED, _GREEN, _BLUE):
        if abs(_channel(color, shift) - _channel(backdrop, shift)) >= LEAST_DIFFERENCE:
            return True
    one, other = _luminance(color) + 0.05, _luminance(backdrop) + 0.05
    return max(one, other) >= LEAST_CONTRAST * min(one, other)


@routine
def _from_hex(text: Bytes, start: int, end: int) -> int:
    """Three, four, six or eight digits, or else NONE."""
    digits, color = end - start, 0
    if digits not in (3, 4, 6, 8):
        return NONE
    for at in range(start, end):
        digit = hex_digit(peek(text, at))
        if digit < 0:
            return NONE
        color = 256 * color + 17 * digit if digits < 6 else 16 * color + digit
    if digits == 3 or digits == 6:
        return OPAQUE | color
    return (color >> 8) | ((color & 0xFF) << _ALPHA)


@inlined
def _hue_channel(turn: int, hue: float, saturation: float, lightness: float) -> float:
    sector = (turn + hue / 30) % 12
    return lightness - saturation * min(lightness, 1 - lightness) * max(-1.0, min(sector - 3, 9 - sector, 1.0))


@routine
def _argument(text: Bytes, at: int, end: int, whole: float) -> tuple[float, int]:
    """The next argument as a share of `whole`, and where it ends, which is NONE if it is not a number."""
    start, at = next_word(text, at, end) if at != NONE else (end, end)
    unit, number = quantity(text, start, at)
    if unit == values.PERCENT:
        return number / 100, at
    return number / whole, at if unit == values.NUMBER or unit == values.DEGREES else NONE


@routine
def _from_function(name: int, text: Bytes, at: int, end: int) -> Value:
    is_rgb, has_hue = name in (_RGB, _RGBA), name in (_HSL, _HSLA, _HWB)
    is_lab = name in (_LAB, _LCH, _OKLAB, _OKLCH)
    if name == _COLOR:
        at = next_word(text, at, end)[1]  # its colour spaces agree on black and white
    elif not (is_rgb or has_hue or is_lab):
        return values.UNKNOWN if name in (_COLOR_MIX, _LIGHT_DARK) else values.INVALID, 0.0
    whole = 255.0 if is_rgb else 1.0 if name in (_COLOR, _OKLAB, _OKLCH) else 100.0
    first, at = _argument(text, at, end, 1.0 if has_hue else whole)
    second, at = _argument(text, at, end, whole)
    third, at = _argument(text, at, end, whole)
    alpha = 1.0
    if at != NONE and skip_space(text, at, end) < end:
        alpha, at = _argument(text, at, end, 1.0)
    if at == NONE:
        return values.UNKNOWN, 0.0
    red, green, blue = first, second, third
    if has_hue and name != _HWB:
        saturation, lightness = min(max(second, 0.0), 1.0), min(max(third, 0.0), 1.0)
        red, green = _hue_channel(0, first, saturation, lightness), _hue_channel(8, first, saturation, lightness)
        blue = _hue_channel(4, first, saturation, lightness)
    elif name == _HWB and second + third >= 1:
        red = green = blue = second / (second + third)
    elif is_lab and second == 0 and (third == 0 or name in (_LCH, _OKLCH)):
        red = green = blue = first  # near enough, for a grey
    elif (name == _HWB or is_lab) and alpha > 0:
        return values.UNKNOWN, 0.0
    return values.COLOR, float(_packed(red, green, blue, alpha))


@routine
def color_value(text: Bytes, start: int, end: int, needs_no_hash: bool) -> Value:
    if peek(text, start) == chars.HASH:
        color = _from_hex(text, start + 1, end)
    else:
        name, first, last = function_name(text, start, end)
        if name:
            return _from_function(name, text, first, last)
        if keyword(text, start, end, _CURRENT) != NONE:
            return values.CURRENT_COLOR, 0.0
        color = max(keyword(text, start, end, _NAMED), keyword(text, start, end, _SPECIAL))
        if color == NONE and needs_no_hash and (end - start == 3 or end - start == 6):
            color = _from_hex(text, start, end)
    return values.INVALID if color == NONE else values.COLOR, float(color)


@inlined
def _legacy_digit(text: Bytes, at: int, end: int) -> int:
    return max(hex_digit(peek(text, at)), 0) if at < end else 0


@routine
def legacy_color(text: Bytes, start: int, end: int) -> int:
    """The colour in an attribute such as `bgcolor`, or NONE. HTML makes a colour of nearly any text."""
    start = skip_space(text, start, end)
    end = min(skip_space_back(text, start, end), start + _LONGEST_LEGACY)
    name, name_end = read_name(text, start, end, ENDS_NAME)
    if start == end or (name_end == end and look_up(_SPECIAL, name) == TRANSPARENT):
        return NONE
    if name_end == end and look_up(_NAMED, name) != NONE:
        return look_up(_NAMED, name)
    if peek(text, start) == chars.HASH:
        start += 1
        if end - start == 3 and _from_hex(text, start, end) != NONE:
            return _from_hex(text, start, end)
    third = max((end - start + 2) // 3, 1)
    skipped = max(third - _LONGEST_LEGACY_CHANNEL, 0)
    while third - skipped > 2:
        at = start + skipped
        if (
            _legacy_digit(text, at, end)
            + _legacy_digit(text, at + third, end)
            + _legacy_digit(text, at + 2 * third, end)
        ):
            break
        skipped += 1
    color = 0
    for channel in range(3):
        at = start + channel * third + skipped
        level = _legacy_digit(text, at, end)
        color = 256 * color + (16 * level + _legacy_digit(text, at + 1, end) if third > 1 else level)
    return OPAQUE | color
