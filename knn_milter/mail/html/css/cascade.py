"""The value that wins for each property of an element, on each screen."""

from typing import Annotated

from knn_milter.mail.html.css import properties, values
from knn_milter.mail.html.css.cleaning import ENDS_NAME, clean, closing_bracket, exact_key
from knn_milter.mail.html.css.declarations import add_declarations, add_keyword, add_value, find_variable
from knn_milter.mail.html.css.matching import selects
from knn_milter.mail.html.css.rules import UNLAYERED, append_attribute
from knn_milter.mail.html.css.sheet import (
    ALL_SCREENS,
    BUCKETS,
    DECLARATIONS,
    DESKTOP,
    KNOWN_STYLES,
    PHONE,
    SHEET_DECLARATIONS,
    KnownStyle,
    Sheet,
)
from knn_milter.mail.html.tree import Tree
from knn_milter.native import chars
from knn_milter.native.bytewise import (
    Bytes,
    append,
    is_repeat,
    peek,
    skip_space,
    skip_space_back,
    skip_to,
    skip_to_any,
)
from knn_milter.native.keys import extended, slot
from knn_milter.native.parts import NONE, Small, inlined, routine

# A declaration's rank is, from the highest bits down: importance, being inline, its rule's weight, and its order.
_ORDER_BITS = DECLARATIONS.bit_length()
_INLINE, _IMPORTANT = 2 * UNLAYERED, 4 * UNLAYERED
_HINT_RANK = -1  # of attributes such as `bgcolor`, and of a tag's usual looks
_VARIABLES, _WAITING = 512, 32
_SUBSTITUTIONS = 8


class Style:
    declared: int  # a bit for each property that has a value below
    ranks: Annotated[list[int], properties.COUNT]
    units: Annotated[list[int], properties.COUNT]
    numbers: Annotated[list[float], properties.COUNT]


class Held:
    """A variable, or a declaration that waits for the variables."""

    property: Small
    screens: Small
    name: int
    start: Small  # of its value in the sheet's text
    end: Small
    rank: int
    element: Small


class Cascade:
    styles: Annotated[list[Style], 2]  # of one element. That of the phone counts only if `differs`.
    differs: bool
    element: int
    variables: Annotated[list[Held], _VARIABLES]  # of the element and its ancestors, outermost first
    variable_count: int
    waiting: Annotated[list[Held], _WAITING]
    waiting_count: int


@inlined
def _offer(style: Style, which: int, unit: int, number: float, rank: int) -> None:
    if not style.declared & (1 << which) or rank > style.ranks[which]:
        style.declared |= 1 << which
        style.ranks[which], style.units[which], style.numbers[which] = rank, unit, number


@routine
def _offer_on(cascade: Cascade, screens: int, which: int, unit: int, number: float, rank: int) -> None:
    if screens != ALL_SCREENS and not cascade.differs:
        cascade.styles[PHONE] = cascade.styles[DESKTOP]
        cascade.differs = True
    if screens & (1 << DESKTOP):
        _offer(cascade.styles[DESKTOP], which, unit, number, rank)
    if screens & (1 << PHONE) and cascade.differs:
        _offer(cascade.styles[PHONE], which, unit, number, rank)


@inlined
def begin(cascade: Cascade, element: int) -> None:
    cascade.styles[DESKTOP].declared = cascade.waiting_count = 0
    cascade.element, cascade.differs = element, False


@inlined
def hint(cascade: Cascade, which: int, unit: int, number: float) -> None:
    """Give a property a value that any declaration, and any earlier hint, overrules."""
    _offer_on(cascade, ALL_SCREENS, which, unit, number, _HINT_RANK)


@routine
def _apply(sheet: Sheet, cascade: Cascade, first: int, end: int, screens: int, weight: int) -> None:
    for at in range(first, end):
        declaration = sheet.declarations[at]
        rank = ((weight + _IMPORTANT * declaration.is_important) << _ORDER_BITS) + at
        if declaration.unit != values.VARIABLE:
            _offer_on(cascade, screens, declaration.property, declaration.unit, declaration.number, rank)
            continue
        if declaration.property == properties.CUSTOM and cascade.variable_count < _VARIABLES:
            held = cascade.variables[cascade.variable_count]
            cascade.variable_count += 1
        elif declaration.property != properties.CUSTOM and cascade.waiting_count < _WAITING:
            held = cascade.waiting[cascade.waiting_count]
            cascade.waiting_count += 1
        else:
            continue
        held.property, held.screens, held.name = declaration.property, screens, declaration.name
        held.start, held.end, held.rank, held.element = declaration.start, declaration.end, rank, cascade.element


@routine
def _apply_bucket(source: Bytes, tree: Tree, sheet: Sheet, cascade: Cascade, bucket_key: int) -> None:
    number = sheet.buckets[slot(bucket_key, BUCKETS)]
    while number != NONE and sheet.budget >= 0:
        rule = sheet.rules[number]
        sheet.budget -= 1
        if rule.bucket_key == bucket_key and selects(source, tree, sheet, rule, cascade.element):
            sheet.budget -= rule.declarations_end - rule.first_declaration
            _apply(sheet, cascade, rule.first_declaration, rule.declarations_end, rule.screens, rule.weight)
        number = rule.next


