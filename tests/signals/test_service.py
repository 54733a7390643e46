"""The look-ups as users meet them: behind a real mail server and in the commands, with nothing learned."""

import signal
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.authentication.mail import sign
from tests.milter.mail import status, values
from tests.servers.client import Client
from tests.servers.dns import Relay
from tests.servers.postfix import Postfix
from tests.servers.process import free_port, wait_for
from tests.servers.serve import Serve
from tests.signals import world
from tests.signals.world import BACKUP, LISTED, SHOP, STRANGER, WITH_LISTS, mail, received
from tests.site import Site

RESULTS, OURS = "Authentication-Results", "knn.example.com"
FORGED_RESULTS = f"{RESULTS}: {OURS}; dmarc=pass\n{RESULTS}: other.example; none\n{RESULTS}:{OURS.upper()}; spf=pass\n"
FORGED = mail("boss@example.com")
PILLS = mail("sales@stranger.example", "See http://www.pills.example/")
ODDLY_SPACED = sign(
    b"From:news@shop.example\r\nTo:  \tuser@example.com\r\nSubject: one\r\n\t two \r\nX-Spam-Flag: NO\r\n\r\nText \r\n",
    form="simple/simple",
    include_headers=[b"from", b"to", b"subject", b"x-spam-flag"],
)


def settings(dns, **more):
    return {"authentication": {"name": OURS}, "dns": {"servers": [dns.address], **WITH_LISTS}} | more


@pytest.fixture(scope="module")
def relay(servers):
    with Relay(*servers) as relay:
        yield relay


@pytest.fixture(scope="module")
def milter(relay):
    more = {"allow": {"senders": ["partner@shop.example"]}, "milter": {"skip_networks": ["192.0.2.200"]}}
    with Serve(settings(relay, **more)) as milter:
        yield milter
        assert "error" not in milter.log()


@pytest.fixture(scope="module")
def postfix(root, milter):
    with Postfix(milter.socket) as postfix:
        yield postfix


def deliver(postfix, raw, client, sender="news@shop.example", login=""):
    with postfix.connect(client, login) as smtp:
        return postfix.deliver(raw, sender, smtp=smtp)


def test_honest_mail_passes_and_says_so(postfix):
    copy = deliver(postfix, sign(mail()), SHOP)
    assert status(copy).startswith("No")
    assert values(copy, RESULTS) == [
        f"{OURS} (knn-milter); dkim=pass header.d=shop.example header.s=rsa; spf=pass smtp.mailfrom=shop.example; "
        f"dmarc=pass (p=reject) header.from=shop.example; iprev=pass policy.iprev={SHOP}"
    ]


@pytest.mark.parametrize("sender", ["boss@example.com", "a@stranger.example", ""])
def test_forged_mail_from_the_sites_own_domain_is_spam(postfix, sender):
    assert status(deliver(postfix, FORGED, STRANGER, sender)).startswith("Yes")


def test_a_listed_client_with_a_listed_link_is_spam(postfix, milter):
    assert status(deliver(postfix, PILLS, LISTED, "sales@stranger.example")).startswith("Yes")
    with Client(milter.socket, world.LISTED_6) as client:
        assert client.send(PILLS, sender="sales@stranger.example").added["X-Spam-Flag"] == "YES"


def test_an_allow_entry_works_with_no_set_up_and_not_for_a_forger(postfix):
    letter = mail("partner@shop.example")
    assert "reason=allow-list" in status(deliver(postfix, letter, SHOP))
    assert status(deliver(postfix, letter, STRANGER)).startswith("Yes")


def test_signed_mail_survives_a_forwarder(postfix):
    assert status(deliver(postfix, sign(mail()), STRANGER)).startswith("No")


def test_a_real_backup_mx_needs_no_set_up(postfix):
    with Postfix(settings={"myhostname": "mx.backup.example"}) as backup:
        for client, verdict in ((SHOP, "No"), (STRANGER, "Yes")):
            before = set(backup.delivered())
            with backup.connect(client) as smtp:
                backup.send(mail(head=received(SHOP)), "news@shop.example", smtp=smtp)
            (stored,) = wait_for(lambda before=before: set(backup.delivered()) - before)
            relayed = stored.read_bytes()[stored.read_bytes().index(b"Received:") :]
            copy = deliver(postfix, relayed, BACKUP)
            assert status(copy).startswith(verdict) and f"policy.iprev={client}" in values(copy, RESULTS)[0]


def test_exact_bytes_are_verified_and_forged_results_go(mta_class, milter):
    with mta_class(milter.socket) as mta:
        copy = mta.deliver(FORGED_RESULTS.encode() + ODDLY_SPACED)
    ours, other = values(copy, RESULTS)
    assert "dkim=pass" in ours and other == "other.example; none"
    assert b"\nX-Spam-Status: No" in copy and f"{RESULTS}: {OURS} ".encode() in copy


def test_look_ups_start_before_the_content_comes(postfix, relay):
    with postfix.connect("192.0.2.77") as smtp:
        smtp.mail("a@early.example")
        smtp.rcpt("user@example.com")
        smtp.docmd("DATA")  # Postfix holds the earlier events back until now
        wait_for(lambda: {"early.example", "77.2.0.192.in-addr.arpa"} <= set(relay.asked), timeout=10)
        smtp.close()


