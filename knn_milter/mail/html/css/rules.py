"""Read a page's `<style>` elements into rules, each filed under something that an element must have to match it."""

from knn_milter.mail.html import tags
from knn_milter.mail.html.css import selectors
from knn_milter.mail.html.css.cleaning import ENDS_NAME, clean, closing_bracket, exact_key
from knn_milter.mail.html.css.conditions import media_screens, supports_screens
from knn_milter.mail.html.css.declarations import add_declarations
from knn_milter.mail.html.css.selectors import add_selector
from knn_milter.mail.html.css.sheet import (
    ALL_SCREENS,
    BUCKETS,
    KNOWN_STYLES,
    NAME_SLOTS,
    RULES,
    SHEET_DECLARATIONS,
    TEXT_BYTES,
    Rule,
    Sheet,
)
from knn_milter.mail.html.entities import append_unescaped
from knn_milter.mail.html.tree import OPEN_ELEMENTS, ROOT, Tree, find_attribute
from knn_milter.native import chars
from knn_milter.native.bytewise import (
    Bytes,
    append,
    byte_set,
    literal,
    peek,
    skip_space,
    skip_to,
    skip_to_any,
    spells,
)
from knn_milter.native.keys import keys, read_name, slot
from knn_milter.native.parts import NONE, inlined, routine

UNLAYERED = 1 << 28  # outweighs any specificity
_STEPS_A_BYTE, _LEAST_STEPS = 16, 20_000
_DEEPEST_GROUP = 16
_GROUP_BITS, _SCREEN_BITS, _IN_NO_LAYER = 3, 0b011, 0b100
_MEDIA, _SUPPORTS, _LAYER, _TYPE, _CLASS, _ID = keys("media supports layer type class id")
_CSS, _COMMENT_START, _COMMENT_END = literal(b"text/css"), literal(b"<!--"), literal(b"-->")
_ENDS_AT_RULE, _ENDS_SELECTORS = byte_set(b";{}"), byte_set(b"{}")
_SPACES = byte_set(b" \t\n\f\r")


@inlined
def _bucket_key(sheet: Sheet, first: int, end: int) -> int:
    """An id, a class or else a tag that the selected element must have; 0 if there is none."""
    at, found = end - 1, 0
    while at >= first and sheet.tests[at].kind > selectors.LATER_SIBLING:
        test = sheet.tests[at]
        if test.kind == selectors.ID or test.kind == selectors.CLASS:
            return test.name
        if test.kind == selectors.TAG:
            found = test.name
        at -= 1 + test.inner
    return found


@routine
def _add_rules(sheet: Sheet, at: int, opening: int, closing: int, group: int) -> None:
    """One for each selector in `text[at:opening]`, unless any of them is invalid."""
    first_declaration, first_test, first_rule = sheet.declaration_count, sheet.test_count, sheet.rule_count
    add_declarations(sheet, opening + 1, closing)
    is_wanted = sheet.declaration_count > first_declaration
    while is_wanted and at <= opening:
        if sheet.rule_count == RULES or sheet.declaration_count > SHEET_DECLARATIONS:
            sheet.is_clipped, is_wanted = True, False
            break
        rule = sheet.rules[sheet.rule_count]
        sheet.rule_count += 1
        rule.first_test = sheet.test_count
        at, specificity = add_selector(sheet, at, opening)
        rule.tests_end, rule.screens = sheet.test_count, group & _SCREEN_BITS
        rule.first_declaration, rule.declarations_end = first_declaration, sheet.declaration_count
        rule.weight = specificity + (UNLAYERED if group & _IN_NO_LAYER else 0)
        is_wanted, at = at != NONE, at + 1
    if not is_wanted:
        sheet.declaration_count, sheet.test_count, sheet.rule_count = first_declaration, first_test, first_rule


@routine
def _inner_group(sheet: Sheet, at: int, opening: int, group: int) -> int:
    """What holds inside the at-rule that starts at `at`. It is on no screen if the at-rule holds no rules."""
    name, at = read_name(sheet.text, at + 1, opening, ENDS_NAME)
    if name == _MEDIA:
        return group & (media_screens(sheet.text, at, opening) | _IN_NO_LAYER)
    if name == _SUPPORTS:
        return group & (supports_screens(sheet, at, opening) | _IN_NO_LAYER)
    return group & _SCREEN_BITS if name == _LAYER else 0


@routine
def _read_rules(sheet: Sheet, at: int, end: int, screens: int) -> None:
    # A group is the screens on which its rules apply, and whether they are in a layer. Those around it are stacked
    # in the bits of one number.
    text, group, outer_groups, depth = sheet.text, screens | _IN_NO_LAYER, 0, 0
    while True:
        at = skip_space(text, at, end)
        if at >= end:
            break
        if not depth and spells(text, at, _COMMENT_START):
            at += len(_COMMENT_START)
        elif not depth and spells(text, at, _COMMENT_END):
            at += len(_COMMENT_END)
        elif depth and peek(text, at) == chars.CLOSE_BRACE:
            outer_groups, group = divmod(outer_groups, 1 << _GROUP_BITS)
            at, depth = at + 1, depth - 1
        elif peek(text, at) == chars.AT:
            opening = skip_to_any(text, at, end, _ENDS_AT_RULE)
            if opening == end or peek(text, opening) != chars.OPEN_BRACE:
                at = opening + (peek(text, opening) == chars.SEMICOLON)
                continue
            inner = _inner_group(sheet, at, opening, group)
            if inner & _SCREEN_BITS and depth < _DEEPEST_GROUP:
                outer_groups, group = (outer_groups << _GROUP_BITS) | group, inner
                at, depth = opening + 1, depth + 1
            else:
                at = closing_bracket(text, opening, end) + 1
        else:
            opening = skip_to_any(text, at, end, _ENDS_SELECTORS) if depth else skip_to(text, at, end, chars.OPEN_BRACE)
            if opening == end or peek(text, opening) == chars.CLOSE_BRACE:
                at = opening
                continue
            closing = closing_bracket(text, opening, end)
            _add_rules(sheet, at, opening, closing, group)
            at = closing + 1


