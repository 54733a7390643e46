"""The addresses in a header such as From, by RFC 5322 and 6854, in one pass.

The standard library's parser recurses on comments and groups, and gives up on what mail clients still show. Here a
quote, a comment or a bracket that never closes is passed over, so that it cannot hide an address.
"""

import re
from collections.abc import Iterator

_ATOM = rb'[^\s"()<>\[\],:;@\\]++'
_USUAL = re.compile(rb'(?:(?:"[^"\\]*+"|[^"()<>\[\],:;@\\]*+) *+<(%b@%b)>|(%b@%b))' % ((_ATOM,) * 4))
_PLAIN_LOCAL = re.compile(_ATOM)
_TOKEN = re.compile(rb"%b|\[[^\s\[\]<>@,]{1,60}+]|\S" % _ATOM)
_REST_OF_QUOTE = re.compile(rb'(?>[^"\\]++|\\.)*+"', re.S)
_IN_COMMENT = re.compile(rb"\\.|[()]", re.S)
_ESCAPE = re.compile(rb"\\(.)", re.S)
_MARKS = (b"<", b">", b",", b";", b":")
_STRAY = (b'"', b"(", b")", b"[", b"]", b"\\")


def _comment_end(value: bytes, at: int) -> int:
    """Where the comment that is open at `at` ends, or -1."""
    depth = 1
    for found in _IN_COMMENT.finditer(value, at):
        depth += (found[0] == b"(") - (found[0] == b")")
        if not depth:
            return found.end()
    return -1


def _tokens(value: bytes) -> Iterator[bytes]:
    """Marks, words, and quoted strings with their quotes."""
    at, quotes_close, comments_close = 0, True, True  # one search in vain for each is enough
    while found := _TOKEN.search(value, at):
        token, at = found[0], found.end()
        if token == b'"' and quotes_close:
            rest = _REST_OF_QUOTE.match(value, at)
            quotes_close = rest is not None
            if rest:
                token, at = token + rest[0], rest.end()
        elif token == b"(" and comments_close:
            end = _comment_end(value, at)
            comments_close, at = end >= 0, max(end, at)
        if token not in _STRAY:
            yield token


def _dotted_name(words: list[bytes], at: int, step: int) -> bytes:
    """The name that starts or ends at `words[at]`. Comments and spaces may have stood around its dots."""
    pieces: list[bytes] = []
    while 0 <= at < len(words) and words[at] != b"@":
        left, right = (words[at - 1], words[at]) if step > 0 else (words[at], words[at + 1])
        if pieces and not (left.endswith(b".") or right.startswith(b".")):
            break
        pieces.append(_ESCAPE.sub(rb"\1", words[at][1:-1]) if words[at].startswith(b'"') else words[at])
        at += step
    return b"".join(pieces[::step])


def _addresses_in(words: list[bytes]) -> list[bytes]:
    found = []
    for at, word in enumerate(words):
        if word == b"@" and (domain := _dotted_name(words, at + 1, 1)):
            local = _dotted_name(words, at - 1, -1)
            found.append((b"%b@%b" if _PLAIN_LOCAL.fullmatch(local) else b'"%b"@%b') % (local, domain))
    return found


def addresses(value: bytes) -> list[bytes]:
    """All that an unfolded header names, in lower case and without needless quotes. Display names do not count."""
    if usual := _USUAL.fullmatch(value):
        return [(usual[1] or usual[2]).lower()]
    found: list[bytes] = []
    words: list[bytes] = []
    name: list[bytes] = []
    in_brackets = False
    for token in _tokens(value.lower()):
        if token not in _MARKS:
            words.append(token)
        elif token == b"<":
            name, words, in_brackets = words, [], True
        elif token == b":":  # it ends a group's name, or a route
            found += [] if in_brackets else _addresses_in(words)
            words = []
        elif token == b">" or not in_brackets or words[:1] != [b"@"]:  # a route has commas
            found += _addresses_in(words) or _addresses_in(name)
            name, words, in_brackets = [], [], False
    return found + (_addresses_in(words) or _addresses_in(name))


def address(value: bytes) -> bytes:
    """The one address in a From-like value; empty if there is none, or more than one."""
    found = addresses(value)
    return found[0] if len(found) == 1 else b""


def user_name(address: str) -> str:
    """One name for all the ways to write a user's address: in any case, in brackets, or with a +extension."""
    local, at, domain = address.strip().strip("<>").lower().partition("@")
    return f"{local.partition('+')[0] or local}{at}{domain}"
