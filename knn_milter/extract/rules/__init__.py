"""Rules: named tests on a message, written in YAML. They carry no weights; the model learns those."""

from knn_milter.extract.rules.costs import rule_costs
from knn_milter.extract.rules.loading import load_rules
from knn_milter.extract.rules.matching import RuleSet
from knn_milter.extract.rules.rule import GTUBE, NO_RULES_FIRED, Rule

__all__ = ["GTUBE", "NO_RULES_FIRED", "Rule", "RuleSet", "load_rules", "rule_costs"]
