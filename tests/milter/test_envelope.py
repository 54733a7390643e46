"""What depends on the client: behind Postfix, whose XCLIENT can play any address or login."""

import json

import pytest

from tests.milter.mail import GTUBE, HAM, note, status, values
from tests.servers.client import Client
from tests.servers.postfix import Postfix
from tests.servers.serve import Serve

SETTINGS = {
    "milter": {"skip_networks": ["198.51.100.0/24", "2001:db8:1::/48"], "max_recipients": 3},
    "actions": {"subject_tag": "[SPAM]"},
    "authserv_ids": ["mx.example.com"],
    "allow": {"senders": ["partner.example"]},
    "block": {"senders": ["203.0.113.0/24"]},
}
SPAMMY = note(b"Subject: Prize\nX-Spam-Status: No, their own\n", GTUBE)


@pytest.fixture(scope="module")
def postfix(root, milter):
    with Postfix(milter.socket) as postfix:
        yield postfix


@pytest.mark.parametrize("client", [{"login": "user"}, {"client": "198.51.100.7"}])
def test_not_a_byte_of_trusted_mail_changes(postfix, client):
    with postfix.connect(**client) as smtp:
        copy = postfix.deliver(SPAMMY, smtp=smtp)
    assert copy.endswith(SPAMMY)
    assert copy.count(b"X-Spam") == 1


def test_an_ipv6_client(milter):
    for address, skipped in (("2001:db8:1::7", True), ("2001:db8:2::7", False)):
        with Client(milter.socket, client=address) as client:
            assert (client.send(SPAMMY).edits == []) == skipped


def test_the_client_is_remembered_after_a_reset(postfix):
    with postfix.connect(client="203.0.113.9") as smtp:
        postfix.send(SPAMMY, smtp=smtp)
        smtp.rset()
        assert status(postfix.deliver(HAM[0], smtp=smtp)).endswith("reason=block-list")
    assert status(postfix.deliver(HAM[0])).startswith("No")


@pytest.mark.parametrize(
    ("author", "results", "allowed"),
    [
        (b"sales@partner.example", b"mx.example.com; dmarc=pass header.from=partner.example", True),
        (b"sales@partner.example", b"mx.example.com; dmarc=fail header.from=partner.example", False),
        (b"sales@partner.example", b"mx.example.net; dmarc=pass header.from=partner.example", False),
        (b"sales@partner.example", b"dmarc=pass header.from=partner.example", False),
        (b'"sales@partner.example" <x@other.example>', b"mx.example.com; dmarc=pass header.from=other.example", False),
    ],
)
def test_an_allowed_sender_must_be_verified(postfix, author, results, allowed):
    copy = postfix.deliver(note(b"Authentication-Results: %b\n" % results, GTUBE, author))
    assert status(copy).startswith("No" if allowed else "Yes")


def test_the_documented_header_check_removes_forged_results_before_the_milter(root, milter):
    check = r"regexp:{{/^Authentication-Results:.*mx\.example\.com/ IGNORE}}"
    forged = b"Authentication-Results:\n MX.example.com; dmarc=pass header.from=partner.example\n"
    with Postfix(milter.socket, settings={"header_checks": check}) as postfix:
        assert status(postfix.deliver(note(forged, GTUBE, b"sales@partner.example"))).startswith("Yes")


def test_too_many_recipients_get_headers_but_no_action(postfix):
    for count, subject in ((3, "[SPAM] Prize"), (4, "Prize")):
        copy = postfix.deliver(SPAMMY, recipients=[f"user{number}@example.com" for number in range(count)])
        assert status(copy).startswith("Yes")
        assert values(copy, "Subject") == [subject]


def test_thousands_of_headers_are_read_in_order(milter):
    padding = b"".join(b"X-Pad-%d: x\n" % number for number in range(3000))
    raw = note(padding + b"X-Spam-Flag: NO\nSubject: Prize\n" + padding + b"X-Spam-Flag: NO\n", GTUBE)
    with Client(milter.socket) as client:
        changed = client.send(raw).changed
    assert changed == [(b"x-spam-flag", 2, b""), (b"x-spam-flag", 1, b""), (b"Subject", 1, b" [SPAM] Prize")]
    assert json.loads(milter.run("check", "--json", "-", input=raw).stdout)["id"] in milter.log()


def test_a_header_longer_than_a_milter_packet(postfix):
    long = b"Subject: Prize\n" + b" padding padding padding padding padding padding padding\n" * 1500
    copy = postfix.deliver(note(long, GTUBE))
    assert status(copy).startswith("Yes")
    assert values(copy, "Subject")[0].startswith("[SPAM] Prize padding")


def test_shadow_mode_leaves_the_other_filter_alone(mta_class, taught):
    settings = {"state_dir": taught, "milter": {"shadow": True, "workers": 1}, "actions": {"reject_score": 5}}
    with Serve(settings) as milter, mta_class(milter.socket) as mta:
        copy = mta.deliver(b"X-Knn-Status: forged\n" + SPAMMY)
    assert values(copy, "X-Spam-Status") == ["No, their own"]
    assert copy.count(b"\nX-Spam") == 1
    assert [value[:3] for value in values(copy, "X-Knn-Status")] == ["Yes"]
