"""The expressions of meta rules: names, `not`, `and`, `or`, brackets and `2 of (A, B, C)`."""

import re
from collections.abc import Callable, Container, Iterator
from typing import NamedTuple

MAX_LENGTH = 4000
MAX_DEPTH = 20

_SYMBOLS = {"&&": "AND", "||": "OR", "!": "NOT"}
KEYWORDS = frozenset({"AND", "OR", "NOT", "OF"})
_END = ""


class Count(NamedTuple):
    """True if the number of true terms is from `least` to `most`. Every operator is a case of this."""

    least: int
    most: int
    terms: tuple[Expression, ...]


Expression = str | Count


def parse(text: str) -> Expression:
    """Names come out in upper case. Raises ValueError with the cause."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"is longer than {MAX_LENGTH} characters; split it into several rules")
    tokens = [_SYMBOLS.get(token, token.upper()) for token in re.findall(r"\w+|&&|\|\||\S", text, re.ASCII)]
    parser = _Parser([_END, *reversed(tokens)])
    expression = parser.disjunction(0)
    parser.expect(_END, "`and` or `or`")
    return expression


def evaluate(expression: Expression, fired: Container[str]) -> bool:
    if isinstance(expression, str):
        return expression in fired
    least, most, terms = expression
    true, left = 0, len(terms)
    for term in terms:
        true += term in fired if isinstance(term, str) else evaluate(term, fired)
        left -= 1
        if true + left < least:  # as soon as one term of an `and` is false
            return False
    return true <= most


def names(expression: Expression) -> Iterator[str]:
    if isinstance(expression, str):
        yield expression
    else:
        for term in expression.terms:
            yield from names(term)


class _Parser:
    def __init__(self, stack: list[str]) -> None:
        self._stack = stack

    def _take(self, token: str) -> bool:
        found = self._stack[-1] == token
        if found:
            self._stack.pop()
        return found

    def _unexpected(self, wanted: str) -> ValueError:
        return ValueError(f"expected {wanted}, found {repr(self._stack[-1]) if self._stack[-1] else 'the end'}")

    def expect(self, token: str, wanted: str) -> None:
        if not self._take(token):
            raise self._unexpected(wanted)

    def _series(self, item: Callable[[int], Expression], separator: str, depth: int) -> tuple[Expression, ...]:
        terms = [item(depth)]
        while self._take(separator):
            terms.append(item(depth))
        return tuple(terms)

    def disjunction(self, depth: int) -> Expression:
        terms = self._series(self._conjunction, "OR", depth)
        return Count(1, len(terms), terms) if len(terms) > 1 else terms[0]

    def _conjunction(self, depth: int) -> Expression:
        terms = self._series(self._term, "AND", depth)
        return Count(len(terms), len(terms), terms) if len(terms) > 1 else terms[0]

    def _term(self, depth: int) -> Expression:
        if depth > MAX_DEPTH:
            raise ValueError(f"is nested more than {MAX_DEPTH} deep; split it into several rules")
        if self._take("NOT"):
            return Count(0, 0, (self._term(depth + 1),))
        if self._take("("):
            inner = self.disjunction(depth + 1)
            self.expect(")", "`and`, `or` or `)`")
            return inner
        word = self._stack[-1]
        if word in KEYWORDS or not re.fullmatch(r"\w+", word, re.ASCII):
            raise self._unexpected("a rule's name")
        self._stack.pop()
        if not word.isdigit():
            return word
        self.expect("OF", f"`of` after {word}")
        self.expect("(", "`(`")
        terms = self._series(self.disjunction, ",", depth + 1)
        self.expect(")", "`,` or `)`")
        if not 1 <= int(word) <= len(terms):
            raise ValueError(f"`{word} of` takes a number from 1 to {len(terms)}, the length of its list")
        return Count(int(word), len(terms), terms)
