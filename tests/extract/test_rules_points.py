"""Points: as a site writes them, and as the built-in rules give them for what is known of a sender."""

import pytest

from knn_milter.config.learning import Rules
from knn_milter.errors import UserError
from knn_milter.extract.rules import RuleSet, load_rules
from knn_milter.mail.signals import Signal
from knn_milter.verdict import REQUIRED
from tests.extract.mail import content

RULES = {rule.name: rule for rule in load_rules(Rules())}
WEAK = "REVERSE_DNS_UNCONFIRMED REVERSE_DNS_GENERIC HELO_INVALID SPF_FAIL DKIM_FAIL DMARC_FAIL FROM_UNVERIFIED"
PASSES = "SPF_PASS DKIM_PASS DMARC_PASS FROM_VERIFIED"


@pytest.fixture(scope="module")
def points():
    rules = RuleSet(list(RULES.values()))

    def total(signals, **sections):
        fired = rules.match(content(**sections), frozenset(Signal[name] for name in signals.split()))
        return sum(RULES[name].start for name in fired)

    return total


def test_every_signal_has_a_rule_of_its_name():
    assert {name for name, rule in RULES.items() if rule.signal == name} == set(Signal)


@pytest.mark.parametrize(
    "signals",
    [
        "DMARC_FAIL DMARC_REFUSED SPF_PASS",
        "FROM_OWN_DOMAIN FROM_UNVERIFIED SPF_FAIL",
        f"CLIENT_LISTED LINK_LISTED {PASSES}",
        f"FROM_OWN_NAME FROM_LOOKALIKE_DOMAIN {PASSES}",
    ],
)
def test_these_signals_make_spam(points, signals):
    assert points(signals) >= REQUIRED


@pytest.mark.parametrize(
    "signals",
    [
        WEAK,
        "CLIENT_LISTED FROM_UNVERIFIED",
        "LINK_LISTED FROM_UNVERIFIED",
        "FROM_OWN_DOMAIN",
        "FROM_OWN_DOMAIN FROM_UNVERIFIED SPF_PASS",
        "FROM_OWN_DOMAIN FROM_UNVERIFIED SPF_FAIL DKIM_FAIL DMARC_FAIL DMARC_REFUSED FORWARDED",
        "FROM_OWN_DOMAIN FROM_UNVERIFIED SPF_PASS DKIM_FAIL DMARC_FAIL DMARC_REFUSED KNOWN_LIST",
        "FROM_OWN_NAME",
        f"CLIENT_LISTED LINK_LISTED CORRESPONDENT {PASSES}",
    ],
)
def test_these_signals_do_not(points, signals):
    assert points(signals) < REQUIRED - 1


def test_passing_every_check_excuses_neither_a_program_nor_a_false_director(points):
    assert points(PASSES, attachments="application/pdf invoice.pdf.exe") >= REQUIRED
    assert points(f"FROM_OWN_NAME {PASSES}", text="Are you at your desk?") >= REQUIRED
    assert points(f"FROM_OWN_NAME CORRESPONDENT {PASSES}", text="Are you at your desk?") < 1


@pytest.mark.parametrize(
    ("sender", "text", "is_spam"),
    [
        ("a@stranger.example", "Can you sort out a payment to a vendor?", True),
        ("a@stranger.example", "I need you to see to an invoice today.", True),
        ("a@stranger.example", "Please update my direct deposit.", True),
        ("a@stranger.example", "Sind Sie gerade im Büro?", True),
        ("a@gmail.com", "I need your help with something.", True),
        ("a@gmail.com", "Here are the slides.", False),
        ("a@stranger.example", "Our invoice is attached.", False),
    ],
)
def test_what_a_namesake_asks_for_decides(points, sender, text, is_spam):
    assert (points("FROM_OWN_NAME", head=f"From: {sender}", text=text) >= REQUIRED) == is_spam


def test_nothing_that_a_stranger_can_write_or_set_up_earns_a_discount():
    earned = {"CORRESPONDENT", "REPLY_TO_OURS", "BOUNCE_OF_OURS", "KNOWN_LIST", "FORWARDED"}
    assert sum(min(rule.start, 0) for name, rule in RULES.items() if name not in earned) >= -0.5


def test_points_alone_give_a_built_in_rule_another_score(own_rules):
    rules = {rule.name: rule for rule in own_rules("attach_program: {score: 0}\nLIST_ID: {start: +2}")}
    program, listed = rules["ATTACH_PROGRAM"], rules["LIST_ID"]
    assert (program.score, program.start, program.pinned) == (0, 0, True)
    assert program.patterns == RULES["ATTACH_PROGRAM"].patterns
    assert (listed.score, listed.start, listed.ham) == (None, 2, False)


def test_negative_points_mark_a_sign_of_honest_mail(own_rules):
    assert own_rules("A: {body: tea, score: -2.5}")[0].ham


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A: {body: x, score: nan}", "must be a number"),
        ("A:\n  body: x\n  score: 2,5", "must be a number"),
        ("A: {body: x, start: 1e9}", "at most 1000"),
        ("A: {body: x, start: 1, score: 2}", "only one"),
        ("A: {body: x, ham: true, score: 3}", "write score: -3"),
        ("ATTACH_PROGRAMS: {score: 3}", "did you mean ATTACH_PROGRAM"),
        ("A: {signal: DMARC_FALE}", "did you mean DMARC_FAIL"),
    ],
)
def test_bad_points_are_errors(own_rules, text, message):
    with pytest.raises(UserError, match=f"local.yaml.*{message}"):
        own_rules(text)
