import dkim
import pytest

from tests.authentication.mail import NOTE, PASSED, REFUSED, check, key_record, seal, sign

FOOTER = b"-- \r\nSent on by a list\r\n"
FORWARDED = REFUSED | {"FORWARDED"}
FAILURE = "dmarc=fail header.from=shop.example"


@pytest.mark.parametrize(
    "results",
    ["dmarc=pass header.from=shop.example", "dkim=pass header.d=shop.example", "spf=pass smtp.mailfrom=a@shop.example"],
)
def test_a_trusted_sealer_explains_a_failure_but_verifies_nobody(results):
    findings = check(seal(sign() + FOOTER, "google.com", results))
    assert (findings.found, findings.verified) == (FORWARDED | {"DKIM_FAIL"}, ("stranger.example",))


def test_a_signature_that_still_holds_needs_no_seal():
    assert check(seal(sign(), "google.com"), records={"rsa._domainkey.google.com": None}).found == PASSED


def test_longer_chains():
    first = seal(NOTE, "google.com")
    assert check(seal(first + FOOTER, "messagingengine.com", FAILURE)).found == FORWARDED
    assert check(seal(first, "relay.example", FAILURE)).found == FORWARDED
    after_a_stranger = seal(seal(NOTE, "relay.example") + FOOTER, "google.com")
    assert check(after_a_stranger, records={"rsa._domainkey.relay.example": None}).found == FORWARDED


@pytest.mark.parametrize(
    ("sealer", "results"),
    [
        ("stranger.example", "dmarc=pass header.from=shop.example"),
        ("sites.google.com", "dmarc=pass header.from=shop.example"),
        ("google.com", "dmarc=pass header.from=stranger.example"),
        ("google.com", "spf=pass smtp.mailfrom=stranger.example"),
        ("google.com", f"spf=pass smtp.mailfrom=shop.example; {FAILURE}"),
        ("microsoft.com", "spf=pass smtp.mailfrom=shop.example; dmarc=pass header.from=shop.example"),
    ],
)
def test_other_seals_explain_nothing(sealer, results):
    assert check(seal(NOTE, sealer, results)).found == REFUSED


def test_microsoft_counts_for_mail_that_it_received():
    # dkimpy drops a comment, but keeps a reason.
    results = 'spf=pass reason="(sender ip is 192.0.2.1)" smtp.mailfrom=shop.example'
    assert check(seal(NOTE, "microsoft.com", results)).found == FORWARDED


def test_a_valid_chain_does_not_excuse_what_a_stranger_rewrote():
    rewritten = seal(seal(NOTE, "google.com") + b"Pay here.\r\n", "stranger.example")
    for raw in (rewritten, seal(rewritten, "google.com", FAILURE)):
        assert dkim.arc_verify(raw, dnsfunc=lambda *_, **__: key_record("rsa").encode())[0] == b"pass"
        assert check(raw).found == REFUSED


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"its way", b"hold"),
        (b"Your order", b"Pay now"),
        (b"To:", b"Subject: Pay now\r\nTo:"),
        (b"header.from=shop.example", b"header.from=shop.example (edited)"),
        (b"cv=none", b"cv=fail"),
        (b"i=1", b"i=2"),
        (b"ARC-Message-Signature", b"X-Gone"),
        (b"s=rsa", b"s=absent"),
    ],
)
def test_a_changed_message_or_chain_is_not_excused(old, new):
    raw = seal(NOTE, "google.com")
    assert old in raw and check(raw.replace(old, new)).found == REFUSED


def test_a_trusted_sealers_slow_key_counts_neither_way():
    assert check(seal(NOTE, "google.com"), records={"rsa._domainkey.google.com": None}).found == {"SPF_PASS"}
