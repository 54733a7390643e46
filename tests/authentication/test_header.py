import socket

import authres
import pytest

from knn_milter.config.authentication import Authentication
from knn_milter.config.schema import Invalid
from knn_milter.mail.message import read_message
from knn_milter.signals.results import Spf
from knn_milter.signals.results_header import header_value, is_forged
from tests.authentication.mail import NOTE, check, seal, sign

NAME = "mx.example.com"


def parsed(findings):
    """By another implementation."""
    value = header_value(NAME, findings)
    assert value.isascii() and max(map(len, value.split("\n"))) < 300
    header = authres.AuthenticationResultsHeader.parse_value(value.replace("\n", ""))
    assert header.authserv_id == NAME
    return [(each.method, each.result, *(named.value for named in each.properties)) for each in header.results]


def test_it_states_each_result():
    assert parsed(check(sign())) == [
        ("dkim", "pass", "shop.example", "rsa"),
        ("spf", "pass", "stranger.example"),
        ("dmarc", "pass", "shop.example"),
    ]
    assert parsed(check(seal(NOTE, "google.com")))[-2:] == [("arc", "pass"), ("dmarc", "fail", "shop.example")]
    assert parsed(check(NOTE, None)) == [("dkim", "none")]


@pytest.mark.parametrize("text", ["a;dkim=pass", "a(", 'a"', "a\r\n X-Spam: No", "a\0", "\udcff", "a" * 2000])
def test_nothing_that_the_sender_wrote_breaks_out(text):
    raw = sign().replace(b"shop.example", text.encode(errors="surrogateescape"))
    results = parsed(check(raw, Spf("none", text)))
    assert [each[0] for each in results][:2] == ["dkim", "spf"] and len(results) <= 3
    assert "pass" not in [each[1] for each in results]


def test_it_is_no_part_of_the_delivered_copy():
    theirs = b"Authentication-Results: mx.example.com; dkim=none\r\n"
    ours = f"Authentication-Results: {header_value(NAME, check(sign()))}\n".encode()
    assert read_message(ours + theirs + NOTE) == read_message(theirs + NOTE) != read_message(NOTE)


@pytest.mark.parametrize(
    ("value", "is_deleted", "is_deleted_if_name_is_shared"),
    [
        (b" mx.example.com (knn-milter); dkim=pass", True, True),
        (b"\n\tMX.example.com 1;\n dkim=pass", True, False),
        (b'"mx.example.com"; dkim=pass', True, False),
        (b"(a (b);) mx.example.com.; dkim=pass", True, True),
        (b"(%b) mx.example.com; dkim=pass" % (b"a" * 9000), True, True),
        (b"mx.example.com.other.example; dkim=pass", False, False),
        (b"backup.example.com (knn-milter); spf=pass smtp.helo=mx.example.com", False, False),
        (b"", False, False),
    ],
)
def test_forgeries_are_told_from_other_checkers_headers(value, is_deleted, is_deleted_if_name_is_shared):
    assert is_forged(value, NAME, []) == is_deleted
    assert is_forged(value, NAME, [NAME]) == is_deleted_if_name_is_shared


def test_by_default_another_checker_on_this_host_is_left_alone():
    assert not is_forged(f"{socket.gethostname()}; dkim=pass".encode(), Authentication().authserv_id, [])


@pytest.mark.parametrize(
    "values", [{"name": "mx; dkim=pass"}, {"arc_sealers": ("a@b.example",)}, {"arc_sealers": ("a b",)}]
)
def test_bad_settings_are_refused(values):
    with pytest.raises(Invalid):
        Authentication(**values)
