"""The front end by itself, with a scan of the test's own, and behind mail servers that speak older versions."""

import asyncio
import contextlib
import random
import socket
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import uvloop

from knn_milter.config import Config
from knn_milter.config.serving import Milter
from knn_milter.failure import Failure
from knn_milter.front.judging import Arrived, Judge
from knn_milter.mail.envelope import Envelope
from knn_milter.mail.message import read_message
from knn_milter.milter.arriving import Arriving
from knn_milter.milter.front_end import MilterFrontEnd
from knn_milter.milter.protocol import ProtocolError
from knn_milter.milter.session import Session
from knn_milter.policy import Ruling
from knn_milter.verdict import Verdict
from tests.milter.mail import GTUBE, note, status, values
from tests.servers.client import Client
from tests.servers.postfix import Postfix
from tests.servers.process import free_port, wait_for

SETTINGS = {"actions": {"subject_tag": "[SPAM]"}}
HAM = Ruling(Verdict("ham", 0.0, 0.1, 0.9, "vote", ()))


def packet(letter, payload=b""):
    return struct.pack("!I", len(payload) + 1) + letter + payload


CONVERSATION = [
    packet(b"O", struct.pack("!III", 6, 0x1FF, 0x1FFFFF)),
    packet(b"C", b"client.example\x006\x9c\x40IPv6:2001:DB8::1\0"),
    packet(b"H", b"caf\xe9.example\0"),
    packet(b"D", b"M{i}\x00Q1\0"),
    packet(b"M", b"<@relay.example:sender@example.org>\0SIZE=5\0"),
    packet(b"R", b"<user@example.com>\0"),
    packet(b"L", b"Subject\0Hello\0"),
    packet(b"B", b"Some "),
    packet(b"E", b"text\r\n"),
]


def session(saved=b""):
    return Session(lambda state: Arriving(Config(), False), 10, saved)


def test_a_session_may_be_cut_at_any_byte_and_moved():
    current, moves = session(), 0
    for byte in b"".join(CONVERSATION):
        if saved := current.save():
            current, moves = session(saved), moves + 1
        current.advance(bytes([byte]))
    assert moves > len(b"".join(CONVERSATION[:6]))
    envelope = Envelope("2001:db8::1", "caf\ufffd.example", "sender@example.org", ("user@example.com",))
    assert (current.received.envelope, current.received.queue_id) == (envelope, "Q1")
    assert current.received.mail.finish() == read_message(b"Subject: Hello\n\nSome text\n")


def test_a_session_that_a_later_release_saved_is_read():
    moved = session(b'{"helo": "mail.example", "not yet invented": 1, "unread": ""}')
    moved.advance(packet(b"E"))
    assert moved.received.envelope.helo == "mail.example"


def test_the_next_client_on_a_connection_starts_afresh():
    current = session()
    current.advance(b"".join([*CONVERSATION[:6], packet(b"K"), packet(b"E")]))
    assert current.received.envelope == Envelope()


def test_packets_in_any_order_and_of_any_length_are_read_or_refused():
    generator, messages = random.Random(0), 0
    for _ in range(3000):
        current = session()
        with contextlib.suppress(ProtocolError):
            for whole in generator.choices(CONVERSATION, k=8):
                current.advance(packet(whole[4:5], whole[5:][: generator.randrange(30)]))
                if current.received:
                    assert current.received.mail.finish().id
                    current.received, messages = None, messages + 1
    assert messages > 1000


@pytest.mark.parametrize("junk", [b"GET / HTTP/1.0\r\n\r\n", bytes(4), packet(b"?"), packet(b"O", b"short")])
def test_what_is_no_mail_server_is_turned_away(milter, junk):
    before = milter.log().count("breaks the milter protocol")
    with socket.socket(socket.AF_UNIX) as peer:
        peer.connect(milter.socket.removeprefix("unix:"))
        peer.sendall(junk)
        assert peer.recv(1) == b""
    assert milter.log().count("breaks the milter protocol") == before + 1


def test_a_peer_that_is_slow_to_read_loses_no_reply(milter):
    subject = b"Subject: " + b"long " * 11_000 + b"\n"
    with Client(milter.socket) as client, ThreadPoolExecutor(1) as sender:
        client.event(b"H", b"again\0")
        for _ in range(10):
            client.put(b"L", subject.replace(b": ", b"\0").replace(b"\n", b"\0"))
            client.put(b"E", GTUBE)
        unsent, client.unsent = b"".join(client.unsent), []
        sent = sender.submit(client.socket.sendall, unsent)
        with contextlib.suppress(TimeoutError):
            sent.result(0.5)  # until both sides' buffers are full
        tagged = 0
        while tagged < 10:
            letter, payload = client.get()
            tagged += letter == b"m" and len(payload) > 55_000


@pytest.mark.parametrize("version", [2, 3, 4])
def test_older_versions_of_the_protocol(root, milter, version):
    with Postfix(milter.socket, settings={"milter_protocol": str(version)}) as postfix:
        queue_id = postfix.send(note(b"Subject: Prize\nX-Spam-Status: No\n", GTUBE))
        copy = postfix.receive(queue_id)
    assert status(copy).startswith("Yes")
    assert values(copy, "Subject") == ["[SPAM] Prize"]
    assert f"{queue_id}: verdict=spam" in milter.log()


@contextlib.contextmanager
def front_end(scan, note_outgoing=None, **settings):
    """Gives its address."""
    loop, port = uvloop.new_event_loop(), free_port()
    milter = MilterFrontEnd(Config(milter=Milter(**settings)), scan, lambda outcome, seconds: None, note_outgoing)
    with socket.create_server(("127.0.0.1", port)) as listener, contextlib.closing(loop):
        loop.add_reader(listener, lambda: milter.open(listener.accept()[0]))
        thread = threading.Thread(target=loop.run_forever)
        thread.start()
        try:
            yield f"inet:127.0.0.1:{port}"
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()


def test_a_scan_gets_the_envelope(mta_class):
    def scan(message, envelope, queue_id):
        seen.append(envelope)
        return HAM

    seen, recipients = [], ("one@example.com", "two@example.com")
    with front_end(scan) as address, mta_class(address) as mta:
        mta.send(note(), "sender@example.org", recipients)
    assert seen == [Envelope("127.0.0.1", "mail.example.org", "sender@example.org", recipients)]


@pytest.mark.parametrize("skip", [True, False])
def test_outgoing_mail_is_noted_and_a_fault_there_harms_no_mail(root, skip):
    def scan(message, envelope, queue_id):
        return HAM

    def note_outgoing(message, envelope):
        noted.append((message.header(b"subject"), envelope.recipients))
        raise ValueError

    noted = []
    with front_end(scan, note_outgoing, skip_authenticated=skip) as address, Postfix(address) as postfix:
        postfix.deliver(note(b"Subject: In\n"))
        with postfix.connect(login="ann") as smtp:
            copy = postfix.deliver(note(b"Subject: Out\n"), recipients=["bob@example.org"], smtp=smtp)
        assert wait_for(lambda: noted) == [(b"Out", ("bob@example.org",))]
    assert (b"X-Spam" not in copy) == skip


def test_a_message_that_has_waited_past_the_deadline_is_not_scanned():
    def outcome(waited):
        arrived = Arrived(read_message(note()), Envelope(), "Q1", None, time.monotonic() - waited)
        return asyncio.run(Judge(lambda *_: HAM, lambda *_: None, deadline=60).judge(arrived)).outcome

    assert (outcome(0), outcome(61)) == (HAM, Failure("deadline"))
