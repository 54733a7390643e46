"""Values that are functions: what a transform, a filter or a clip does to text."""

import math

from knn_milter.mail.html.css import properties, values
from knn_milter.mail.html.css.cleaning import next_word
from knn_milter.mail.html.css.values import Value, fraction, function_name, length, quantity
from knn_milter.native.bytewise import Bytes
from knn_milter.native.keys import keys
from knn_milter.native.parts import routine

LEAST_PIXELS = 4.0  # of a font, or of a box that cuts text off, for anything to be read

_SCALE, _SCALE_X, _SCALE_Y, _SCALE_3D, _MATRIX = keys("scale scalex scaley scale3d matrix")
_TRANSLATE, _TRANSLATE_X, _TRANSLATE_Y, _TRANSLATE_3D = keys("translate translatex translatey translate3d")
_ROTATE_X, _ROTATE_Y, _OPACITY = keys("rotatex rotatey opacity")
_RECT, _INSET, _CIRCLE, _ELLIPSE, _POLYGON = keys("rect inset circle ellipse polygon")


@routine
def nth_word(text: Bytes, at: int, end: int, number: int) -> tuple[int, int]:
    start = at
    for _ in range(number + 1):
        start, at = next_word(text, at, end)
    return start, at


@routine
def side_word(text: Bytes, start: int, end: int, side: int) -> tuple[int, int]:
    """Of up to four words for the top, right, bottom and left, the one that counts for a side."""
    while True:
        first, last = nth_word(text, start, end, side)
        if first < end or side == 0:
            return first, last
        side = max(side - 2, 0)  # a missing side is as the one opposite


@routine
def _nth_quantity(text: Bytes, start: int, end: int, number: int) -> Value:
    first, last = nth_word(text, start, end, number)
    return quantity(text, first, last)


@routine
def least_scale(text: Bytes, start: int, end: int) -> Value:
    """The smaller of one or two factors."""
    first, at = next_word(text, start, end)
    unit, factor = fraction(text, first, at)
    first, at = next_word(text, at, end)
    other_unit, other = fraction(text, first, at)
    return unit, min(abs(factor), abs(other)) if other_unit == values.NUMBER else abs(factor)


@routine
def transform_scale(text: Bytes, at: int, end: int) -> Value:
    """How much a list of transforms shrinks text."""
    scale = 1.0
    while at < end:
        start, at = next_word(text, at, end)
        name, first, last = function_name(text, start, at)
        if not name:
            return values.INVALID, 0.0
        if name in (_SCALE, _SCALE_X, _SCALE_Y, _SCALE_3D):
            unit, factor = least_scale(text, first, last)
            scale *= factor if unit == values.NUMBER else 1.0
        elif name in (_ROTATE_X, _ROTATE_Y):
            unit, degrees = _nth_quantity(text, first, last, 0)
            scale *= abs(math.cos(math.radians(degrees))) if unit == values.DEGREES else 1.0
        elif name == _MATRIX:
            main = _nth_quantity(text, first, last, 0)[1] * _nth_quantity(text, first, last, 3)[1]
            cross = _nth_quantity(text, first, last, 1)[1] * _nth_quantity(text, first, last, 2)[1]
            scale *= math.sqrt(abs(main - cross))
    return values.NUMBER, scale


@routine
def transform_shift(text: Bytes, at: int, end: int, axis: int) -> Value:
    """How far a list of transforms moves text, across (axis 0) or down (axis 1)."""
    unit, shift = values.PIXELS, 0.0
    while at < end:
        start, at = next_word(text, at, end)
        name, first, last = function_name(text, start, at)
        if name in (_TRANSLATE, _TRANSLATE_3D):
            first, last = nth_word(text, first, last, axis)
        elif name == _MATRIX:
            first, last = nth_word(text, first, last, 4 + axis)
        elif name != (_TRANSLATE_Y if axis else _TRANSLATE_X):
            continue
        step_unit, step = length(text, first, last, name == _MATRIX)
        if step and step_unit != values.INVALID:
            if shift and step_unit != unit:
                return values.UNKNOWN, 0.0
            unit, shift = step_unit, shift + step
    return unit, shift


@routine
def filter_opacity(text: Bytes, at: int, end: int) -> Value:
    opacity = 1.0
    while at < end:
        start, at = next_word(text, at, end)
        name, first, last = function_name(text, start, at)
        if name == _OPACITY:
            first, last = next_word(text, first, last)
            unit, share = fraction(text, first, last)
            opacity *= share if unit == values.NUMBER else 1.0
    return values.NUMBER, opacity


@routine
def _leaves_nothing(name: int, text: Bytes, start: int, end: int) -> bool:
    if name in (_CIRCLE, _ELLIPSE):
        unit, radius = _nth_quantity(text, start, end, 0)
        return unit >= values.NUMBER and radius < (LEAST_PIXELS / 2 if unit == values.PIXELS else 0.1)
    if name == _POLYGON:
        while start < end:
            first, start = next_word(text, start, end)
            if quantity(text, first, start)[1]:
                return False
        return True
    for side in (0, 1):  # top and bottom, then right and left
        first, last = side_word(text, start, end, side)
        one_unit, one = quantity(text, first, last)
        first, last = side_word(text, start, end, side + 2)
        other_unit, other = quantity(text, first, last)
        if one_unit < values.NUMBER or other_unit < values.NUMBER:
            continue
        if name == _INSET and one * (one_unit == values.PERCENT) + other * (other_unit == values.PERCENT) >= 100:
            return True
        are_pixels = one_unit <= values.PIXELS and other_unit <= values.PIXELS
        if name == _RECT and are_pixels and (one - other if side else other - one) < LEAST_PIXELS:
            return True
    return False


@routine
def clip_value(text: Bytes, start: int, end: int, is_path: bool) -> Value:
    """Whether `clip` or `clip-path` cuts everything away."""
    start, end = next_word(text, start, end)
    name, first, last = function_name(text, start, end)
    if name != _RECT and not (is_path and name in (_INSET, _CIRCLE, _ELLIPSE, _POLYGON)):
        return values.UNKNOWN, 0.0
    return values.CHOICE, float(properties.YES if _leaves_nothing(name, text, first, last) else properties.NO)
