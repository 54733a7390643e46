"""What the built-in rules make of whole messages, with nothing learned and no DNS."""

import pytest

from knn_milter.config.learning import Rules
from knn_milter.extract.rules import RuleSet, load_rules
from knn_milter.verdict import REQUIRED
from tests.extract.letters import letters
from tests.extract.mail import read

RULES = load_rules(Rules())
HONEST, FRAUD = letters("honest"), letters("fraud")


@pytest.fixture(scope="module")
def points():
    rules, starts = RuleSet(RULES), {rule.name: rule.start for rule in RULES}
    return lambda raw: {name: starts[name] for name in rules.match(read(raw)) if starts[name]}


@pytest.mark.parametrize("subject", HONEST)
def test_honest_mail_passes_by_a_wide_margin(points, subject):
    found = points(HONEST[subject])
    assert sum(found.values()) <= 3, found


def test_most_honest_mail_scores_next_to_nothing(points):
    assert sum(sum(points(raw).values()) for raw in HONEST.values()) / len(HONEST) < 1


@pytest.mark.parametrize("subject", FRAUD)
def test_each_kind_of_fraud_is_spam(points, subject):
    found = points(FRAUD[subject])
    assert sum(found.values()) >= REQUIRED, found


def test_few_rules_make_spam_by_themselves():
    decisive = {"ATTACH_PROGRAM", "CLIENT_AND_LINK_LISTED", "COLLEAGUE_FRAUD", "FORGED_SENDER", "OWN_DOMAIN_FORGED"}
    assert {rule.name for rule in RULES if rule.start >= REQUIRED} == decisive
