import pytest

from knn_milter.signals.results import Spf
from tests.authentication.mail import NOTE, PASSED, REFUSED, check, sign

FAILED = REFUSED - {"DMARC_REFUSED"}
UNPROVED = {"SPF_PASS", "FROM_UNVERIFIED"}
RECORD = "_dmarc.shop.example"


def by(author):
    return NOTE.replace(b"Shop <news@shop.example>", author.encode())


@pytest.mark.parametrize(
    ("domain", "record", "found"),
    [
        ("shop.example", "v=DMARC1; p=quarantine", REFUSED),
        ("SHOP.example.", "v = DMARC1 ; P=Reject ; junk; pct=many", REFUSED),
        ("shop.example", "v=DMARC1; p=none; sp=reject", FAILED),
        ("shop.example", "v=DMARC1; p=quarantine; pct=0", FAILED),
        ("shop.example", "v=DMARC1; p=quarantine; t=y", FAILED),
        ("shop.example", "v=DMARC1; p=reject; pct=0", REFUSED),
        ("shop.example", "v=DMARC1; p=block; rua=mailto:a@shop.example", FAILED),
        ("shop.example", "v=DMARC1; p=block", UNPROVED),
        ("shop.example", ["v=spf1 -all", "v=DMARC1; p=reject"], REFUSED),
        ("shop.example", ["v=DMARC1; p=none", "v=DMARC1; p=reject"], UNPROVED),
        ("shop.example", [], UNPROVED),
        ("shop.example", None, {"SPF_PASS"}),
        ("a.b.shop.example", "v=DMARC1; p=reject", REFUSED),
        ("a.b.shop.example", "v=DMARC1; p=reject; sp=none", FAILED),
        ("a" * 70 + ".shop.example", "v=DMARC1; p=reject", REFUSED),
    ],
)
def test_the_policy_for_a_forgery(domain, record, found):
    assert check(by(f"news@{domain}"), records={RECORD: record}).found == found


def test_a_share_of_failures_meets_the_policy():
    records = {RECORD: "v=DMARC1; p=quarantine; pct=50"}
    assert {check(NOTE, records=records).found for _ in range(50)} == {frozenset(FAILED), frozenset(REFUSED)}


def test_a_subdomain_may_have_a_record_of_its_own():
    assert check(by("a@news.shop.example"), records={"_dmarc.news.shop.example": "v=DMARC1; p=none"}).found == FAILED


@pytest.mark.parametrize(("exists", "found"), [(False, REFUSED), (True, FAILED), (None, FAILED)])
def test_the_policy_for_a_subdomain_that_does_not_exist(exists, found):
    assert check(by("a@no.shop.example"), records={RECORD: "v=DMARC1; p=none; np=reject"}, exists=exists).found == found


@pytest.mark.parametrize(
    ("tag", "by_dkim", "by_spf"), [("", True, True), ("adkim=s", False, True), ("aspf=s", True, False)]
)
def test_alignment(tag, by_dkim, by_spf):
    records = {RECORD: f"v=DMARC1; p=reject; {tag}"}
    assert ("FROM_VERIFIED" in check(sign(domain="mail.shop.example"), records=records).found) == by_dkim
    assert ("DMARC_PASS" in check(NOTE, Spf("pass", "mail.shop.example"), records).found) == by_spf


def test_a_public_suffix_does_not_join_its_owners():
    assert check(sign(by("a@shop.co.uk"), "other.co.uk")).found == UNPROVED | {"DKIM_PASS"}


def test_a_domain_without_a_record_is_verified_too():
    for record in ([], None):
        assert check(sign(), records={RECORD: record}).found == PASSED - {"DMARC_PASS"}


def test_only_an_aligned_temporary_error_matters():
    assert check(NOTE, Spf("temperror", "shop.example")).found == set()
    assert check(NOTE, Spf("temperror", "slow.example")).found == REFUSED - {"SPF_PASS"}


def test_nothing_counts_against_mail_from_an_unknown_client():
    assert check(NOTE, None).found == check(sign() + b"More.\r\n", None).found == set()
    assert check(sign(), None).found == PASSED - {"SPF_PASS"}


def test_forwarded_mail_passes_by_its_signature():
    assert check(sign(), Spf("fail", "shop.example")).found == PASSED - {"SPF_PASS"} | {"SPF_FAIL"}


@pytest.mark.parametrize(
    "authors",
    [
        "a@stranger.example, news@shop.example",
        "a@stranger.example\r\nFrom: news@shop.example",
        "news@shop.example\r\nfrom : a@stranger.example",
        "a@slow.example, news@shop.example",
        "a@a.example, a@b.example, a@c.example, a@d.example, news@shop.example",
        pytest.param("(%s) news@shop.example" % ("a " * 10_000), id="a long comment"),
        "Shop: news@shop.example;",
        "(a@stranger.example)\r\n news@shop.example",
    ],
)
def test_no_other_author_hides_a_forged_one(authors):
    assert check(by(authors), records={"_dmarc.slow.example": None}).found == REFUSED


def test_several_authors_may_pass_but_are_not_verified():
    assert check(sign(by("a@shop.example, b@shop.example"))).found == PASSED - {"FROM_VERIFIED"}


@pytest.mark.parametrize("raw", [b"", b"Subject: a\r\n\r\nb", by("Shop"), by("a@."), by("a@[192.0.2.1]")])
def test_mail_without_an_author_is_unverified(raw):
    assert check(raw).found == UNPROVED
