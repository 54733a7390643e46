"""Host names: their ASCII form, and the site that each belongs to by the Public Suffix List."""

import functools

from publicsuffixlist import PublicSuffixList

from knn_milter.config.entries import ascii_domain

_LONGEST_HOST = 255
_RESERVED = ("example", "invalid", "test")  # RFC 2606


@functools.cache
def _suffixes() -> PublicSuffixList:
    """The list that comes with the library. Having it encode its international names would triple its loading time."""
    return PublicSuffixList(accept_encoded_idn=False)


def ascii_host(host: str) -> str:
    """In lower case and without a final dot. What cannot be a name comes back much as it is."""
    host = host.rstrip(".")[-_LONGEST_HOST:]
    try:
        return ascii_domain(host).rstrip(".")
    except ValueError:
        return host.lower().rstrip(".")


def readable(label: str) -> str:
    """A label in its own letters."""
    try:
        return label[len("xn--") :].encode().decode("punycode") if label.startswith("xn--") else label
    except UnicodeError:
        return label


def has_known_suffix(host: str) -> bool:
    """Whether an ASCII name is under a top-level domain, and so is unlikely to be that of a file."""
    name, _, top = host.rpartition(".")
    return bool(name) and (
        top in _RESERVED or bool(_suffixes().privatesuffix(f"a.a.{readable(top)}", accept_unknown=False))
    )


@functools.lru_cache(4096)
def _site(host: bytes) -> bytes:
    name = ascii_host(host.decode(errors="replace"))
    labels = name.split(".")
    if labels[-1].isdigit() or name.startswith("["):
        return name.encode()
    registered = _suffixes().privatesuffix(".".join(map(readable, labels)) if "xn--" in name else name)
    return (".".join(labels[-1 - registered.count(".") :]) if registered else name).encode()


def site(host: bytes) -> bytes:
    """The registered domain, in ASCII. An IP address or a public suffix is its own site."""
    return _site(host[-_LONGEST_HOST:])
