"""Bad requests, the limits, faults, reloads and restarts."""

import contextlib
import sys
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.milter import faults
from tests.milter.mail import GTUBE, note, status
from tests.servers.process import free_port
from tests.site import Site
from tests.spamd.clients import Spamd, request

PLAIN_SPAM = note(body=GTUBE)
PACKED = zlib.compress(PLAIN_SPAM)
FLAGGED = b"SPAMD/1.1 0 EX_OK\r\nSpam: True ; "


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        (b"GET / HTTP/1.1\r\n\r\n", b"76 EX_PROTOCOL this is no spamd command"),
        (b"LEARN SPAMC/1.5\r\n\r\n", b"no spamd command"),
        (b"CHECK SPAMC/1.5\r\nUser", b"ends before its message"),
        (b"CHECK SPAMC/1.5\r\nno field\r\n\r\n", b"no field"),
        (b"CHECK SPAMC/1.5\r\nContent-length: -1\r\n\r\n", b"no number"),
        (b"CHECK SPAMC/1.5\r\n" + b"A: b\r\n" * 200_000, b"too long"),
        (b"a" * 500_000, b"too long"),
        (request("PROCESS", PLAIN_SPAM)[:-1], b"shorter than"),
        (request("CHECK", PACKED, "Compress: lz4"), b"only compression"),
        (request("CHECK", PLAIN_SPAM, "Compress: zlib"), b"damaged"),
        (request("PROCESS", PACKED[:-9], "Compress: zlib"), b"incomplete"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_request_is_told_why(spamd, sent, cause):
    reply = spamd.ask(sent)
    assert cause in reply
    assert reply.count(b"\n") == 1


def test_other_clients_habits(spamd):
    assert spamd.ask(b"CHECK SPAMC/1.2\n\n" + PLAIN_SPAM).startswith(FLAGGED)  # no length, and bare line ends
    assert spamd.ask(request("CHECK", PLAIN_SPAM, "user: \xe9", "Other: a") + b"\r\n").startswith(FLAGGED)
    assert b"Spam: False" in spamd.ask(request("CHECK", b""))
    assert spamd.ask(b"SKIP SPAMC/1.5\r\n\r\n") == b""
    with spamd.connect() as client:  # a byte at a time, and it keeps its side open
        for byte in request("CHECK", PACKED, "Compress: zlib"):
            client.send(bytes([byte]))
        assert client.makefile("rb").read().startswith(FLAGGED)


@pytest.fixture(scope="module")
def narrow():
    settings = {"max_megabytes": 2, "max_connections": 2, "idle_seconds": 0.3}
    with Spamd({"spamd": settings}, command=(sys.executable, "-m", "tests.milter.buggy")) as spamd:
        yield spamd


def test_mail_over_the_limit_is_judged_by_its_start_and_never_cut_short(narrow):
    raw = PLAIN_SPAM + b"padding line\n" * 300_000
    assert narrow.spamc("-c", input=raw).returncode == 1
    assert narrow.spamc("safely", input=raw).stdout == raw
    marked = narrow.spamc("--headers", input=raw).stdout
    assert marked.startswith(b"X-Spam-Status: Yes")
    assert marked.endswith(raw)
    packer, before = zlib.compressobj(1), faults.memory(narrow)
    bomb = packer.compress(PLAIN_SPAM) + b"".join(packer.compress(bytes(1 << 20)) for _ in range(200)) + packer.flush()
    assert narrow.ask(request("CHECK", bomb, "Compress: zlib")).startswith(FLAGGED)
    assert faults.memory(narrow) < before + 50


def test_silent_clients_are_dropped_and_those_that_waited_are_served(narrow):
    with narrow.connect() as silent, narrow.connect() as stalled:
        stalled.sendall(request("CHECK", PLAIN_SPAM)[:-1])
        assert narrow.ask(request("CHECK", PLAIN_SPAM)).startswith(FLAGGED)
        assert silent.recv(1) == stalled.recv(1) == b""
    with ThreadPoolExecutor(20) as pool:
        assert all(each.startswith(FLAGGED) for each in pool.map(narrow.ask, [request("CHECK", PLAIN_SPAM)] * 100))


def test_a_client_that_drips_is_dropped(narrow):
    def drip(client):
        for _ in range(600):
            client.send(b"a")
            time.sleep(0.05)

    with narrow.connect() as client, pytest.raises(ConnectionError):
        drip(client)


def test_a_bug_lets_the_mail_through_marked(narrow):
    assert "verdict=unscanned" in status(narrow.spamc(input=note(b"Subject: raise\nX-Spam-Status: Yes\n")).stdout)


@pytest.mark.parametrize(
    ("changes", "inet"), [([faults.reload, faults.restart_in_place], True), ([faults.restart], False)]
)
def test_no_request_fails_during_a_reload_or_a_restart(changes, inet):
    settings, is_over = {"spamd": {"socket": f"inet:127.0.0.1:{free_port()}"} if inet else {}}, threading.Event()

    def ask_on():
        replies = set()
        while not is_over.wait(0.02):
            replies.add(spamd.ask(request("CHECK", PLAIN_SPAM))[: len(FLAGGED)])
        return replies

    with (
        Spamd(settings, keep_sockets=not inet) as spamd,
        ThreadPoolExecutor(3) as pool,
        contextlib.ExitStack() as stack,
    ):
        stack.callback(is_over.set)
        askers = [pool.submit(ask_on) for _ in range(3)]
        for change in changes:
            early = spamd.connect()
            change(spamd)
            assert spamd.ask(request("CHECK", PLAIN_SPAM), early).startswith(FLAGGED)
        is_over.set()
        assert [asker.result() for asker in askers] == [{FLAGGED}] * 3


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"socket": "unix:/run/knn-milter/milter.sock"}, "also that of the milter"),
        ({"socket": "783"}, "spamd.socket"),
        ({"tell_from": "localhost"}, "spamd.tell_from"),
    ],
)
def test_settings_that_cannot_work(tmp_path, settings, cause):
    assert cause in Site(tmp_path, spamd=settings).attempt("config").err