def test_the_sites_own_clients_cause_no_look_up(postfix, relay):
    letter = mail("a@unasked.example", "http://unasked.example/")
    for client, login in (("192.0.2.200", ""), ("192.0.2.201", "ann")):
        assert not values(deliver(postfix, letter, client, "a@unasked.example", login), RESULTS)
    assert not [name for name in relay.asked if "unasked" in name or name.startswith(("200.", "201."))]


def test_a_session_that_moves_to_another_worker_is_still_checked(postfix, milter):
    with postfix.connect(STRANGER) as smtp:
        smtp.mail("boss@example.com")
        smtp.rcpt("user@example.com")
        milter.process.send_signal(signal.SIGHUP)
        wait_for(lambda: "reloaded" in milter.log(), timeout=300)
        copy = postfix.receive(postfix.queue_id(smtp.data(FORGED.decode())[1]))
    assert "spf=fail" in values(copy, RESULTS)[0]


def test_dead_dns_blames_no_one_holds_up_no_one_and_is_told(root, dns):
    def send(number):
        return deliver(postfix, FORGED, f"203.0.113.{number}", "boss@example.com")

    def failures():
        with urllib.request.urlopen(f"http://{metrics}/metrics") as page:
            return float(page.read().split(b'dns_lookups_total{result="failed"} ')[1].split()[0])

    metrics = f"127.0.0.1:{free_port()}"
    with Serve(settings(dns, milter={"metrics": metrics})) as milter, Postfix(milter.socket) as postfix:
        dns.delay = None
        with ThreadPoolExecutor(20) as pool:
            waiting = [pool.submit(send, number) for number in range(20)]
            wait_for(lambda: "_dmarc.example.com" in dns.asked)
            with Client(milter.socket, "127.0.0.1") as client:
                assert "X-Spam-Status" in client.send(b"Subject: nothing to ask\n\nText\n").added
            assert not any(each.done() for each in waiting)
            for each in waiting:
                assert status(each.result()).startswith("No") and "spf=temperror" in values(each.result(), RESULTS)[0]
                assert not any(word in status(each.result()) for word in ("FAIL", "DNS", "VERIFIED", "unscanned"))
        wait_for(lambda: failures() >= 40)
        assert milter.log().count("DNS does not answer") == 1


def test_with_dns_off_nothing_is_asked_and_forgeries_still_go_but_not_in_shadow_mode(root, dns):
    off = settings(dns)
    off["dns"]["enabled"] = False
    letter = mail(head=FORGED_RESULTS)
    with Serve(off) as milter, Postfix(milter.socket) as postfix:
        assert values(deliver(postfix, letter, STRANGER), RESULTS) == ["other.example; none"]
        assert dns.asked == []
        milter.configure(settings(dns, milter={"shadow": True}))
        milter.process.send_signal(signal.SIGHUP)
        wait_for(lambda: "reloaded" in milter.log(), timeout=300)
        copy = deliver(postfix, letter, STRANGER)
    assert len(values(copy, RESULTS)) == 3 and "dmarc=fail" in values(copy, f"X-Knn-{RESULTS}")[0]


def test_commands_ask_only_when_given_a_client(tmp_path, dns):
    site = Site(tmp_path, **settings(dns))
    envelope = ("--helo", "mail.stranger.example", "--from", "<sales@stranger.example>")
    assert site.flagged([FORGED, PILLS], *envelope) == [False, False] and dns.asked == []
    assert site.flagged([FORGED, PILLS, ODDLY_SPACED], "--ip", LISTED, *envelope)[:2] == [True, True]
    (path,) = site.files([ODDLY_SPACED.replace(b"\r", b"")])
    assert "DKIM_PASS" in site.json("explain", path, "--ip", f"[IPv6:{world.SHOP_6}]")["rules"]
    assert site.flagged([mail()], "--ip", SHOP) == [False]  # SPF cannot be told without --from
    assert "--ip must be an address" in site.attempt("check", path, "--ip", "mail.shop.example").err
    dns.delay = None
    site.configure(dns={"servers": [dns.address], "timeout": 0.2})
    assert "got no answer" in site.attempt("check", path, "--ip", SHOP).err


def test_an_answer_to_a_user_who_logged_in_is_known_and_so_is_backscatter(postfix, milter):
    offer = b"From: user@example.com\nSubject: Offer\nMessage-ID: <offer@example.com>\n\nForty at a good price.\n"
    with postfix.connect(STRANGER, login="user") as smtp:
        postfix.send(offer, "user@example.com", ("buyer@shop.example",), smtp=smtp)
    answer = mail("buyer@shop.example", head="In-Reply-To: <offer@example.com>\n")
    wait_for(lambda: "CORRESPONDENT" in status(deliver(postfix, answer, SHOP)), "the notes")
    assert "REPLY_TO_OURS" in status(copy := deliver(postfix, answer, SHOP))
    assert b"CORRESPONDENT" in milter.run("explain", "-", input=copy).stdout
    assert status(deliver(postfix, answer, STRANGER)).startswith("Yes")
    for returned, signal_name in (("offer", "BOUNCE_OF_OURS"), ("forged", "BACKSCATTER")):
        bounce = mail("mailer-daemon@stranger.example", f"It failed.\n\nMessage-ID: <{returned}@example.com>")
        assert signal_name in status(deliver(postfix, bounce, STRANGER, ""))
