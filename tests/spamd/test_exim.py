"""A real Exim, with the ACL of the manual."""

import re
import subprocess

import pytest

from knn_milter.front.headers import shown
from tests.authentication.mail import sign
from tests.milter.mail import HAM, SPAM, status, values
from tests.servers.dns import Nsd, Rbldnsd, Relay
from tests.servers.exim import Exim
from tests.servers.process import free_port
from tests.signals import world
from tests.signals.world import LISTED, SHOP, WITH_LISTS, mail, received
from tests.spamd.clients import Spamd

FORGED = b"X-Spam-Status: No, forged\nx-spam-flag: NO\n"


def test_exim_gets_the_verdicts_of_check(root, taught, spamd):
    messages = SPAM[:6] + HAM[:6] + [SPAM[6] + b"\n" * (2 << 20)]
    with Exim(spamd.spamd) as exim:
        copies = [exim.receive(queue_id) for queue_id in [exim.send(FORGED + raw) for raw in messages]]
    for copy, verdict in zip(copies, taught.check(messages), strict=True):
        is_spam = verdict["verdict"] == "spam"
        assert status(copy).startswith(f"{'Yes' if is_spam else 'No'}, score={shown(verdict['score'])} ")
        assert values(copy, "X-Spam-Flag") == ["YES"] * is_spam


def test_mail_flows_while_spamd_is_down(root):
    with Exim(f"inet:127.0.0.1:{free_port()}") as exim:
        assert b"x-spam" not in exim.deliver(FORGED + SPAM[0]).lower()


@pytest.fixture(scope="module")
def trusting(taught):
    with Nsd(world.RECORDS, world.BROKEN) as nsd, Rbldnsd(world.LISTS) as lists, Relay(nsd, lists) as dns:
        settings = {
            "state_dir": str(taught.state),
            "dns": {"servers": [dns.address], **WITH_LISTS},
            "spamd": {"trust_received": True},
            "recipients": {"strict@example.com": {"block": {"senders": ["shop.example"]}}},
        }
        with Spamd(settings) as spamd:
            yield spamd


def test_the_envelope_is_exims_and_never_the_senders(root, trusting):
    posing = mail(head=f"X-Envelope-From: <a@stranger.example>\nX-Envelope-To: strict@example.com\n{received(SHOP)}")
    cases = [
        (SHOP, mail(), "user@example.com", "SPF_PASS"),
        (LISTED, posing, "user@example.com", "SPF_FAIL"),
        (SHOP, mail(), "strict@example.com", "block-list"),
    ]
    with Exim(trusting.spamd) as exim:
        for client, raw, recipient, finding in cases:
            got = status(exim.deliver_from(client, "mail.shop.example", raw, "news@shop.example", recipient))
            envelope = ["--ip", client, "--helo", "mail.shop.example", "--from", "news@shop.example"]
            wanted = status(trusting.run("filter", *envelope, "--user", recipient, input=raw).stdout)
            assert got == wanted
            assert finding in got


def test_a_senders_address_cannot_hide_the_client_or_choose_the_queue_id(root, trusting):
    with Exim(trusting.spamd) as exim:
        sender = '"a with pop id chosen "@shop.example'
        copy = exim.deliver_from(LISTED, "mail.shop.example", mail(), sender, "user@example.com")
    assert "SPF_FAIL" in status(copy)
    queue_id = re.search(rb"\n\tid (\S+)", copy)[1].decode()
    assert f"{queue_id}: verdict=" in trusting.log()


def test_a_signature_on_a_large_message_holds_and_is_stated_as_by_filter(trusting):
    top = f"Return-Path: <news@shop.example>\n{received(SHOP, by='mx.example.com')}".encode()
    raw = sign(mail(text="It is on its way.\n" * 100_000).replace(b"\n", b"\r\n"))
    command = [*trusting.command, "-c", trusting.config, "filter", "--ip", SHOP, "--from", "news@shop.example"]
    for copy in (trusting.spamc(input=top + raw).stdout, subprocess.check_output(command, input=raw)):
        (results,) = values(copy, "Authentication-Results")
        assert "dkim=pass" in results
        assert "spf=pass" in results
