"""The verdict in a message's own bytes, as `filter` and spamd write it."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from knn_milter.config import Config
from knn_milter.config.serving import Milter
from knn_milter.front.rewriting import Head, Marks
from knn_milter.policy import Ruling
from knn_milter.verdict import Verdict

HAM = Ruling(Verdict("ham", -1.0, 0.1, 0.7, "vote", ()))
SPAM = Ruling(Verdict("spam", 9.0, 0.9, 0.7, "vote", ()), subject_tag="[SPAM]")
CONFIG = Config()
OURS = re.compile(rb"X-(?:Spam|Knn)-Status: \w+, score=.*?Checker-Version: knn-milter \S+\r?\n", re.DOTALL)


def marked(raw, ruling=HAM, config=CONFIG, results=""):
    head = Head(raw)
    return head.rewritten(Marks(ruling, results=results), config) + raw[head.end :]


@pytest.mark.parametrize(
    ("raw", "wanted"),
    [
        (b"A: b\n\nX-Spam: body\n", b"@A: b\n\nX-Spam: body\n"),
        (b"From a@b Mon\nA: b\n\nFrom here\n>From there", b"From a@b Mon\n@A: b\n\nFrom here\n>From there"),
        (b"From : a@b\n\n", b"@From : a@b\n\n"),
        (b"\xef\xbb\xbfA: b\n\nc", b"\xef\xbb\xbf@A: b\n\nc"),
        (b"x-SPAM-flag : NO\n folded\nA: b\nX-Knn-Status: No\nX-Spam: No\n\nc", b"@A: b\n\nc"),
        (b"X-Spam-Flag: NO\r\n\tfolded\r\nA: b\r\nX-Spam: No\r\n\r\nc\n", b"@A: b\r\n\r\nc\n"),
        (b"A: b\nno field\nX-Spam-Status: No\n\nc", b"@A: b\nno field\n\nc"),
        (b"X-Spammer: kept\n\n\0\xff", b"@X-Spammer: kept\n\n\0\xff"),
        (b"X-Spam: No\n\nc", b"@\nc"),
        (b"\nX-Spam: body", b"@\nX-Spam: body"),
        (b" indented\nA: b\n\n", b" indented\n@A: b\n\n"),
        (b"A: b", b"@A: b"),
    ],
)
def test_only_verdict_headers_change(raw, wanted):
    assert OURS.sub(b"@", marked(raw)) == wanted


def test_ours_have_the_line_ends_of_the_head():
    ours = OURS.search(marked(b"From a@b Mon\nA: b\r\n\r\n"))[0]
    assert ours.count(b"\n") == ours.count(b"\r\n") > 3


@given(st.lists(st.sampled_from([b"A: b", b"X-Spam: No", b"Subject: s", b" c", b"From d", b"\n", b"\r\n", b"\r"])))
def test_no_head_can_touch_the_body(pieces):
    body = b"\n\nSubject: body\r\nX-Spam: body\n"
    assert marked(b"A: b" + b"".join(pieces) + body, SPAM).endswith(body)


@pytest.mark.parametrize(
    ("head", "subjects"),
    [
        (b"Subject: one\n two\nSubject: again\n", [b"[SPAM] one", b"again"]),
        (b"subject:=?utf-8?q?a?=\n", [b"[SPAM] =?utf-8?q?a?="]),
        (b"Subject: [SPAM] one\n", [b"[SPAM] one"]),
        (b"A: b\n", [b"[SPAM]"]),
    ],
)
def test_a_subject_is_tagged_once(head, subjects):
    assert re.findall(rb"(?im)^subject: (.*)", marked(head + b"\nbody", SPAM)) == subjects


def test_shadow_mode_leaves_the_other_filter_alone_and_a_kept_flag_stays():
    raw = b"X-Spam-Flag: YES\nSubject: a\n\nb"
    shadow, keeping = (Config(milter=Milter(shadow=each, keep_spam_flag=True)) for each in (True, False))
    assert OURS.sub(b"", marked(b"X-Knn-Flag: NO\n" + raw, SPAM, shadow)) == raw
    assert marked(raw, HAM, shadow).startswith(b"X-Knn-Status: No")
    assert b"reason=earlier-filter" in marked(raw, HAM, keeping)


def test_results_that_pose_as_ours_go_and_the_mail_servers_own_stay():
    name = CONFIG.authentication.authserv_id
    own, posing = (f"Authentication-Results: {name}{mark}; dkim=pass\n".encode() for mark in ("", " (knn-milter)"))
    assert OURS.sub(b"", marked(own + posing + b"\n")) == own + b"\n"
    assert b"dkim=pass" not in marked(own + posing + b"\n", results=f"{name} (knn-milter); dkim=none")