@routine
def apply_rules(source: Bytes, tree: Tree, sheet: Sheet, cascade: Cascade) -> None:
    node = tree.nodes[cascade.element]
    _apply_bucket(source, tree, sheet, cascade, 0)
    _apply_bucket(source, tree, sheet, cascade, node.tag)
    if node.id:
        _apply_bucket(source, tree, sheet, cascade, node.id)
    for at in range(node.first_class, node.classes_end):
        _apply_bucket(source, tree, sheet, cascade, sheet.classes[at])


@inlined
def _known_style(source: Bytes, start: int, end: int, sheet: Sheet) -> KnownStyle:
    """Where this style would be, by its length and a few of its bytes."""
    sample = end - start
    for quarter in range(1, 5):
        sample = extended(sample, peek(source, start + (end - start) * quarter // 4 - 3))
    return sheet.known_styles[slot(sample, KNOWN_STYLES)]


@routine
def apply_inline_style(source: Bytes, tree: Tree, attribute: int, sheet: Sheet, cascade: Cascade) -> None:
    start, end = tree.attributes[attribute].start, tree.attributes[attribute].end
    known = _known_style(source, start, end, sheet)
    if start == end:
        return
    if is_repeat(source, start, end, known.start, known.end):
        _apply(sheet, cascade, known.first_declaration, known.declarations_end, ALL_SCREENS, _INLINE)
        return
    first = sheet.declaration_count
    text_end = clean(sheet.text, sheet.size, append_attribute(source, tree, attribute, sheet))
    add_declarations(sheet, sheet.size, text_end)
    _apply(sheet, cascade, first, sheet.declaration_count, ALL_SCREENS, _INLINE)
    for at in range(first, sheet.declaration_count):
        if sheet.declarations[at].unit == values.VARIABLE:  # it points into the text, which must then stay
            sheet.size = text_end
    if sheet.declaration_count <= SHEET_DECLARATIONS:
        known.start, known.end = start, end
        known.first_declaration, known.declarations_end = first, sheet.declaration_count
    else:
        sheet.declaration_count = first


@routine
def _variable(sheet: Sheet, cascade: Cascade, name: int, screen: int) -> int:
    """The number of its definition on the nearest element that has one, or NONE."""
    best = NONE
    sheet.budget -= cascade.variable_count
    for at in range(cascade.variable_count - 1, -1, -1):
        held = cascade.variables[at]
        if best != NONE and held.element != cascade.variables[best].element:
            break
        if held.name == name and held.screens & (1 << screen):
            best = at if best == NONE or held.rank > cascade.variables[best].rank else best
    return best


@routine
def _substituted(sheet: Sheet, cascade: Cascade, start: int, end: int, screen: int) -> tuple[int, int]:
    """The span of a value once its variables have been put in. It is empty if that cannot be done."""
    text, free = sheet.text, sheet.size
    for _ in range(_SUBSTITUTIONS):
        use = find_variable(text, start, end)
        if use == end:
            start = skip_space(text, start, end)
            return start, skip_space_back(text, start, end)
        opening = use + len("var")
        closing = closing_bracket(text, opening, end)
        name_start = skip_space(text, opening + 1, closing)
        name = exact_key(text, name_start, skip_to_any(text, name_start, closing, ENDS_NAME), False)
        found = _variable(sheet, cascade, name, screen)
        if found != NONE:
            first, last = int(cascade.variables[found].start), int(cascade.variables[found].end)
        else:
            first, last = skip_to(text, opening, closing, chars.COMMA) + 1, closing
        sheet.budget -= (end - start) + (last - first)
        if first > last or sheet.budget < 0:
            break
        size = append(text, start, use, text, free)
        size = append(text, first, last, text, size)
        size = append(text, closing + 1, end, text, size)
        start, end, free = free, size, size
    return end, end


@routine
def resolve_variables(sheet: Sheet, cascade: Cascade) -> None:
    """Apply the declarations that have waited. One that turns out invalid counts as `unset`."""
    first = sheet.declaration_count
    for at in range(cascade.waiting_count):
        held = cascade.waiting[at]
        for screen in range(sheet.screen_count):
            screens = held.screens if sheet.screen_count == 1 else held.screens & (1 << screen)
            if not screens or sheet.budget < 0:
                continue
            start, end = _substituted(sheet, cascade, held.start, held.end, screen)
            if start < end:
                add_value(sheet, held.property, start, end)
            if sheet.declaration_count == first:
                add_keyword(sheet, held.property, values.UNSET)
            for number in range(first, sheet.declaration_count):
                declaration = sheet.declarations[number]
                _offer_on(cascade, screens, declaration.property, declaration.unit, declaration.number, held.rank)
            sheet.declaration_count = first


@inlined
def leave(cascade: Cascade, element: int) -> None:
    """Forget an element's variables."""
    while cascade.variable_count and cascade.variables[cascade.variable_count - 1].element == element:
        cascade.variable_count -= 1
