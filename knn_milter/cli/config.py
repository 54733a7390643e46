import argparse

from knn_milter.config import Config
from knn_milter.config.writer import to_yaml


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--comments", action="store_true", help="explain each setting")


def run(args: argparse.Namespace, config: Config) -> int:
    from knn_milter.extract.rules import RuleSet, load_rules
    from knn_milter.policy import Policy

    Policy(config)  # these read the list and rule files that the settings name
    list(config.site.read_people())
    RuleSet(load_rules(config.rules))
    print(to_yaml(config, args.comments), end="")
    return 0
