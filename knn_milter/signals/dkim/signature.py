"""One signature: what its field says, and whether it holds."""

import binascii
import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from knn_milter.mail.domains import ascii_host
from knn_milter.signals.dkim.canonical import Digest, Field, canonical_head
from knn_milter.signals.dkim.head import Head
from knn_milter.signals.dkim.keys import ED25519, RSA, keys_in
from knn_milter.signals.dkim.tags import LONGEST_DNS_NAME, is_dns_name, parse_tags
from knn_milter.signals.results import Outcome, Txt

_LONGEST_FIELD = 32 << 10
_CLOCK_SKEW = 600  # seconds
_OWN_VALUE = re.compile(rb"(;\s*b\s*=)[^;]*")
# Whether the head is relaxed, and whether the body is.
_FORMS = {
    b"simple": (False, False),
    b"simple/simple": (False, False),
    b"simple/relaxed": (False, True),
    b"relaxed": (True, False),
    b"relaxed/simple": (True, False),
    b"relaxed/relaxed": (True, True),
}

Digests = Mapping[bool, Digest]  # of the body, by whether it is relaxed


@dataclass(slots=True)
class Signature:
    """A DKIM-Signature, an ARC-Message-Signature or an ARC-Seal."""

    field: Field
    tags: dict[bytes, bytes]
    domain: str
    selector: str
    key_name: str
    algorithm: bytes
    value: bytes
    is_head_relaxed: bool
    is_body_relaxed: bool
    covered: list[bytes]  # the names in h=
    body_hash: bytes
    length: int | None
    expiry: int | None
    identity: str  # the domain in i=

    def unfitness(self, now: float) -> Outcome | None:
        """Why it would prove nothing of a message even if it held."""
        if b"from" not in self.covered:
            return Outcome("permerror", "From is not signed")
        if self.algorithm not in (RSA, ED25519):
            return Outcome("policy", "weak or unknown algorithm")
        if self.expiry is not None and self.expiry + _CLOCK_SKEW < now:
            return Outcome("policy", "expired")
        return None

    async def verify(self, head: Head, digests: Digests, txt: Txt) -> Outcome:
        """Against a message. What can fail without DNS comes first, so that a slow key cannot hide a failure."""
        digest = digests[self.is_body_relaxed]
        if self.length is not None and self.length < digest.length:
            return Outcome("policy", "part of the body is not signed")
        if digest.sha256 != self.body_hash or self.length not in (None, digest.length):
            return Outcome("fail", "the body was changed")
        if head.is_overfull:
            return Outcome("permerror", "the head is too large")
        if (fields := head.signed(self.covered)) is None:
            return Outcome("policy", "a signed field has an unsigned twin")
        return await self.verify_fields(fields, self.is_head_relaxed, txt)

    async def verify_fields(self, fields: Sequence[Field], is_relaxed: bool, txt: Txt) -> Outcome:
        records = await txt(self.key_name)
        if records is None:
            return Outcome("temperror", "no answer from DNS")
        keys = [key for key in keys_in(records, self.algorithm) if self.identity == self.domain or not key.is_strict]
        if not keys:
            return Outcome("permerror", "no usable key")
        own = Field(self.field.name, _OWN_VALUE.sub(rb"\1", b";" + self.field.value, 1)[1:])
        sha256 = hashlib.sha256(canonical_head([*fields, own], is_relaxed)).digest()
        for key in keys:
            if key.made(self.value, sha256):
                return Outcome("neutral", "the key is being tested") if key.is_testing else Outcome("pass")
        return Outcome("fail", "the signature does not hold")


def parse_signature(field: Field, is_arc: bool = False) -> Signature | None:
    """None if it is malformed."""
    try:
        return _parsed(field, is_arc) if len(field.value) <= _LONGEST_FIELD else None
    except KeyError, ValueError:
        return None


def _parsed(field: Field, is_arc: bool) -> Signature | None:
    tags = parse_tags(field.value)
    if len(tags[b"d"] + tags[b"s"]) > LONGEST_DNS_NAME:  # before IDNA, which is slow
        return None
    domain, selector = ascii_host(tags[b"d"].decode()), ascii_host(tags[b"s"].decode())
    key_name, identity = f"{selector}._domainkey.{domain}", domain
    if not is_arc and b"i" in tags:  # in ARC, i= is a number
        identity = ascii_host(tags[b"i"].rpartition(b"@")[2].decode())
    if not (is_dns_name(key_name) and f".{identity}".endswith(f".{domain}") and (is_arc or tags[b"v"] == b"1")):
        return None
    return Signature(
        field,
        tags,
        domain,
        selector,
        key_name,
        tags[b"a"].lower(),
        binascii.a2b_base64(tags[b"b"]),
        *_FORMS[tags.get(b"c", b"relaxed/relaxed" if is_arc else b"simple").lower()],
        covered=tags.get(b"h", b"").lower().split(b":"),
        body_hash=binascii.a2b_base64(tags.get(b"bh", b"")),
        length=int(tags[b"l"]) if b"l" in tags else None,
        expiry=int(tags[b"x"]) if b"x" in tags else None,
        identity=identity,
    )
