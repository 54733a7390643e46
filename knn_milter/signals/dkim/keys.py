"""Public keys, from their TXT records."""

import binascii
import functools
from collections.abc import Iterable
from typing import NamedTuple

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ed25519, padding, rsa, utils
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import load_der_public_key

from knn_milter.signals.dkim.tags import parse_tags

RSA, ED25519 = b"rsa-sha256", b"ed25519-sha256"
_RSA_BITS = range(1024, 8192 + 1)  # a shorter key can be factored (RFC 8301)
_LARGEST_EXPONENT = 1 << 33  # a larger one only serves to cost us time
_LONGEST_RECORD = 4096
_MOST_RECORDS = 3
_PADDING, _HASHED = padding.PKCS1v15(), utils.Prehashed(SHA256())


class Key(NamedTuple):
    algorithm: bytes
    public: rsa.RSAPublicKey | ed25519.Ed25519PublicKey
    is_testing: bool  # t=y
    is_strict: bool  # t=s: it does not sign for subdomains

    def made(self, signature: bytes, sha256: bytes) -> bool:
        try:
            if self.algorithm == RSA:
                self.public.verify(signature, sha256, _PADDING, _HASHED)  # type: ignore[call-arg]
            else:
                self.public.verify(signature, sha256)  # type: ignore[call-arg]
        except InvalidSignature:
            return False
        return True


def keys_in(records: Iterable[bytes], algorithm: bytes) -> list[Key]:
    """Those that are fit for use."""
    keys = [_key(record) for record in records if b"p" in record and len(record) <= _LONGEST_RECORD]
    return [key for key in keys if key and key.algorithm == algorithm][:_MOST_RECORDS]


@functools.lru_cache(1024)
def _key(record: bytes) -> Key | None:
    try:
        tags = parse_tags(record)
        material = binascii.a2b_base64(tags.pop(b"p", b""))
        lists = {name: value.lower().split(b":") for name, value in tags.items()}
        kind, flags = tags.get(b"k", b"rsa").lower(), lists.get(b"t", [])
        public = ed25519.Ed25519PublicKey.from_public_bytes(material) if kind == b"ed25519" else _rsa_key(material)
    except ValueError, UnsupportedAlgorithm:  # a revoked key is empty
        return None
    is_for_mail = not {b"*", b"email"}.isdisjoint(lists.get(b"s", [b"*"]))
    if tags.get(b"v", b"DKIM1").upper() != b"DKIM1" or not is_for_mail or b"sha256" not in lists.get(b"h", [b"sha256"]):
        return None
    return Key(kind + b"-sha256", public, b"y" in flags, b"s" in flags)


def _rsa_key(material: bytes) -> rsa.RSAPublicKey:
    key = load_der_public_key(material)
    if not isinstance(key, rsa.RSAPublicKey) or key.key_size not in _RSA_BITS:
        raise ValueError("not an RSA key of a usable size")
    if key.public_numbers().e > _LARGEST_EXPONENT:
        raise ValueError("the exponent is too large")
    return key
