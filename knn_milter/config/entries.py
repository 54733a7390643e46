"""The small languages inside settings: list entries, networks and socket addresses. Faults are ValueErrors."""

import ipaddress
import re
from typing import NamedTuple

Network = ipaddress.IPv4Network | ipaddress.IPv6Network

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, kana and Han: each letter counts as a word
_WORD = f"[{_UNSPACED}]|[^\\W{_UNSPACED}]+"
_INET = r"(?:\[(?P<six>[0-9a-fA-F:.]+)\]|(?P<host>[\w.-]+)):(?P<port>[0-9]{1,5})"
_LONGEST_LABEL = 63
_MAX_SOCKET_PATH = 107


class Sender(NamedTuple):
    """An entry of a sender list."""

    name: str | Network  # an address, a domain or a network
    unverified: bool = False
    via: tuple[Network, ...] = ()


def parse_network(text: str) -> Network:
    try:
        return ipaddress.ip_network(text.strip().replace("[", "").replace("]", ""), strict=False)
    except ValueError:
        raise ValueError(f"{text!r} is not a network such as 192.0.2.0/24 or 2001:db8::/32") from None


def ascii_domain(domain: str) -> str:
    """In lower case, by IDNA 2008 with Unicode's mapping, as browsers have it: `ß` is not `ss`."""
    if domain.isascii():
        return domain.lower()
    import idna  # its tables are large, and most sites never need them

    labels = idna.uts46_remap(domain, std3_rules=False).split(".")
    if max(map(len, labels)) > _LONGEST_LABEL:
        raise ValueError(f"a label has more than {_LONGEST_LABEL} characters")
    return ".".join(label if label.isascii() else f"xn--{label.encode('punycode').decode()}" for label in labels)


def parse_name(text: str) -> str:
    """An address or a domain, in lower case and with the domain in ASCII. `@domain` and `*@domain` are the domain."""
    local, _, domain = text.strip().strip("<>").rpartition("@")
    local = local.lower()
    if len(local) > 2 and local[0] == local[-1] == '"':
        local = local[1:-1]
    try:
        domain = ascii_domain(domain.removeprefix("*.")).strip(".")
    except ValueError as error:
        raise ValueError(f"{text!r} has no valid domain: {error}") from None
    if not re.fullmatch(r"[\w-]{1,63}(\.[\w-]{1,63})*", domain) or not re.fullmatch(r"\*|[^\s*,;<>@]*", local):
        raise ValueError(f"{text!r} is not one address or domain, such as sales@example.com or example.com")
    return domain if local in ("", "*") else f"{local}@{domain}"


def parse_sender(text: str, allowing: bool) -> Sender:
    name, *rest = text.split() or [""]
    rest = [word.lower() for word in rest]
    is_network = "@" not in name and re.search(r"[:/]|^[\d.*\[\]]+$", name)
    sender = Sender(parse_network(name) if is_network else parse_name(name))
    if not rest:
        return sender
    if not allowing or is_network:
        raise ValueError(f"{text!r} must be one address, domain or network, with nothing after it")
    if rest == ["unverified"]:
        return sender._replace(unverified=True)
    if rest[0] == "via" and rest[1:]:
        return sender._replace(via=tuple(parse_network(network.rstrip(",")) for network in rest[1:]))
    raise ValueError(f"in {text!r}, only `unverified` or `via NETWORK...` may follow the sender")


def words(text: str) -> list[str]:
    return re.findall(_WORD, text.casefold())


def parse_phrase(text: str) -> list[str]:
    if found := words(text):
        return found
    raise ValueError(f"{text!r} holds no word; punctuation can be matched by a rule")


def parse_inet(text: str) -> tuple[str, int]:
    found = re.fullmatch(_INET, text)
    if not found or not 0 < int(found["port"]) < 1 << 16:
        raise ValueError(f"{text!r} is not host:port, such as 127.0.0.1:7830 or [::1]:7830")
    return found["six"] or found["host"], int(found["port"])


def parse_socket(text: str) -> str | tuple[str, int]:
    """A path, or a host and port. Sendmail's spellings, `local:/path` and `inet:port@host`, are read too."""
    kind, _, rest = text.strip().partition(":")
    if kind.lower() in ("unix", "local") and rest.startswith("/"):
        if len(rest.encode()) > _MAX_SOCKET_PATH:
            raise ValueError(f"the path of a socket may have at most {_MAX_SOCKET_PATH} bytes")
        return rest
    if kind.lower() in ("inet", "inet6"):
        return parse_inet(":".join(reversed(rest.split("@"))))
    raise ValueError(f"{text!r} is neither unix:/absolute/path nor inet:host:port")


def parse_mode(text: str) -> int:
    if not re.fullmatch("(0o?)?[0-7]{3}", text):
        raise ValueError(f"must be octal permissions such as 0660, not {text!r}")
    return int(text, 8)


def parse_host(text: str) -> str:
    """A host's name, also from a web address as people paste it."""
    found = re.fullmatch(r"(?i)(?:https?://)?([^\s/:@*]+)(?::[0-9]+)?(?:/.*)?", text.strip())
    if not found:
        raise ValueError(f"{text!r} is not one host's name, such as mail.example.com")
    return parse_name(found[1])
