"""The whole way: a real signer, a real mail server, the milter, and a real DNS server."""

import re
from email.parser import BytesHeaderParser

import pytest

from knn_milter.mail.message import read_message
from knn_milter.mail.mime import read_content
from tests.authentication.mail import NOTE, SIGNERS, seal, sign
from tests.servers.postfix import Postfix
from tests.servers.serve import Serve

NAME, CLIENT = "mx.example.com", "192.0.2.1"


def settings(dns, **more):
    return {"dns": {"servers": [dns.address]}, "milter": {"workers": 1}, "allow": {"senders": ["shop.example"]}} | more


@pytest.fixture(scope="module")
def milter(dns):
    with Serve(settings(dns, authentication={"name": NAME}, authserv_ids=[NAME])) as milter:
        yield milter


@pytest.fixture(scope="module")
def mta(mta_class, milter):
    with mta_class(milter.socket) as mta:
        yield mta


@pytest.fixture(scope="module")
def postfix(root, dns):
    """With a milter that has no settings for authentication."""
    with Serve(settings(dns)) as milter, Postfix(milter.socket) as postfix:
        yield postfix


def values(copy, name):
    return [" ".join(str(value).split()) for value in BytesHeaderParser().parsebytes(copy).get_all(name, [])]


def from_outside(postfix, raw):
    with postfix.connect(CLIENT) as smtp:
        copy = postfix.deliver(raw, "bounce@stranger.example", smtp=smtp)
    return values(copy, "X-Spam-Status")[0], values(copy, "Authentication-Results")[0]


def test_what_opendkim_signed_verifies_and_is_allowed(mta, signed):
    copy = mta.deliver(signed)
    (results,) = values(copy, "Authentication-Results")
    assert set(re.findall(r"dkim=pass header\.d=(\S+)", results)) == set(SIGNERS), results
    assert "dmarc=pass" in results and "reason=allow-list" in values(copy, "X-Spam-Status")[0]


def test_only_forgeries_of_our_header_are_deleted(mta):
    kept = [f"{NAME}; dkim=none", "other.example; dkim=pass header.d=shop.example"]
    forged = f"{NAME} (knn-milter); dmarc=pass header.from=shop.example"
    head = "".join(f"Authentication-Results: {value}\n" for value in (forged, kept[0], forged, kept[1], forged))
    copy = mta.deliver(head.encode() + NOTE)
    assert values(copy, "Authentication-Results") == [f"{NAME} (knn-milter); dkim=none", *kept]
    assert "allow-list" not in values(copy, "X-Spam-Status")[0]


def test_our_header_changes_neither_the_id_nor_the_features(mta):
    raw = sign(b"Date: Mon, 4 Jan 2027 10:00:00 +0000\r\nMessage-ID: <1@shop.example>\r\n" + NOTE)
    copy = mta.deliver(raw)
    assert "dmarc=pass" in values(copy, "Authentication-Results")[0]
    sent, delivered = read_message(raw), read_message(copy)
    assert sent.id == delivered.id
    assert read_content(sent, [NAME]).head == read_content(delivered, [NAME]).head


def test_a_forgery_is_spam_with_nothing_learned(postfix):
    status, results = from_outside(postfix, NOTE)
    assert status.startswith("Yes") and "dmarc=fail (p=reject) header.from=shop.example" in results


def test_an_allow_list_needs_no_set_up(postfix):
    assert "reason=allow-list" in from_outside(postfix, sign())[0]


def test_mail_that_a_trusted_forwarder_changed_is_ham_but_not_allowed(postfix):
    status, results = from_outside(postfix, seal(sign() + b"A footer\r\n", "google.com"))
    assert status.startswith("No") and "allow-list" not in status
    assert "arc=pass" in results and "dmarc=fail" in results
