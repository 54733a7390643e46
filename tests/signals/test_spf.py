"""What we add to pyspf: waiting without blocking, and limits."""

from ipaddress import ip_address

import pytest
import uvloop

from knn_milter.config.dns import Dns
from knn_milter.signals.lookups import Lookups
from knn_milter.signals.resolver import Resolver
from knn_milter.signals.spf import MOST_GUESSES, MOST_QUESTIONS, check_spf
from tests.servers.dns import Nsd, Relay, txt

CASES = {
    "ip4:192.0.2.0/31 -all": "pass",
    "ip4:192.0.2.2/31 ip6:::/0 ~all": "softfail",
    "mx:hosts.example/24 -all": "pass",
    "exists:%{ir}.%{l}.who.example -all": "pass",
    "redirect=part9.example": "pass",
    "include:broken.example -all": "temperror",
    "exists:%{s}.who.example -all": "pass",  # the name holds an @
    "exists:%{s}.absent.example -all": "fail",
    "exists:%{s}.broken.example -all": "temperror",
    "include:absent.example -all": "permerror",
    "a:1.absent.example a:2.absent.example a:3.absent.example +all": "permerror",
    "ip4:192.0.2.1 nonsense": "permerror",
    "a:%{}.example": "permerror",
    "a:%{l*}.example/" + "9" * 400: "permerror",
    "+ - /1": "permerror",
    "\u00e9": "permerror",
    "a:" + "a-" * 3000: "permerror",
    "ip4:192.0.2.9 " * 1000: "permerror",
}
RECORDS = [
    *(txt(f"case{number}.example", f"v=spf1 {terms}") for number, terms in enumerate(CASES)),
    *(f"hosts.example. MX 1 mx{number}.example." for number in range(5)),
    *(f"mx{number}.example. A 192.0.2.{number + 100}" for number in range(5)),
    "ann\\@case6.example.who.example. A 127.0.0.2",
    "1.2.0.192.ann.who.example. A 127.0.0.2",
    *(txt(f"part{number}.example", f"v=spf1 ip4:192.0.2.{10 - number} -all") for number in range(10)),
    txt("wide.example", "v=spf1 " + " ".join(f"include:part{number}.example" for number in range(10))),
    txt("six.example", "v=spf1 mx:hosts.example ip6:2001:db8::1 -all"),
    txt("greedy.example", "v=spf1 " + " ".join(f"mx:m{number}.example" for number in range(200))),
    *(f"m{one}.example. MX 1 h{one}-{other}.example." for one in range(10) for other in range(10)),
    txt("costly.example", "v=spf1 " + " ".join(f"x{number}=" + "%{l1r-}" * 70 for number in range(16))),
]


@pytest.fixture(scope="module")
def nsd():
    with Nsd(RECORDS, broken=["broken.example"]) as server:
        yield server


def check(server, sender, ip="192.0.2.1", seconds=3):
    async def main():
        resolver = Resolver(Dns(servers=(server.address,)))
        spf = await check_spf(Lookups(resolver, seconds), ip_address(ip), "mail.example", sender)
        resolver.close()
        return spf.result

    return uvloop.run(main())


@pytest.mark.parametrize(("number", "result"), list(enumerate(CASES.values())))
def test_records(nsd, number, result):
    assert check(nsd, f"ann@case{number}.example") == result


def test_odd_senders(nsd):
    assert check(nsd, '"a@b"@CASE0.example.') == "pass"
    assert {check(nsd, sender) for sender in ("root", "a@[192.0.2.1]", "a@", "a@b..example", "\0@\0.\ufffd")} == {
        "none"
    }


def test_includes_are_asked_side_by_side(nsd):
    with Relay(nsd, delay=0.5) as slow:
        assert check(slow, "a@wide.example", seconds=4) == "pass"  # one after another, they would take 5.5 s


def test_mx_hosts_without_ipv6_do_not_spoil_a_record(nsd):
    assert check(nsd, "a@six.example", "2001:db8::1") == "pass"


def test_a_hostile_record_gets_few_questions_and_little_time(nsd):
    with Relay(nsd) as relay:
        assert check(relay, "a@greedy.example") == "temperror"
    assert len(set(relay.asked)) <= MOST_QUESTIONS + MOST_GUESSES
    assert check(nsd, "a-" * 490 + "@costly.example") == "temperror"
