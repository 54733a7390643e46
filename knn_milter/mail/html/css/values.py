"""Numbers, lengths and keywords. A value is a unit and a number."""

from knn_milter.mail.html.css.cleaning import ENDS_NAME
from knn_milter.native import chars
from knn_milter.native.bytewise import Bytes, is_digit, lower, peek, skip_space
from knn_milter.native.keys import Table, keys, look_up, read_name, table
from knn_milter.native.parts import NONE, inlined, routine

Value = tuple[int, float]

(
    INVALID,  # browsers drop the declaration
    UNKNOWN,  # it may be valid, but is not worked out here, and hides nothing
    INHERIT,
    INITIAL,  # also `auto`, `none` and `normal`, where they mean that
    UNSET,
    REVERT,
    VARIABLE,  # it holds a `var()`
    CHOICE,  # a keyword, as a constant of its property
    COLOR,
    CURRENT_COLOR,
    NUMBER,
    DEGREES,
    PIXELS,
    EMS,
    PERCENT,
    SCREEN_WIDTH,  # in hundredths of it
    SCREEN_HEIGHT,
) = range(17)

DEFAULT_FONT = 16.0
_UNITS = {
    "px": (PIXELS, 1.0), "pt": (PIXELS, 4 / 3), "pc": (PIXELS, 16.0), "in": (PIXELS, 96.0), "cm": (PIXELS, 37.8),
    "mm": (PIXELS, 3.78), "q": (PIXELS, 0.945), "rem": (PIXELS, DEFAULT_FONT),
    "em": (EMS, 1.0), "ex": (EMS, 0.5), "ch": (EMS, 0.5), "lh": (EMS, 1.2),
    "vw": (SCREEN_WIDTH, 1.0), "vmax": (SCREEN_WIDTH, 1.0), "vh": (SCREEN_HEIGHT, 1.0), "vmin": (SCREEN_HEIGHT, 1.0),
    "deg": (DEGREES, 1.0), "turn": (DEGREES, 360.0), "rad": (DEGREES, 57.296), "grad": (DEGREES, 0.9),
}  # fmt: skip
_UNIT_ROWS = table({name: row for row, name in enumerate(_UNITS)})
_UNIT_KINDS = tuple(kind for kind, _ in _UNITS.values())
_UNIT_SIZES = tuple(size for _, size in _UNITS.values())
_CALC, _MIN, _MAX, _CLAMP = keys("calc min max clamp")
_LARGEST = 1e9
_LARGEST_EXPONENT = 30.0


@inlined
def _read_digits(text: Bytes, at: int, end: int) -> tuple[float, int]:
    number = 0.0
    while at < end and is_digit(peek(text, at)):
        number = min(10 * number + (peek(text, at) - chars.ZERO), _LARGEST)
        at += 1
    return number, at


@inlined
def _read_sign(text: Bytes, at: int) -> tuple[float, int]:
    if peek(text, at) == chars.HYPHEN:
        return -1.0, at + 1
    return 1.0, at + (peek(text, at) == chars.PLUS)


@routine
def read_number(text: Bytes, start: int, end: int) -> tuple[float, int]:
    """The number at `start`, and where it ends, which is `start` if there is none."""
    sign, first = _read_sign(text, start)
    number, at = _read_digits(text, first, end)
    if at + 1 < end and peek(text, at) == chars.DOT and is_digit(peek(text, at + 1)):
        at, worth = at + 1, 0.1
        while at < end and is_digit(peek(text, at)):
            number += worth * (peek(text, at) - chars.ZERO)
            at, worth = at + 1, worth / 10
    if at == first:
        return 0.0, start
    if lower(peek(text, at)) == chars.SMALL_E:
        exponent_sign, first = _read_sign(text, at + 1)
        exponent, after = _read_digits(text, first, end)
        if after > first:
            number, at = number * 10.0 ** (exponent_sign * min(exponent, _LARGEST_EXPONENT)), after
    return sign * min(number, _LARGEST), at


@routine
def read_quantity(text: Bytes, start: int, end: int) -> tuple[int, float, int]:
    """The unit and the number at `start`, and where they end."""
    number, at = read_number(text, start, end)
    if at == start:
        return INVALID, 0.0, at
    if at < end and peek(text, at) == chars.PERCENT:
        return PERCENT, number, at + 1
    name, after = read_name(text, at, end, ENDS_NAME)
    if after == at:
        return NUMBER, number, at
    row = look_up(_UNIT_ROWS, name)
    if row == NONE:
        return INVALID, 0.0, after
    return _UNIT_KINDS[row], number * _UNIT_SIZES[row], after


@routine
def _calculated(text: Bytes, at: int, end: int) -> Value:
    """What follows `calc(`, if it has one unit and no brackets."""
    unit, total, term, operator = NUMBER, 0.0, 0.0, chars.PLUS
    while at < end:
        operand_unit, operand, at = read_quantity(text, skip_space(text, at, end), end)
        if operand_unit == INVALID or (operand_unit != NUMBER and unit != NUMBER and operand_unit != unit):
            break
        unit = unit if operand_unit == NUMBER else operand_unit
        if operator == chars.STAR:
            term *= operand
        elif operator == chars.SLASH and operand:
            term /= operand
        elif operator == chars.PLUS or operator == chars.HYPHEN:
            total, term = total + term, operand if operator == chars.PLUS else -operand
        else:
            break
        at = skip_space(text, at, end)
        if at == end or peek(text, at) == chars.CLOSE_PARENTHESIS:
            return unit, min(max(total + term, -_LARGEST), _LARGEST)
        operator, at = peek(text, at), at + 1
    return UNKNOWN, 0.0


@routine
def quantity(text: Bytes, start: int, end: int) -> Value:
    """All of `text[start:end]` as one quantity."""
    unit, number, at = read_quantity(text, start, end)
    if at > start:
        return unit if at == end else INVALID, number
    name, at = read_name(text, start, end, ENDS_NAME)
    if at < end and peek(text, at) == chars.OPEN_PARENTHESIS:
        if name == _CALC:
            return _calculated(text, at + 1, end)
        if name in (_MIN, _MAX, _CLAMP):
            return UNKNOWN, 0.0
    return INVALID, 0.0


@routine
def length(text: Bytes, start: int, end: int, needs_no_unit: bool) -> Value:
    unit, number = quantity(text, start, end)
    if unit == NUMBER:
        return PIXELS if number == 0 or needs_no_unit else INVALID, number
    return INVALID if unit == DEGREES else unit, number


@routine
def fraction(text: Bytes, start: int, end: int) -> Value:
    """A plain number or a percentage, as a NUMBER."""
    unit, number = quantity(text, start, end)
    if unit == PERCENT:
        return NUMBER, number / 100
    return unit if unit in (NUMBER, UNKNOWN) else INVALID, number


@routine
def keyword(text: Bytes, start: int, end: int, choices: Table) -> int:
    """The number that a table gives to all of `text[start:end]`, or NONE."""
    name, at = read_name(text, start, end, ENDS_NAME)
    return look_up(choices, name) if at == end else NONE


@inlined
def function_name(text: Bytes, start: int, end: int) -> tuple[int, int, int]:
    """Of a word such as `scale(2)`, the name's key and the span of the arguments. The key is 0 for other words."""
    name, at = read_name(text, start, end, ENDS_NAME)
    if at == end or peek(text, at) != chars.OPEN_PARENTHESIS:
        return 0, end, end
    return name, at + 1, end - (peek(text, end - 1) == chars.CLOSE_PARENTHESIS)
