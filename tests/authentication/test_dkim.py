import base64
import hashlib
import re
import subprocess
import time

import dkim
import pytest
from cryptography.hazmat.primitives.asymmetric import padding
from cryptography.hazmat.primitives.hashes import SHA256

from tests.authentication.mail import NOTE, PASSED, REFUSED, check, key, key_record, sign

KEY = "rsa._domainkey.shop.example"


def by_hand(tags, fields=b"From: Shop <news@shop.example>\r\n"):
    """With tags that dkimpy will not write."""
    body_hash = base64.b64encode(hashlib.sha256(NOTE.partition(b"\r\n\r\n")[2]).digest())
    own = b"DKIM-Signature: v=1; a=rsa-sha256; d=shop.example; s=rsa; %b; bh=%b; b=" % (tags, body_hash)
    return own + base64.b64encode(key("rsa").sign(fields + own, padding.PKCS1v15(), SHA256())) + b"\r\n" + NOTE


def decoy(domain, selector):
    return sign(domain=domain).removesuffix(NOTE).replace(b"s=rsa", b"s=" + selector.encode())


@pytest.mark.parametrize("selector", ["rsa", "ed"])
@pytest.mark.parametrize("form", ["simple/simple", "simple/relaxed", "relaxed/simple", "relaxed/relaxed"])
def test_signed_mail_verifies_however_it_was_saved(selector, form):
    raw = sign(selector=selector, form=form)
    saved = raw.replace(b"\r\n", b"\n")
    for copy in (
        raw,
        saved,
        b"From news@shop.example Mon Jan  4 10:00:00 2027\n" + saved + b"\n",
        b"\xef\xbb\xbf" + raw,
    ):
        findings = check(copy)
        assert (findings.found, findings.verified) == (PASSED, ("shop.example", "stranger.example"))
    for old, new in ((b"its way", b"its  way!"), (b"Your order", b"Our order")):
        assert check(raw.replace(old, new)).found == REFUSED | {"DKIM_FAIL"}


def test_a_length_must_cover_the_whole_body():
    raw = sign(length=True)
    assert check(raw).found == check(raw + b"\r\n\r\n").found == PASSED
    assert check(raw + b"Pay here.\r\n").found == REFUSED


@pytest.mark.parametrize("field", [b"Subject: Pay now", b"From: boss@shop.example", b"to : other@example.com"])
def test_a_second_field_above_a_signed_one_voids_the_signature(field):
    assert check(field + b"\r\n" + sign()).found == REFUSED


def test_a_mere_repeat_or_a_trace_field_does_not():
    assert check(b"Subject: Your order\r\nReceived: by mx\r\n" + sign()).found == PASSED


def test_what_anyone_could_forge_or_replay_proves_nothing():
    assert check(by_hand(b"h=from")).found == PASSED
    assert check(by_hand(b"h=to", b"To: user@example.com\r\n")).found == REFUSED | {"DKIM_FAIL"}
    assert check(by_hand(b"h=from; i=@other.example")).found == REFUSED | {"DKIM_FAIL"}
    assert check(sign(signature_algorithm=b"rsa-sha1")).found == REFUSED
    expired = by_hand(b"h=from; x=%d" % (time.time() - 3600))
    assert check(expired).found == REFUSED
    assert check(expired, now=time.time() - 7200).found == PASSED


@pytest.mark.parametrize(("bits", "found"), [(768, REFUSED | {"DKIM_FAIL"}), (1024, PASSED)])
def test_a_key_needs_1024_bits(bits, found):
    secret = subprocess.run(["openssl", "genrsa", str(bits)], capture_output=True, check=True).stdout
    public = subprocess.run(["openssl", "rsa", "-pubout"], input=secret, capture_output=True, check=True).stdout
    record = "p=" + "".join(public.decode().splitlines()[1:-1])
    assert check(dkim.sign(NOTE, b"rsa", b"shop.example", secret) + NOTE, records={KEY: record}).found == found


@pytest.mark.parametrize("more", ["h=sha1;", "s=web;", "k=ed25519;", "k=dsa;", "p=;", "junk;"])
def test_a_key_that_is_not_for_this_fails(more):
    assert check(sign(), records={KEY: key_record("rsa", more)}).found == REFUSED | {"DKIM_FAIL"}


def test_keys_as_they_are_published():
    assert (
        check(sign(), records={KEY: ["v=spf1 -all", key_record("rsa", "h=sha1 : sha256; t=s; ") + ";"]}).found == PASSED
    )
    for revoked in ("v=DKIM1; p=", []):
        assert check(sign(), records={KEY: revoked}).found == REFUSED | {"DKIM_FAIL"}
    below = sign(identity=b"@news.shop.example")
    assert check(below).found == PASSED
    assert "DKIM_FAIL" in check(below, records={KEY: key_record("rsa", "t=s;")}).found


@pytest.mark.parametrize("record", [None, key_record("rsa", "t=y;")])
def test_a_key_that_is_slow_or_being_tested_counts_neither_way(record):
    findings = check(sign(), records={KEY: record})
    assert (findings.found, findings.verified) == ({"SPF_PASS"}, ("stranger.example",))


def test_a_forger_gains_nothing_by_a_slow_key():
    assert check(sign(domain="slow.example"), records={"rsa._domainkey.slow.example": None}).found == REFUSED
    assert check(sign() + b"More.\r\n", records={KEY: None}).found >= REFUSED
    for selector in ("a" * 64, "a..b", "a\\b", ".".join(["a" * 60] * 5)):
        raw = decoy("shop.example", selector) + NOTE
        assert check(raw, records={f"{selector}._domainkey.shop.example": None}).found >= REFUSED


def test_decoys_neither_crowd_out_a_signature_nor_hide_a_forgery():
    others = b"".join(decoy("other.example", f"s{number}") for number in range(30))
    aligned = b"".join(decoy("shop.example", f"s{number}") for number in range(30))
    assert check(aligned + others + sign().removesuffix(NOTE) + others + NOTE).found == PASSED
    assert check(aligned + others + NOTE).found >= REFUSED


def test_a_flood_of_fields_neither_breaks_a_signature_nor_hides_a_forgery():
    flood = b"".join(b"X-Note-%d: %b\r\n" % (number, b"a" * 100) for number in range(10_000))
    assert check(flood + sign()).found == PASSED
    assert check(flood + NOTE).found == REFUSED
    assert check(re.sub(rb"X-Note-\d+", b"Cc", flood) + NOTE).found == REFUSED
