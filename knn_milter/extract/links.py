"""The links of plain text. Those of HTML come from `html`."""

import numpy as np

from knn_milter.extract.bytewise import append, as_bytes, is_space, literal, skip_to, spells
from knn_milter.knn.jit import kernel

ONE_LINK_BYTES = 200  # of its target, and of its text
_MOST = 100  # of any scheme, in one text
_HTTP, _HTTPS, _SLASHES = literal(b"http"), literal(b"https"), literal(b"://")
_ENDS = tuple(b"<>\"'")


@kernel
def plain_links(text: bytes) -> bytes:
    """A line for each http or https address."""
    out = np.empty(_MOST * (ONE_LINK_BYTES + 9), np.uint8)
    at = size = found = 0
    while found < _MOST and at < len(text):
        colon = skip_to(text, at, len(text), 58)
        at = colon + 1
        if not spells(text, colon, _SLASHES):
            continue
        at = start = colon + len(_SLASHES)
        while at < min(len(text), start + ONE_LINK_BYTES) and not (is_space(text[at]) or text[at] in _ENDS):
            at += 1
        found += at > start
        scheme = _HTTPS if spells(text, colon - len(_HTTPS), _HTTPS) else _HTTP
        if at > start and spells(text, colon - len(scheme), scheme):
            size = append(text, colon, at, out, append(scheme, 0, len(scheme), out, size))
            out[size] = 10
            size += 1
    return as_bytes(out[:size])
