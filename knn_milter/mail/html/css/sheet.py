"""All the style sheets of a page, in fixed tables."""

from typing import Annotated

from knn_milter.native.parts import Byte, Small

TEXT_BYTES = 2 << 20
RULES = 8192
TESTS = 32_768
SHEET_DECLARATIONS = 16_384
DECLARATIONS = SHEET_DECLARATIONS + 4096  # the rest are for one element's own style
KNOWN_STYLES = 256
BUCKETS = 512
NAME_SLOTS = 2048
LONGEST_SELECTOR = 256  # in tests

# Text is visible if it is so on either screen. A set of screens has a bit for each.
DESKTOP, PHONE = range(2)
SCREEN_WIDTHS, SCREEN_HEIGHTS = (1000.0, 375.0), (800.0, 700.0)
ALL_SCREENS = (1 << DESKTOP) | (1 << PHONE)


class Declaration:
    property: Small
    unit: Small
    number: float
    is_important: bool
    # For a variable, and for a value that uses one:
    name: int
    start: Small  # of its value in the sheet's text
    end: Small


class Test:
    """One step of a selector."""

    kind: Small
    name: int
    start: Small  # of an attribute's value in the sheet's text
    end: Small
    ignores_case: bool
    step: Small  # of `:nth-child(step n + offset)`
    offset: Small
    inner: Small  # how many of the tests before it belong to this `:not()` or `:is()`


class Rule:
    """One selector, and the declarations that it selects."""

    first_test: Small
    tests_end: Small
    first_declaration: Small
    declarations_end: Small
    screens: Small
    weight: int  # of its layer and its specificity
    bucket_key: int
    next: Small  # in its bucket


class KnownStyle:
    """An inline style that has been parsed. Most mail repeats a few of them many times."""

    start: Small  # in the source
    end: Small
    first_declaration: Small
    declarations_end: Small


class Sheet:
    text: Annotated[list[Byte], TEXT_BYTES]  # see `cleaning`
    size: int
    declarations: Annotated[list[Declaration], DECLARATIONS]
    declaration_count: int
    tests: Annotated[list[Test], TESTS]
    test_count: int
    rules: Annotated[list[Rule], RULES]
    rule_count: int
    buckets: Annotated[list[Small], BUCKETS]  # the first rule for each hash of an id, class or tag that it requires
    known_styles: Annotated[list[KnownStyle], KNOWN_STYLES]
    screen_count: int  # 1 if no rule tells the screens apart
    has_quirks: bool
    budget: int  # steps left for matching selectors and resolving variables
    is_clipped: bool  # something did not fit
    # Where a selector that has failed can try again: at which combinator, and from which element.
    retry_tests: Annotated[list[Small], LONGEST_SELECTOR]
    retry_elements: Annotated[list[Small], LONGEST_SELECTOR]
    classes: Annotated[list[int], 1 << 16]  # the keys of the elements' classes
    class_count: int
    has_name: Annotated[list[Byte], NAME_SLOTS]  # by their hashes, whether any element has a class or an id
