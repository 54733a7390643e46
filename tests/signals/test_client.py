"""Reverse DNS, HELO, and finding the real client behind relays."""

from ipaddress import ip_address

import pytest

from knn_milter.signals.client import is_generic, is_valid_helo
from knn_milter.signals.received import hops
from tests.signals import world
from tests.signals.world import BACKUP, GATEWAY, SHOP, STRANGER, mail, received

PASSED = {"SPF_PASS", "DMARC_PASS", "FROM_VERIFIED"}
REFUSED = {"SPF_FAIL", "DMARC_FAIL", "DMARC_REFUSED", "FROM_UNVERIFIED"}
FETCHED = "Received: from pop.isp.example [192.0.2.99]\n\tby mx.example.com with POP3 (fetchmail-6.4.37)\n"


@pytest.mark.parametrize(
    ("ip", "found"),
    [
        (SHOP, PASSED),
        (world.SHOP_6, PASSED),
        (f"::ffff:{SHOP}", PASSED),
        (STRANGER, REFUSED),
        (world.NAMELESS, REFUSED | {"NO_REVERSE_DNS"}),
        (world.BOASTER, REFUSED | {"REVERSE_DNS_UNCONFIRMED"}),
        (world.HOME_LINE, REFUSED | {"REVERSE_DNS_GENERIC"}),
        (world.UNANSWERED, REFUSED),
        ("", set()),
    ],
)
def test_clients(inquire, ip, found):
    assert inquire(mail(), ip) == found


def test_a_bounce_is_checked_by_its_helo(inquire):
    assert inquire(mail(), SHOP, sender="") == PASSED
    assert inquire(mail(), SHOP, helo="desktop", sender="") == REFUSED - {"SPF_FAIL"} | {"HELO_INVALID"}


def test_a_forger_gains_nothing_by_a_domain_whose_dns_fails(inquire):
    assert inquire(mail(), STRANGER, sender="a@broken.example") == REFUSED - {"SPF_FAIL"}


@pytest.mark.parametrize(
    ("ip", "head", "found"),
    [
        (BACKUP, received(SHOP), PASSED),
        (BACKUP, received(STRANGER) + received(SHOP), REFUSED),
        (BACKUP, received("127.0.0.1") + received(STRANGER), REFUSED),  # it has a content filter
        (BACKUP, received(STRANGER, how="ESMTPSA"), set()),
        (BACKUP, "Received: by mx.backup.example\n" + received(SHOP), set()),
        ("198.51.100.4", received(SHOP), set()),
        (world.BACKUP_OUT, received(SHOP), set()),
        (GATEWAY, received(SHOP), PASSED),
        (GATEWAY, received(BACKUP) + received(SHOP), PASSED),
        (GATEWAY, received(STRANGER), REFUSED),
        (GATEWAY, "", set()),
        (STRANGER, received(SHOP, by="mx.example.com"), REFUSED),
        ("127.0.0.1", "", set()),
        ("127.0.0.1", FETCHED + received(STRANGER, by="mx.example.com"), set()),
        ("10.0.0.1", received(STRANGER, by="front.example.com"), REFUSED),
        # Behind a proxy that writes no header: an honest sender's own header, and then a forger's.
        ("10.0.0.1", received(world.HOME_LINE, by="mail.shop.example"), set()),
        ("10.0.0.1", received(SHOP, by="front.example.com"), set()),
        ("fd00::1", received(GATEWAY, by="front.example.com") + received(SHOP, by="front.example.com"), set()),
    ],
)
def test_relays(inquire, ip, head, found):
    assert inquire(mail(head=head), ip, relays=(GATEWAY,)) == found


def test_a_backup_mx_does_not_lend_a_forger_the_sites_own_spf(inquire):
    forged = mail("boss@example.com", head=received(STRANGER))
    assert inquire(forged, BACKUP, sender="boss@example.com") == REFUSED


def test_one_customers_mx_is_not_believed_for_another(inquire):
    assert inquire(mail(head=received(SHOP)), BACKUP, to=("a@example.com", "b@other.example")) == REFUSED


def test_a_client_that_may_be_a_backup_mx_is_not_blamed(inquire):
    to = ("user@broken.example",)
    assert inquire(mail(head=received(SHOP)), BACKUP, to=to) == set()
    assert inquire(mail(), STRANGER, to=to) == REFUSED


@pytest.mark.parametrize(
    ("text", "address", "helo"),
    [
        ("from a.example (b.example [192.0.2.1]) (using TLSv1.3) by mx", "192.0.2.1", "a.example"),
        ("from a.example (b.example [IPv6:2001:db8::1]) by mx", "2001:db8::1", "a.example"),
        ("from [192.0.2.9] (unknown [192.0.2.1]) by mx", "192.0.2.1", "[192.0.2.9]"),
        ("from a.example (root@b.example [192.0.2.1] (may be forged)) by mx", "192.0.2.1", "a.example"),
        ("from by ([192.0.2.1]) by mx", "192.0.2.1", "by"),
        ("from b.example ([192.0.2.1]:4000 helo=a.example) by mx", "192.0.2.1", "a.example"),
        ("from [192.0.2.1] (port=4000 helo=[192.0.2.9]) by mx", "192.0.2.1", "[192.0.2.9]"),
        ("from [192.0.2.1] (helo=[192.0.2.9]) by mx", "192.0.2.1", "[192.0.2.9]"),
        ("from unknown (HELO 192.0.2.9) (192.0.2.1) by mx", "192.0.2.1", "192.0.2.9"),
        ("from a.example (192.0.2.1) by mx (10.0.0.1) with Microsoft SMTP Server", "192.0.2.1", "a.example"),
    ],
)
def test_received_headers(text, address, helo):
    assert list(hops(f"\nReceived: {text}".encode())) == [(ip_address(address), helo, "mx")]


def test_generic_names():
    client = ip_address("203.0.113.8")
    generic = ("host-203-0-113-8.isp.example", "8.113.0.203.isp.example", "cb007108.isp.example", "dsl77.isp.example")
    chosen = ("isp.example", "a113-8.isp.example", "mta-0-113-8.bulk.example", "o1.ptr77.bulk.example", "dsl.example")
    assert [name for name in generic + chosen if is_generic(name, client)] == list(generic)
    assert is_generic("2001-db8-0-0-0-0-0-a1.isp.example", ip_address("2001:db8::a1"))


def test_helo():
    valid = ("mail.example.org", "MAIL.example.org.", "[192.0.2.1]", "b\u00fccher.example")
    invalid = ("desktop", "localhost.localdomain", "192.0.2.1", "[192.0.2.2]", "a..org", "a b.org", "[", ".")
    assert [helo for helo in valid + invalid if is_valid_helo(helo, ip_address("192.0.2.1"))] == list(valid)
    assert is_valid_helo("[IPv6:2001:DB8::1]", ip_address("2001:db8::1"))
