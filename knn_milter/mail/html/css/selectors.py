"""From a selector's text to a row of tests, which `matching` runs from the last to the first."""

from knn_milter.mail.html.css.cleaning import ENDS_NAME, IN_NAME, closing_bracket, exact_key
from knn_milter.mail.html.css.properties import choices
from knn_milter.mail.html.css.sheet import LONGEST_SELECTOR, TESTS, Sheet, Test
from knn_milter.mail.html.css.values import keyword, read_number
from knn_milter.native import chars
from knn_milter.native.bytewise import (
    WHITE_SPACE,
    Bytes,
    byte_set,
    is_digit,
    lower,
    peek,
    skip_space,
    skip_space_back,
    skip_to_any,
)
from knn_milter.native.keys import keys, look_up, read_name
from knn_milter.native.parts import NONE, inlined, routine

(
    DESCENDANT, CHILD, NEXT_SIBLING, LATER_SIBLING,  # combinators
    ANY, NEVER, TAG, CLASS, ID, ROOT, LINK, EMPTY, CHECKED,
    HAS_ATTRIBUTE, EQUALS, HAS_WORD, HAS_LANGUAGE, STARTS_WITH, ENDS_WITH, CONTAINS,
    NTH, NTH_LAST, NTH_OF_TYPE, NTH_LAST_OF_TYPE, ONLY_CHILD, ONLY_OF_TYPE,
    IS, NOT, OR,  # the first two follow their inner tests, which OR divides into choices
) = range(29)  # fmt: skip

_ID_WEIGHT, _CLASS_WEIGHT, _TAG_WEIGHT = 1 << 18, 1 << 9, 1
_PSEUDO_CLASSES = choices({
    ROOT: "root scope", LINK: "link any-link", EMPTY: "empty", CHECKED: "checked", ANY: "defined",
    NTH: "first-child", NTH_LAST: "last-child", ONLY_CHILD: "only-child",
    NTH_OF_TYPE: "first-of-type", NTH_LAST_OF_TYPE: "last-of-type", ONLY_OF_TYPE: "only-of-type",
    NEVER: "hover active focus focus-within focus-visible visited target enabled disabled valid invalid required "
    "optional placeholder-shown before after first-line first-letter host",
})  # fmt: skip
_PSEUDO_FUNCTIONS = choices({
    NTH: "nth-child", NTH_LAST: "nth-last-child", NTH_OF_TYPE: "nth-of-type", NTH_LAST_OF_TYPE: "nth-last-of-type",
    IS: "is where -webkit-any", NOT: "not", NEVER: "has lang dir host",
})  # fmt: skip
_PARITIES = choices({0: "even", 1: "odd"})
(_WHERE,) = keys("where")
_COMBINATORS = byte_set(b">+~")
_ENDS_COMPOUND = byte_set(WHITE_SPACE + b">+~,")
_QUOTES = byte_set(b"\"'")


@routine
def _add(sheet: Sheet, kind: int, name: int) -> Test:
    """When the table is full its last row is written again, and `add_selector` drops the selector."""
    test = sheet.tests[min(sheet.test_count, TESTS - 1)]
    sheet.test_count += 1
    test.kind, test.name, test.step, test.offset, test.inner = kind, name, 0, 1, 0
    return test


@inlined
def _identifier_end(text: Bytes, at: int, end: int) -> int:
    """`at` if there is none."""
    first = peek(text, at + (peek(text, at) == chars.HYPHEN))
    return at if is_digit(first) else skip_to_any(text, at, end, ENDS_NAME)


@inlined
def _comparison(byte: int) -> int:
    if byte == chars.TILDE:
        return HAS_WORD
    if byte == chars.BAR:
        return HAS_LANGUAGE
    if byte == chars.CARET:
        return STARTS_WITH
    if byte == chars.DOLLAR:
        return ENDS_WITH
    return CONTAINS if byte == chars.STAR else NONE


@routine
def _add_attribute_test(sheet: Sheet, at: int, end: int) -> bool:
    """What stands between `[` and `]`. Like the next, it returns whether that is valid."""
    text = sheet.text
    name, at = read_name(text, skip_space(text, at, end), end, ENDS_NAME)
    test, at = _add(sheet, HAS_ATTRIBUTE, name), skip_space(text, at, end)
    if at == end or not name:
        return name != 0
    if peek(text, at) == chars.EQUALS:
        test.kind, at = EQUALS, at + 1
    elif peek(text, at + 1) == chars.EQUALS and _comparison(peek(text, at)) != NONE:
        test.kind, at = _comparison(peek(text, at)), at + 2
    else:
        return False
    at = skip_space(text, at, end)
    if _QUOTES[peek(text, at)]:
        test.start, test.end = at + 1, skip_to_any(text, min(at + 1, end), end, _QUOTES)
        at = test.end + 1
    else:
        test.start, test.end = at, _identifier_end(text, at, end)
        at = test.end
        if test.start == test.end:
            return False
    at = skip_space(text, at, end)
    test.ignores_case = at < end and lower(peek(text, at)) == chars.SMALL_I
    return skip_space(text, at + test.ignores_case, end) == end


