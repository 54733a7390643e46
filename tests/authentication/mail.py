"""Keys, mail that dkimpy signs and seals, and a table in place of DNS."""

import asyncio
import base64
import functools

import dkim
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519, rsa

from knn_milter.config.authentication import Authentication
from knn_milter.signals.authenticator import MOST_NAMES, Authenticator
from knn_milter.signals.results import Spf

NOTE = b"From: Shop <news@shop.example>\r\nTo: user@example.com\r\nSubject: Your order\r\n\r\nIt is on its way.\r\n"
STRANGER = Spf("pass", "stranger.example")
REFUSED = {"SPF_PASS", "DMARC_FAIL", "DMARC_REFUSED", "FROM_UNVERIFIED"}  # when STRANGER sends it
PASSED = {"SPF_PASS", "DKIM_PASS", "DMARC_PASS", "FROM_VERIFIED"}
SIGNERS = {
    "rsa-simple.shop.example": ("rsa", "rsa", "simple/simple"),
    "rsa-relaxed.shop.example": ("rsa", "rsa", "relaxed/relaxed"),
    # With Ed25519, OpenDKIM 2.11 folds its field otherwise than it signed it, and itself rejects a simple head.
    "ed-simple.shop.example": ("ed", "ed25519", "relaxed/simple"),
    "ed-relaxed.shop.example": ("ed", "ed25519", "relaxed/relaxed"),
}


@functools.cache
def key(selector):
    """`ed` is an Ed25519 key, and all others are RSA keys."""
    if selector == "ed":
        return ed25519.Ed25519PrivateKey.generate()
    return rsa.generate_private_key(65537, 2048)


def pem(selector):
    return key(selector).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def key_record(selector, more=""):
    public = key(selector).public_key()
    if selector == "ed":
        return f"v=DKIM1; k=ed25519; {more}p={base64.b64encode(public.public_bytes_raw()).decode()}"
    der = public.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    return f"v=DKIM1; {more}p={base64.b64encode(der).decode()}"


def sign(raw=NOTE, domain="shop.example", selector="rsa", form="relaxed/relaxed", **options):
    secret = pem(selector)
    if selector == "ed":
        secret, options["signature_algorithm"] = base64.b64encode(key("ed").private_bytes_raw()), b"ed25519-sha256"
    options.setdefault("include_headers", [b"from", b"to", b"subject"])
    forms = tuple(form.encode().split(b"/"))
    return dkim.sign(raw, selector.encode(), domain.encode(), secret, canonicalize=forms, **options) + raw


def seal(raw, sealer, results="dmarc=pass header.from=shop.example"):
    chain = "; arc=pass" if b"ARC-Seal" in raw else ""
    own = f"Authentication-Results: mx.{sealer}; {results}{chain}\r\n".encode()
    names = [b"from", b"to", b"subject"]
    fields = dkim.arc_sign(
        own + raw, b"rsa", sealer.encode(), pem("rsa"), f"mx.{sealer}".encode(), include_headers=names
    )
    assert len(fields) == 3
    return b"".join(fields) + raw


def check(raw, spf=STRANGER, records=None, exists=None, now=None):
    """Each domain has the keys `rsa` and `ed`, and shop.example has p=reject. A record of None gets no answer."""
    records = {"_dmarc.shop.example": "v=DMARC1; p=reject"} | (records or {})
    authenticator = Authenticator(Authentication(), now)
    names = authenticator.take_message(raw)
    assert len(names) <= MOST_NAMES

    async def txt(name):
        assert name in names
        selector = name.partition("._domainkey.")[0]
        found = records.get(name, key_record(selector) if selector in ("rsa", "ed") else [])
        return found and [each.encode() for each in ([found] if isinstance(found, str) else found)]

    async def is_there(name):
        return exists

    return asyncio.run(authenticator.finish(txt, spf, is_there))
