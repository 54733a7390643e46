"""The buffers that patterns search, and the rewriting that keeps each pattern inside its own part of them.

One buffer is the text. The other has a line for each header, link and attachment. We write the first byte of every
line, a tag, so mail cannot forge one. A pattern is tied to its tag, and none of its atoms can match a line end.
"""

import functools
import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from knn_milter.mail.content import Content
from knn_milter.native import chars
from knn_milter.native.bytewise import append, as_bytes, byte_set, skip_to
from knn_milter.native.jit import kernel
from knn_milter.native.keys import Table, look_up, read_name, table
from knn_milter.native.parts import NONE

BODY, LINK, ATTACHMENT = r"\A", r"\n\x02", r"\n\x03"

_HEADER_TAG = 1
_BEFORE_TAG = r"\n\x0"
_UTF8 = "(*UTF8)"
_HEADER_NAME = re.compile(r"\\n\\x01([^: ]+): ")
_ENDS_NAME = byte_set(b":")
_TOKEN = re.compile(r"\[\^?\]?(?:\\.|\[:\w+:\]|[^\]\\])*\]|\\x[0-9a-fA-F]{2}|\\.|\(\?-?i[:)]|\(\?:|\([?*].?|.", re.S)
_WIDE = re.compile(r"\\\\|\\?([^\x00-\x7f])")
_CASE_SWITCHES = ("(?i)", "(?-i)")
_OPENERS = ("(", "(?:", "(?i:", "(?-i:")
_REWRITTEN = {r"\A": "^", r"\Z": "$", r"\z": "$", r"\s": r"[^\S\n]", r"\W": r"[^\w\n]", r"\D": r"[^\d\n]"}
_NEVER = r"(?:\n\n)"  # a tag follows every line end but the last


class Buffers(NamedTuple):
    text: bytes
    lines: bytes


def is_for_text(confined: str) -> bool:
    return not confined.removeprefix(_UTF8).startswith(_BEFORE_TAG)


def named_headers(patterns: Iterable[str]) -> Table:
    """The headers that confined patterns look at."""
    names = {re.sub(r"\\(.)", r"\1", name).lower() for pattern in patterns for name in _HEADER_NAME.findall(pattern)}
    return table(dict.fromkeys(names, 0))


def lay_out(content: Content, headers: Table) -> Buffers:
    """Most of a head is signatures and the like, which no rule names."""
    lines = _laid_out(content.head, content.links, content.attachments, headers)
    return Buffers(content.text.replace(b"\n", b" "), lines)


@kernel
def _laid_out(head: bytes, links: bytes, attachments: bytes, headers: Table) -> bytes:
    out = np.empty(2 * (len(head) + len(links) + len(attachments)) + 4, np.uint8)
    size = 0
    for tag, lines in enumerate((head, links, attachments), _HEADER_TAG):
        at = 0
        while at < len(lines):
            end = skip_to(lines, at, len(lines), chars.NEWLINE)
            if tag != _HEADER_TAG or look_up(headers, read_name(lines, at, end, _ENDS_NAME)[0]) != NONE:
                out[size], out[size + 1] = chars.NEWLINE, tag
                size = append(lines, at, end, out, size + 2)
            at = end + 1
    out[size] = chars.NEWLINE
    return as_bytes(out[: size + 1])


def header(name: str) -> str:
    """The section that is a header's value."""
    if not re.fullmatch(r"[!-9;-~]+", name):
        raise ValueError(f"{name!r} is not a header's name; write it without a colon or spaces")
    return rf"\n\x01{re.escape(name)}: "


@functools.lru_cache(4096)  # each new model loads the rules again
def confine(pattern: str, section: str) -> str:
    """The pattern for Hyperscan, to be compiled caseless and multi-line. Raises ValueError with the cause."""
    if "\u2018" in pattern or "\u2019" in pattern:
        raise ValueError("holds a curly quote, but YAML and the text that rules see have only straight ones")
    wide = not pattern.isascii()
    tokens = [_confined_token(token, wide) for token in _TOKEN.findall(pattern)]
    tied = []
    switches: list[str] = []  # a (?-i) holds for the later alternatives too
    for branch in _branches(tokens):
        branch = switches + branch
        if "^" in branch:
            rest = ["(?:)" if token == "^" else token for token in branch]
            # An empty header has no space after its colon.
            start = section + "?" if section.endswith(" ") and _can_be_empty(rest, "$") else section
            tied.append(f"{start}(?:{''.join(rest)})")
        if next((token for token in branch if token not in _CASE_SWITCHES), "") != "^":
            before = "" if section == BODY else f"{section}.*"
            tied.append(f"{before}(?:{''.join(_NEVER if token == '^' else token for token in branch)})")
        switches = [token for depth, token in _depths(branch) if not depth and token in _CASE_SWITCHES][-1:]
    whole = "|".join(tied)
    return _UTF8 + _WIDE.sub(_spelt_out, whole) if wide else whole


