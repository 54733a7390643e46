"""Block lists, against rbldnsd."""

from ipaddress import IPv4Address

import pytest

from knn_milter.config.block_lists import parse_block_list
from knn_milter.config.dns import Dns
from knn_milter.config.schema import Invalid
from knn_milter.signals.block_lists import MOST_SITES
from tests.signals import world
from tests.signals.world import KEY, LISTED, SHOP, WITH_LISTS, mail


@pytest.mark.parametrize(
    ("ip", "entry", "is_listed"),
    [
        (LISTED, "clients.example", True),
        (world.LISTED_6, "Clients.Example.", True),
        (SHOP, "clients.example", False),
        (world.SHOP_6, "clients.example", False),
        (world.NAMELESS, "clients.example 127.0.0.2, 127.0.0.8-127.0.0.9", True),
        (world.NAMELESS, "clients.example 127.0.0.2", False),
    ],
)
def test_clients(inquire, caplog, ip, entry, is_listed):
    assert ("CLIENT_LISTED" in inquire(mail(), ip, client_lists=(entry,))) == is_listed
    assert not caplog.text


@pytest.mark.parametrize(
    ("link", "is_listed"),
    [
        ("https://www.PILLS.example/buy", True),
        ("http://shop.example@a.b.pills.example.:8080/", True),
        (f"http://{LISTED}/", True),
        (f"http://{int(IPv4Address(LISTED))}/", True),
        ("https://shop.example/pills.example", False),
    ],
)
def test_links(inquire, link, is_listed):
    assert ("LINK_LISTED" in inquire(mail(text=f"See {link} now"), SHOP, **WITH_LISTS)) == is_listed


def test_a_list_learns_only_public_sites(inquire, dns):
    inquire(
        mail(text="http://10.1.2.3/ http://wiki/ http://hr.corp/ http://secret.shop.example/a"), "::1", **WITH_LISTS
    )
    asked = {name for name in dns.asked if name.endswith(("links.example", "clients.example"))}
    assert asked == {"shop.example.links.example", "test.links.example"}


@pytest.mark.parametrize(
    ("zone", "logged"),
    [
        (f"{KEY}.refusing.example", "*.refusing.example refuses"),
        ("everything.example", "everything.example lists everything"),
        ("misspelt.example", "misspelt.example lacks the test entry"),
    ],
)
def test_a_list_in_trouble_is_no_hit_and_is_logged_once(inquire, caplog, zone, logged):
    assert "CLIENT_LISTED" not in inquire([mail()] * 3, LISTED, client_lists=(zone,))
    assert len(caplog.records) == 1 and logged in caplog.text and KEY not in caplog.text
    assert "CLIENT_LISTED" in inquire(mail(), LISTED, client_lists=(zone, "broken.example", "clients.example"))


def test_padding_is_bounded_and_hides_no_link_from_a_campaign(inquire, dns):
    padding = [f"http://p{number}.example/" for number in range(120)]
    padded = mail(text="\n".join([*padding[:60], "http://pills.example/", *padding[60:]]))
    inquire(padded, SHOP, **WITH_LISTS)
    assert sum(name.endswith(".example.links.example") for name in dns.asked) == MOST_SITES
    assert "LINK_LISTED" in inquire([padded] * 5, SHOP, **WITH_LISTS)


@pytest.mark.parametrize(
    ("zone", "holds", "hits", "others"),
    [
        (f"{KEY}.zen.dq.spamhaus.net", "clients", "127.0.0.2 127.0.0.11", "127.255.255.250 127.0.0.30"),
        ("dbl.spamhaus.org", "links", "127.0.1.2 127.0.1.6", "127.0.1.102 127.0.1.255 127.255.255.254"),
        ("multi.uribl.com", "links", "127.0.0.2 127.0.0.14", "127.0.0.1 127.0.0.4 127.0.0.255"),
        ("multi.surbl.org", "links", "127.0.0.8 127.0.0.192", "127.0.0.1 127.0.0.4"),
        ("bl.example", "clients", "127.0.0.2 127.1.0.1", "127.0.0.1 127.255.255.252 192.0.2.1 0.0.0.0"),
    ],
)
def test_codes(zone, holds, hits, others):
    entry = parse_block_list(zone, holds)
    assert [code for code in f"{hits} {others}".split() if entry.is_hit(IPv4Address(code))] == hits.split()
    assert KEY not in entry.shown


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        (f"{KEY}.zen.dq.spamhaus.net=127.0.0.[2..11]*2", "must be a zone"),
        ("a.example, b.example", "its one zone"),
        ("a.example 127.0.0.1", "never a hit"),
        (f"{KEY}.dbl.dq.spamhaus.net", "move it to link_lists"),
        ("list.dnswl.org", "good senders"),
    ],
)
def test_bad_entries(entry, problem):
    with pytest.raises(Invalid, match=f"entry 2 .*{problem}") as caught:
        Dns(client_lists=("bl.example", entry))
    assert KEY not in str(caught.value)
