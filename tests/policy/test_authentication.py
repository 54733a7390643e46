import pytest

from knn_milter.signals.authentication import vouched_for


def vouched(*headers, domain="shop.example"):
    return vouched_for(domain, [header.encode() for header in headers], ["MX.example.com"])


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