def _spelt_out(found: re.Match[str]) -> str:
    """After (*UTF8), Hyperscan takes characters beyond ASCII only by number."""
    return rf"\x{{{ord(found[1]):x}}}" if found[1] else found[0]


def matches_everything(pattern: str) -> bool:
    """Whether it matches the empty string with no anchor, as a stray `|` makes it."""
    return _can_be_empty(_TOKEN.findall(pattern))


def _can_be_empty(tokens: list[str], *ignored: str) -> bool:
    kept = (token for token in tokens if token not in _CASE_SWITCHES + ignored)
    try:
        return bool(re.fullmatch("".join("x" if token[0] in "^$[\\" else token for token in kept), ""))
    except re.error, OverflowError, RecursionError:  # Hyperscan will name the cause
        return False


def _depths(tokens: list[str]) -> Iterator[tuple[int, str]]:
    depth = 0
    for token in tokens:
        depth += (token in _OPENERS) - (token == ")")
        if depth < 0:
            raise ValueError(r"has a `)` with no `(`; write \) for the character")
        yield depth, token
    if depth:
        raise ValueError(r"has a `(` with no `)`; write \( for the character")


def _branches(tokens: list[str]) -> list[list[str]]:
    """The outermost alternatives. Checks that nothing can come before a `^`."""
    branches: list[list[str]] = [[]]
    leading, groups = True, [True]
    anchored, after_anchor = 0, False  # the open groups down to this depth hold a `^`
    for depth, token in _depths(tokens):
        if after_anchor and token in ("*", "+", "{"):
            raise ValueError("repeats a `^`, which can match only once")
        after_anchor = token == "^" or depth < anchored
        anchored = depth if after_anchor else anchored
        if token == "|" and not depth:
            branches.append([])
        else:
            branches[-1].append(token)
        if token in _OPENERS:
            groups[depth:] = [leading]
        elif token == "|":
            leading = groups[depth]
        elif token == "^" and not leading:
            raise ValueError(r"has a `^` after its start; write \^ for the character")
        elif token not in _CASE_SWITCHES:
            leading = False
    return branches


def _confined_token(token: str, wide: bool) -> str:
    if token in _REWRITTEN:
        return _REWRITTEN[token]
    if token.lower() in ("\n", "\\\n", r"\x0a") or token == r"\n":
        raise ValueError("holds a line end, but a pattern sees one line; write a space, and start a YAML block with >-")
    if token == "[" or token == "\\":
        raise ValueError(rf"has an unfinished `{token}`; write \{token} for the character")
    if token[0] == "[":
        return _confined_class(token, wide)
    if token[0] == "(" and token not in _OPENERS + _CASE_SWITCHES:
        raise ValueError(f"`{token}` is not supported; instead of look-around, combine two rules in a meta rule")
    if token[0] == "\\" and len(token) == 2 and token[1].isalnum() and token[1] not in "bBdSwt":
        raise ValueError(f"`{token}` is not supported" + ": it is a back-reference" * token[1].isdigit())
    return token


def _confined_class(token: str, wide: bool) -> str:
    """The class less the line end. Only escapes and control characters can bring one into a positive class."""
    negated = token[1] == "^"
    if re.search(r"\[[:=.]\w+[:=.]\]", token):
        raise ValueError(f"{token}: POSIX classes are not supported; write [a-z], \\d or the like")
    if not re.search(r"\\[^\Wdw]|[\x00-\n]", token) and not token.startswith(("[^]", "[^-")):
        return rf"[^\n{token[2:]}" if negated else token
    members = token[1 + negated : -1]
    try:
        with warnings.catch_warnings(action="ignore"):  # of `[[` and `--`, which Python may one day read otherwise
            listed = re.compile(f"[\\{members}]+" if members[0] == "^" else f"[{members}]+", re.ASCII)
    except re.error as error:
        raise ValueError(f"{token}: {error.msg}") from None
    alphabet = "".join(map(chr, range(sys.maxunicode + 1 if wide else 256)))
    spans = [match.span() for match in listed.finditer(alphabet)]
    if negated:
        spans.append((chars.NEWLINE, chars.NEWLINE + 1))
    else:
        below = [(low, min(high, chars.NEWLINE)) for low, high in spans]
        spans = below + [(max(low, chars.NEWLINE + 1), high) for low, high in spans]
    ranges = "".join(rf"\x{{{low:x}}}-\x{{{high - 1:x}}}" for low, high in spans if low < high)
    if not ranges:
        raise ValueError(f"{token} holds only a line end, but a pattern sees one line")
    return f"[{'^' * negated}{ranges}]"
