"""Whether a selector selects an element. Every step is paid for from the sheet's budget."""

from knn_milter.mail.html import tags
from knn_milter.mail.html.css import selectors
from knn_milter.mail.html.css.cleaning import masked
from knn_milter.mail.html.css.sheet import Rule, Sheet, Test
from knn_milter.mail.html.tree import ROOT, Tree, find_attribute, sibling
from knn_milter.native import chars
from knn_milter.native.bytewise import Bytes, is_space, lower, peek
from knn_milter.native.keys import keys
from knn_milter.native.parts import NONE, inlined, routine

_HREF, _CHECKED = keys("href checked")


@inlined
def _attribute(tree: Tree, sheet: Sheet, element: int, name: int) -> int:
    sheet.budget -= (tree.nodes[element].end - tree.nodes[element].start) // 16
    return find_attribute(tree, element, name)


@inlined
def _stands_at(source: Bytes, at: int, sheet: Sheet, test: Test) -> bool:
    for i in range(test.end - test.start):
        given, wanted = masked(peek(source, at + i)), peek(sheet.text, test.start + i)
        if given != wanted and not (test.ignores_case and lower(given) == lower(wanted)):
            sheet.budget -= i // 4
            return False
    sheet.budget -= (test.end - test.start) // 4
    return True


@routine
def _has_value(source: Bytes, start: int, end: int, sheet: Sheet, test: Test) -> bool:
    size, kind = test.end - test.start, test.kind
    if size > end - start:
        return False
    if kind == selectors.EQUALS or kind == selectors.HAS_LANGUAGE:
        has_region = kind == selectors.HAS_LANGUAGE and peek(source, start + size) == chars.HYPHEN
        return (size == end - start or has_region) and _stands_at(source, start, sheet, test)
    if not size:
        return False
    if kind == selectors.STARTS_WITH or kind == selectors.ENDS_WITH:
        return _stands_at(source, start if kind == selectors.STARTS_WITH else end - size, sheet, test)
    sheet.budget -= (end - start) // 4
    for at in range(start, end - size + 1):
        if _stands_at(source, at, sheet, test):
            starts_word = at == start or is_space(peek(source, at - 1))
            ends_word = at + size == end or is_space(peek(source, at + size))
            if kind == selectors.CONTAINS or (starts_word and ends_word):
                return True
        if sheet.budget < 0:
            break
    return False


@routine
def _position(tree: Tree, sheet: Sheet, element: int, from_end: bool, of_type: bool, most: int) -> int:
    """Its place among its siblings, from 1. Counting stops beyond `most`."""
    position, other = 1, sibling(tree, element, from_end)
    while other != NONE and position <= most:
        position += not of_type or tree.nodes[other].tag == tree.nodes[element].tag
        other = sibling(tree, other, from_end)
        sheet.budget -= 1
    return position


@routine
def _has_position(tree: Tree, sheet: Sheet, element: int, test: Test) -> bool:
    kind = test.kind
    of_type = kind in (selectors.NTH_OF_TYPE, selectors.NTH_LAST_OF_TYPE, selectors.ONLY_OF_TYPE)
    from_end = kind == selectors.NTH_LAST or kind == selectors.NTH_LAST_OF_TYPE
    beyond = (
        _position(tree, sheet, element, from_end, of_type, tree.node_count if test.step else test.offset) - test.offset
    )
    if kind == selectors.ONLY_CHILD or kind == selectors.ONLY_OF_TYPE:
        return beyond == 0 and _position(tree, sheet, element, True, of_type, 1) == 1
    return beyond == 0 or (beyond * test.step > 0 and beyond % test.step == 0)


@routine
def _passes_rare_test(source: Bytes, tree: Tree, sheet: Sheet, element: int, test: Test) -> bool:
    kind = test.kind
    if kind >= selectors.NTH:
        return _has_position(tree, sheet, element, test)
    if kind >= selectors.HAS_ATTRIBUTE:
        found = _attribute(tree, sheet, element, test.name)
        if found == NONE or kind == selectors.HAS_ATTRIBUTE:
            return found != NONE
        return _has_value(source, tree.attributes[found].start, tree.attributes[found].end, sheet, test)
    if kind == selectors.LINK:
        return tree.nodes[element].tag == tags.A and _attribute(tree, sheet, element, _HREF) != NONE
    if kind == selectors.CHECKED:
        return tree.nodes[element].tag == tags.INPUT and _attribute(tree, sheet, element, _CHECKED) != NONE
    if kind == selectors.EMPTY:
        return tree.nodes[element].first_child == NONE
    return kind == selectors.ANY or (kind == selectors.ROOT and element == ROOT)


@inlined
def _passes(source: Bytes, tree: Tree, sheet: Sheet, element: int, test: Test) -> bool:
    node = tree.nodes[element]
    if test.kind == selectors.TAG:
        return node.tag == test.name
    if test.kind == selectors.ID:
        return node.id == test.name
    if test.kind != selectors.CLASS:
        return _passes_rare_test(source, tree, sheet, element, test)
    for at in range(node.first_class, node.classes_end):
        sheet.budget -= 1
        if sheet.classes[at] == test.name:
            return True
    return False


@routine
def _passes_any(source: Bytes, tree: Tree, sheet: Sheet, element: int, first: int, end: int) -> bool:
    """Whether it passes all the tests of some choice in an `:is()` or a `:not()`."""
    passes = True
    for at in range(first, end):
        sheet.budget -= 1
        if sheet.tests[at].kind != selectors.OR:
            passes = passes and sheet.budget >= 0 and _passes(source, tree, sheet, element, sheet.tests[at])
        elif passes:
            break
        else:
            passes = True
    return passes


@routine
def selects(source: Bytes, tree: Tree, sheet: Sheet, rule: Rule, element: int) -> bool:
    at, retries = rule.tests_end - 1, 0
    while at >= rule.first_test:
        test = sheet.tests[at]
        sheet.budget -= 1
        if sheet.budget < 0:
            return False
        if test.kind == selectors.DESCENDANT or test.kind == selectors.CHILD:
            element = tree.nodes[element].parent
            if element == NONE:
                return False  # trying again would only start from further out
            passes = True
        elif test.kind == selectors.NEXT_SIBLING or test.kind == selectors.LATER_SIBLING:
            element = sibling(tree, element, False)
            passes = element != NONE
        elif test.inner:
            passes = _passes_any(source, tree, sheet, element, at - test.inner, at) != (test.kind == selectors.NOT)
        else:
            passes = _passes(source, tree, sheet, element, test)
        if passes:
            if test.kind == selectors.DESCENDANT or test.kind == selectors.LATER_SIBLING:
                sheet.retry_tests[retries], sheet.retry_elements[retries] = at, element
                retries += 1
            at -= 1 + test.inner
        elif retries:
            retries -= 1
            at, element = sheet.retry_tests[retries], sheet.retry_elements[retries]
        else:
            return False
    return True