@routine
def append_attribute(source: Bytes, tree: Tree, attribute: int, sheet: Sheet) -> int:
    """Write an attribute's value after the sheet's text, without adding to its size. Returns where it ends."""
    start, end = tree.attributes[attribute].start, tree.attributes[attribute].end
    return append_unescaped(source, start, end, True, sheet.text, sheet.size)


@routine
def _read_style(source: Bytes, tree: Tree, element: int, sheet: Sheet) -> None:
    start, screens = sheet.size, ALL_SCREENS
    kind = find_attribute(tree, element, _TYPE)
    if kind != NONE:
        size = append_attribute(source, tree, kind, sheet) - start
        if size and not (size == len(_CSS) and spells(sheet.text, start, _CSS)):
            return
    media = find_attribute(tree, element, _MEDIA)
    if media != NONE:
        screens = media_screens(
            sheet.text, start, clean(sheet.text, start, append_attribute(source, tree, media, sheet))
        )
    child, end = tree.nodes[element].first_child, start
    while child != NONE and screens:
        if tree.nodes[child].kind & tags.TEXT:
            end = append(source, tree.nodes[child].start, tree.nodes[child].end, sheet.text, end)
        child = tree.nodes[child].next
    sheet.is_clipped |= end > TEXT_BYTES // 2
    sheet.size = clean(sheet.text, start, max(start, min(end, TEXT_BYTES // 2)))
    _read_rules(sheet, start, sheet.size, screens)


@inlined
def _is_in_use(tree: Tree, element: int) -> bool:
    """Whether it is in the page, and not in a template."""
    for _ in range(2 * OPEN_ELEMENTS):
        if element in (NONE, ROOT) or tree.nodes[element].tag == tags.TEMPLATE:
            break
        element = tree.nodes[element].parent
    return element == ROOT


@routine
def _note_names(source: Bytes, tree: Tree, element: int, sheet: Sheet) -> None:
    """Give an element the keys of its id and its classes."""
    node, text = tree.nodes[element], sheet.text
    attribute = find_attribute(tree, element, _ID)
    if attribute != NONE:
        node.id = exact_key(text, sheet.size, append_attribute(source, tree, attribute, sheet), sheet.has_quirks)
        sheet.has_name[slot(node.id, NAME_SLOTS)] = True
    attribute = find_attribute(tree, element, _CLASS)
    if attribute != NONE:
        at, end = sheet.size, append_attribute(source, tree, attribute, sheet)
        node.first_class = sheet.class_count
        start = skip_space(text, at, end)
        while start < end and sheet.class_count < len(sheet.classes):
            at = skip_to_any(text, start, end, _SPACES)
            name = exact_key(text, start, at, sheet.has_quirks)
            sheet.classes[sheet.class_count], sheet.has_name[slot(name, NAME_SLOTS)] = name, True
            sheet.class_count += 1
            start = skip_space(text, at, end)
        node.classes_end = sheet.class_count
        sheet.is_clipped |= start < end


@inlined
def _may_match(sheet: Sheet, rule: Rule) -> bool:
    """Many rules are for other mail clients or other issues of a newsletter, and name a class that nothing has."""
    at = rule.tests_end - 1
    while at >= rule.first_test:
        test = sheet.tests[at]
        is_name = test.kind == selectors.ID or test.kind == selectors.CLASS
        if test.kind == selectors.NEVER or (is_name and not sheet.has_name[slot(test.name, NAME_SLOTS)]):
            return False
        at -= 1 + test.inner
    return True


@routine
def _file_rules(source: Bytes, tree: Tree, sheet: Sheet) -> None:
    for place in range(NAME_SLOTS):
        sheet.has_name[place] = False
    for element in range(tree.node_count):
        if tree.nodes[element].first_attribute != NONE:
            _note_names(source, tree, element, sheet)
    for bucket in range(BUCKETS):
        sheet.buckets[bucket] = NONE
    for number in range(sheet.rule_count):
        rule = sheet.rules[number]
        if _may_match(sheet, rule):
            rule.bucket_key = _bucket_key(sheet, rule.first_test, rule.tests_end)
            bucket = slot(rule.bucket_key, BUCKETS)
            rule.next, sheet.buckets[bucket] = sheet.buckets[bucket], number
            if rule.screens != ALL_SCREENS:
                sheet.screen_count = 2


@routine
def read_sheets(source: Bytes, tree: Tree, sheet: Sheet) -> None:
    sheet.size = sheet.declaration_count = sheet.test_count = sheet.rule_count = sheet.class_count = 0
    sheet.screen_count, sheet.has_quirks, sheet.is_clipped = 1, tree.has_quirks, False
    sheet.budget = _LEAST_STEPS + _STEPS_A_BYTE * len(source)
    for place in range(KNOWN_STYLES):
        sheet.known_styles[place].start = sheet.known_styles[place].end = 0
    for element in range(min(tree.node_count, tree.first_swallowed)):
        if tree.nodes[element].tag == tags.STYLE and _is_in_use(tree, element):
            _read_style(source, tree, element, sheet)
    if sheet.rule_count:
        _file_rules(source, tree, sheet)