@routine
def _read_formula(text: Bytes, at: int, end: int, test: Test) -> bool:
    """One such as `2n + 1`, `3` or `odd`."""
    at = skip_space(text, at, end)
    end = skip_space_back(text, at, end)
    parity = keyword(text, at, end, _PARITIES)
    if parity != NONE:
        test.step, test.offset = 2, parity
        return True
    number, after = read_number(text, at, end)
    if after == end:
        test.offset = int(number)
        return at < end
    if after == at:
        number = -1.0 if peek(text, at) == chars.HYPHEN else 1.0
        after += peek(text, at) == chars.HYPHEN or peek(text, at) == chars.PLUS
    if lower(peek(text, after)) != chars.SMALL_N:
        return False
    test.step, test.offset = int(number), 0
    at = skip_space(text, after + 1, end)
    if at == end:
        return True
    number, after = read_number(text, skip_space(text, at + 1, end), end)
    test.offset = int(-number if peek(text, at) == chars.HYPHEN else number)
    return after == end


@routine
def _add_simple(sheet: Sheet, at: int, end: int) -> tuple[int, int]:
    """Add one test. Returns where it ends, or NONE if it is invalid, and its specificity."""
    text, first = sheet.text, peek(sheet.text, at)
    if first == chars.STAR:
        _add(sheet, ANY, 0)
        return at + 1, 0
    if first == chars.OPEN_BRACKET:
        closing = closing_bracket(text, at, end)
        return closing + 1 if closing < end and _add_attribute_test(sheet, at + 1, closing) else NONE, _CLASS_WEIGHT
    is_pseudo_element = first == chars.COLON and peek(text, at + 1) == chars.COLON
    start = at + (not IN_NAME[first]) + is_pseudo_element
    at = _identifier_end(text, start, end)
    if at == start:
        return NONE, 0
    if first == chars.DOT or first == chars.HASH:
        _add(sheet, CLASS if first == chars.DOT else ID, exact_key(text, start, at, sheet.has_quirks))
        return at, _CLASS_WEIGHT if first == chars.DOT else _ID_WEIGHT
    name = read_name(text, start, at, ENDS_NAME)[0]
    if first != chars.COLON:
        _add(sheet, TAG, name)
        return at if IN_NAME[first] else NONE, _TAG_WEIGHT
    if at < end and peek(text, at) == chars.OPEN_PARENTHESIS:
        kind, closing = look_up(_PSEUDO_FUNCTIONS, name), closing_bracket(text, at, end)
        test = _add(sheet, NEVER if kind in (IS, NOT) else kind, 0)  # one inside another is not followed
        is_valid = kind != NONE and (test.kind == NEVER or _read_formula(text, at + 1, closing, test))
        return min(closing + 1, end) if is_valid else NONE, _CLASS_WEIGHT
    kind = NEVER if is_pseudo_element else look_up(_PSEUDO_CLASSES, name)
    _add(sheet, kind, 0)
    return NONE if kind == NONE else at, _CLASS_WEIGHT


@routine
def _add_choices(sheet: Sheet, kind: int, at: int, end: int) -> int:
    """What stands in the brackets of `:is()` or `:not()`. Returns its specificity."""
    text, first, weight, greatest = sheet.text, sheet.test_count, 0, 0
    at = skip_space(text, at, end)
    while at != NONE and at < end:
        at, more = _add_simple(sheet, at, end)
        weight += more
        greatest = max(greatest, weight)
        if at != NONE and (at == end or _ENDS_COMPOUND[peek(text, at)]):
            at = skip_space(text, at, end)
            if at < end:  # combinators are not followed here
                at = skip_space(text, at + 1, end) if peek(text, at) == chars.COMMA else NONE
                weight = 0
                _add(sheet, OR, 0)
    if at == NONE or sheet.test_count == first:
        sheet.test_count = first
        _add(sheet, NEVER, 0)
    else:
        inner = sheet.test_count - first
        _add(sheet, kind, 0).inner = inner
    return greatest


@routine
def add_selector(sheet: Sheet, at: int, end: int) -> tuple[int, int]:
    """Add the first selector of a list. Returns where it ends, or NONE if it is invalid, and its specificity."""
    text, first, weight, needs_test = sheet.text, sheet.test_count, 0, True
    at = skip_space(text, at, end)
    while at < end and peek(text, at) != chars.COMMA:
        if _ENDS_COMPOUND[peek(text, at)]:
            at = skip_space(text, at, end)
            byte = peek(text, at) if at < end else chars.COMMA
            if needs_test:
                return NONE, 0
            if byte == chars.COMMA:
                break
            if _COMBINATORS[byte]:
                _add(
                    sheet,
                    CHILD if byte == chars.GREATER_THAN else NEXT_SIBLING if byte == chars.PLUS else LATER_SIBLING,
                    0,
                )
                at = skip_space(text, at + 1, end)
            else:
                _add(sheet, DESCENDANT, 0)
            needs_test = True
            continue
        name, name_end = read_name(text, at + 1, end, ENDS_NAME)
        kind = look_up(_PSEUDO_FUNCTIONS, name) if peek(text, at) == chars.COLON else NONE
        if (kind in (IS, NOT)) and name_end < end and peek(text, name_end) == chars.OPEN_PARENTHESIS:
            closing = closing_bracket(text, name_end, end)
            more = _add_choices(sheet, kind, name_end + 1, closing)
            at, more = min(closing + 1, end), 0 if name == _WHERE else more
        else:
            at, more = _add_simple(sheet, at, end)
            if at == NONE:
                return NONE, 0
        weight, needs_test = weight + more, False
    if sheet.test_count > min(TESTS, first + LONGEST_SELECTOR):
        sheet.is_clipped = True
        return NONE, 0
    return NONE if needs_test else at, weight
