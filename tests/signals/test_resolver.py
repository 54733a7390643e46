"""The resolver, against nsd."""

import asyncio
import os
import time

import pytest
import uvloop

from knn_milter.config.dns import Dns, parse_server
from knn_milter.signals import resolver as module
from knn_milter.signals.resolver import Kind, Resolver
from tests.servers.dns import Nsd, Relay, host, txt
from tests.servers.process import free_port

LONG = bytes(range(256)) * 20


@pytest.fixture(scope="module")
def nsd():
    records = [
        txt("example.org", "hello"),
        txt("long.example.org", LONG),
        'brief.example.org. 0 TXT "soon gone"',
        "alias.example.org. CNAME example.org.",
        "example.org. MX 10 MX.example.org.",
        *host("mx.example.org", "2001:db8::1"),
    ]
    with Nsd(records, broken=["broken.example"]) as server:
        yield server


def run(address, use, timeout=3.0):
    async def main():
        resolver = Resolver(Dns(servers=(address,), timeout=timeout))
        try:
            return await use(resolver)
        finally:
            resolver.close()

    return uvloop.run(main())


@pytest.mark.parametrize(
    ("name", "kind", "answer"),
    [
        ("Example.ORG.", Kind.TXT, [b"hello"]),
        ("alias.example.org", Kind.TXT, [b"hello"]),
        ("long.example.org", Kind.TXT, [LONG]),  # by TCP
        ("example.org", Kind.MX, [b"mx.example.org"]),
        ("mx.example.org", Kind.AAAA, [b"2001:db8::1"]),
        ("mx.example.org", Kind.A, []),
        ("none.example.org", Kind.TXT, []),
        *((name, Kind.TXT, []) for name in ("", "a..b", "a" * 64 + ".org", "a." * 200 + "org", "\0.org", "\u00e9.org")),
        ("broken.example", Kind.TXT, None),
    ],
    ids=lambda value: str(value)[:20],
)
def test_answers(nsd, name, kind, answer):
    assert run(nsd.address, lambda resolver: resolver.ask(name, kind, time.monotonic() + 3)) == answer


def test_a_question_is_sent_once_while_its_answer_lasts(nsd):
    async def use(resolver):
        for name in ("example.org", "none.example.org", "brief.example.org") * 2:
            await asyncio.gather(*(resolver.txt(name) for _ in range(5)))

    with Relay(nsd) as relay:
        run(relay.address, use)
    assert relay.asked == ["example.org", "none.example.org", "brief.example.org", "brief.example.org"]


def test_each_waiter_has_its_own_deadline(nsd):
    async def use(resolver):
        hasty, cancelled, patient = (resolver.ask("example.org", Kind.TXT, time.monotonic() + s) for s in (0.1, 9, 9))
        cancelled.cancel()
        return await hasty, await patient

    with Relay(nsd, delay=0.6) as relay:
        assert run(relay.address, use) == (None, [b"hello"])


def test_dead_dns_is_no_answer_and_is_logged_once(nsd, caplog):
    async def use(resolver):
        answers = await asyncio.gather(*(resolver.txt(f"{number}.example.org") for number in range(50)))
        return set(answers), resolver.counts

    with Relay(nsd, delay=None) as relay:
        for address in (relay.address, f"127.0.0.1:{free_port()}"):
            caplog.clear()
            assert run(address, use, timeout=0.2) == ({None}, {"failed": 50})
            assert caplog.text.count("DNS does not answer") == 1


def test_the_cache_and_the_sockets_are_bounded(nsd, monkeypatch):
    monkeypatch.setattr(module, "CACHE_BYTES", 10_000)
    monkeypatch.setattr(module, "_CHANNEL_QUERIES", 5)

    async def use(resolver):
        await resolver.txt("example.org")
        before = len(os.listdir("/proc/self/fd"))
        for number in range(200):
            assert await resolver.txt(f"{number}.example.org") == []
        await asyncio.sleep(0.5)
        await resolver.txt("example.org")
        return len(os.listdir("/proc/self/fd")) - before

    with Relay(nsd) as relay:
        assert run(relay.address, use) <= 2
    assert relay.asked.count("example.org") == 2


def test_servers_as_people_write_them():
    texts = ("192.0.2.1", "192.0.2.1:5353", "::1", "[::1]", "[::1]:5353", " localhost")
    assert [parse_server(text) for text in texts] == [
        ("192.0.2.1", 53), ("192.0.2.1", 5353), ("::1", 53), ("::1", 53), ("::1", 5353), ("localhost", 53),
    ]  # fmt: skip
    for text in ("", "192.0.2", "192.0.2.1:0", "192.0.2.1, 192.0.2.2", "udp://192.0.2.1"):
        with pytest.raises(ValueError, match="not host or host:port"):
            parse_server(text)
