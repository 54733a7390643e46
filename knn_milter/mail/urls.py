"""Where links lead. Each is rewritten as a browser would read it, so that no spelling hides its host."""

import contextlib
import functools
import re
import socket
from urllib.parse import unquote, urljoin

from knn_milter.mail.domains import ascii_host, has_known_suffix
from knn_milter.mail.links import ONE_LINK_BYTES

LINK_BYTES = 8192

_USUAL = rb"https?://[a-zA-Z][\w.-]*+(?<!\.)[/?# \n]|mailto:|cid:|tel:"
_UNUSUAL_LINE = re.compile(rb"\n(?!%b)([^ \n]++)([^\n]*+)" % _USUAL)
_SCHEME = re.compile(r"([a-z][a-z0-9+-]*+):(?!\d++(?:/|$))", re.I)  # digits would be a port
_PARTS = re.compile(r"/*+([^/?#]*@)?(\[[^]/]*+]|[^/?#:]*+)(.*)", re.S)
_NUMERIC = re.compile(r"(?:(?:\d++|0x[0-9a-f]*+)(?:\.|$)){1,4}")
_ORIGIN = re.compile(rb"[^/ ]*+/*+[^/?# ]*+")


@functools.lru_cache(64)  # a message repeats its links
def _rewritten(target: str) -> str:
    """Empty if it leads nowhere, as a relative link in mail does."""
    scheme = _SCHEME.match(target)
    if scheme and scheme[1].lower() not in ("http", "https"):
        return target
    rest = target[scheme.end() if scheme else 0 :].replace("\\", "/")
    parts = _PARTS.match(rest)
    assert parts
    user, host, path = parts[1] or "", ascii_host(unquote(parts[2])), parts[3]
    if not scheme and not rest.startswith("//"):
        is_address = host.count(".") == 3 and _NUMERIC.fullmatch(host)
        if user or rest.startswith("/") or not (is_address or has_known_suffix(host)):
            return ""
    if _NUMERIC.fullmatch(host):
        with contextlib.suppress(OSError):
            host = socket.inet_ntoa(socket.inet_aton(host))  # only arithmetic: decimal, octal and hexadecimal forms
    host = re.sub(r"[\0- /?#@]", "+", host)
    return f"{scheme[1].lower() if scheme else 'http'}://{user}{host}{path}"


def _rewritten_line(line: re.Match[bytes]) -> bytes:
    target = _rewritten(line[1].decode(errors="ignore")).encode()[:ONE_LINK_BYTES]
    return b"\n%b%b" % (target, line[2]) if target else b""


def resolved(links: bytes, base: str) -> bytes:
    """The links of a page that names a base address."""
    base = "".join(base[:ONE_LINK_BYTES].split())

    def resolved_line(line: re.Match[bytes]) -> bytes:
        try:
            return b"\n%b%b" % (urljoin(base, line[1].decode(errors="ignore")).encode(), line[2])
        except ValueError:
            return line[0]

    return _UNUSUAL_LINE.sub(resolved_line, b"\n" + _bounded(links))[1:]


def _bounded(links: bytes) -> bytes:
    """The first link to each host gets room first, so that many links to one site cannot crowd out another's."""
    if len(links) <= LINK_BYTES:
        return links
    lines = list(dict.fromkeys(links.split(b"\n")[:-1]))
    firsts: dict[bytes, bytes] = {}
    for line in lines:
        origin = _ORIGIN.match(line)
        firsts.setdefault(origin[0] if origin else line, line)
    kept, room = set(), LINK_BYTES
    for line in (*firsts.values(), *lines):
        if len(line) < room and line not in kept:
            kept.add(line)
            room -= len(line) + 1
    return b"".join([line + b"\n" for line in lines if line in kept])


def final_links(links: bytes) -> bytes:
    """All of a message's links, a line each, as `Content` has them but not yet folded."""
    return _bounded(_UNUSUAL_LINE.sub(_rewritten_line, b"\n" + _bounded(links))[1:])
