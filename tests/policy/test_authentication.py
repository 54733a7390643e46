import pytest

from knn_milter.mail.message import read_message
from knn_milter.mail.signals import Signals
from knn_milter.signals.authentication import is_verified, signals_of

TRUSTED = ["MX.example.com"]


def mail(*headers, domain="shop.example"):
    head = "".join(f"Authentication-Results: {header}\n" for header in headers)
    return read_message(f"{head}From: news@{domain}\n\nHello\n".encode())


def vouched(*headers, domain="shop.example"):
    return is_verified(mail(*headers, domain=domain), TRUSTED)


@pytest.mark.parametrize(
    "results",
    [
        "mx.example.com; dmarc=pass (p=reject dis=none) header.from=shop.example",
        'mx.example.com; dkim=pass (2048-bit key; unprotected) header.d=shop.example header.b="a;b=(";iprev=fail',
        "mx.example.com 1; dkim/1 = PASS header.i=@Shop.Example",
        "MX.EXAMPLE.COM; dkim=fail header.d=other.example; spf=pass smtp.mailfrom=bounce=1@mail.shop.example",
        'mx.example.com; spf=pass smtp.mailfrom="news@shop.example"; dmarc=none header.from=shop.example',
    ],
)
def test_an_aligned_pass_vouches(results):
    assert vouched(results)


@pytest.mark.parametrize(
    "results",
    [
        "",
        "mx.example.com; none",
        "mx.example.com (knn-milter); dkim=pass header.d=shop.example",
        "dkim=pass header.d=shop.example",
        "mx.example.com.other.example; dkim=pass header.d=shop.example",
        "other.example (mx.example.com); dkim=pass header.d=shop.example",
        "mx.example.com; dkim=pass header.d=other.example",
        "mx.example.com; dkim=pass header.d=myshop.example",
        "mx.example.com; dkim=pass header.d=example",
        "mx.example.com; dkim=pass",
        "mx.example.com; dkim=fail header.d=shop.example; spf=pass smtp.mailfrom=other.example",
        "mx.example.com; spf=pass smtp.helo=shop.example",
        "mx.example.com; spf=pass smtp.mailfrom=shop.example@other.example",
        "mx.example.com; dmarc=pass header.from=other.example",
        "mx.example.com; spf=none (of (a); dkim=pass header.d=shop.example ) smtp.mailfrom=other.example",
        'mx.example.com; spf=none smtp.mailfrom="a\\"; dkim=pass header.d=shop.example "@other.example',
        'mx.example.com; spf=pass reason="a smtp.mailfrom=shop.example " smtp.mailfrom=other.example',
    ],
)
def test_nothing_else_does(results):
    assert not vouched(results)


def test_a_dmarc_failure_overrules_a_pass():
    assert not vouched("mx.example.com; dkim=pass header.d=shop.example", "mx.example.com; dmarc=fail")


def test_a_parent_domain_may_sign():
    assert vouched("mx.example.com; dkim=pass header.d=shop.example", domain="news.shop.example")


@pytest.mark.parametrize(
    ("signer", "author", "vouches"),
    [
        ("stranger.eu.org", "eu.org", False),
        ("co.uk", "shop.co.uk", False),
        ("mail.abc.de", "abc.de", True),
        ("xn--strae-oqa.example", "straße.example", True),
        ("strasse.example", "straße.example", False),
    ],
)
def test_only_the_same_owner_vouches(signer, author, vouches):
    assert vouched(f"mx.example.com; dkim=pass header.d={signer}", domain=author) == vouches


FAILED = "DMARC_FAIL FROM_UNVERIFIED"
REFUSED = f"{FAILED} DMARC_REFUSED"


@pytest.mark.parametrize(
    ("ours", "theirs", "merged"),
    [
        ("", "dmarc=fail (p=reject dis=none) header.from=shop.example", REFUSED),
        ("", "dmarc=fail (p=QUARANTINE sp=NONE dis=NONE)\n header.from=shop.example", REFUSED),
        ("", 'dmarc=fail reason="No valid SPF" header.from=shop.example (policy=reject)', REFUSED),
        ("", "dmarc=fail action=oreject header.from=shop.example", REFUSED),
        ("", "dmarc=fail policy.dmarc=reject header.from=shop.example", REFUSED),
        ("", "dmarc=fail (p=none sp=reject dis=none) header.from=shop.example", FAILED),
        ("", "dmarc=fail (p=reject sp=none dis=none) header.from=example", FAILED),
        ("", "spf=none (p=reject) smtp.mailfrom=a.example; dmarc=fail", FAILED),
        ("", "dmarc=pass header.from=shop.example", "DMARC_PASS FROM_VERIFIED"),
        ("", "spf=softfail smtp.mailfrom=shop.example; dkim=fail", "SPF_SOFTFAIL DKIM_FAIL FROM_UNVERIFIED"),
        ("", "spf=fail smtp.mailfrom=shop.example; dkim=fail; dkim=temperror", "SPF_FAIL"),
        ("", "dkim=none", ""),
        (
            f"SPF_FAIL {REFUSED} LINK_LISTED",
            "spf=pass smtp.mailfrom=shop.example",
            "SPF_PASS FROM_VERIFIED LINK_LISTED",
        ),
        (f"SPF_FAIL {REFUSED}", "dkim=pass header.d=other.example", f"DKIM_PASS SPF_FAIL {REFUSED}"),
        ("DKIM_PASS FROM_VERIFIED", "spf=none; dkim=fail", "DKIM_PASS FROM_VERIFIED"),
        ("DMARC_PASS FROM_VERIFIED", "dmarc=fail", FAILED),
    ],
)
def test_trusted_results_are_merged_once_and_for_all(ours, theirs, merged):
    message = mail(f"mx.example.com; {theirs}")
    message.signals = own = Signals(frozenset(ours.split()))
    assert signals_of(message, []) == signals_of(message, ["other.example.com"]) == own
    message.signals = signals_of(message, TRUSTED)
    assert message.signals.found == set(merged.split())
    assert signals_of(message, TRUSTED) == message.signals


@pytest.mark.parametrize(("proved", "verified"), [("shop.example", True), ("shop.example.other.example", False)])
def test_our_own_check_verifies_the_author_that_it_saw(proved, verified):
    message = mail()
    message.signals = Signals(frozenset({"FROM_VERIFIED"}), (proved,))
    assert is_verified(message, []) == verified
