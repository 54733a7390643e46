"""The examples of docs/rules.md, taken from its text and run through the command line."""

import re
from pathlib import Path

import pytest
import yaml

from tests.site import Site, letter

MANUAL = (Path(__file__).parents[2] / "docs/rules.md").read_text()
SITE, SETTINGS, RULES = re.findall(r"```yaml\n(.*?)```", MANUAL, re.S)
TEXT = "Are you at your desk? I need an urgent transfer before the review on Friday. Thanks for the budget notes."
FRAUD = letter("Notes on the budget", TEXT, "Managing Director <office@stranger.example>")
HONEST = letter("Notes on the budget", TEXT, "Managing Director <director@example.com>")


@pytest.mark.parametrize("example", [SITE, SETTINGS])
def test_each_way_stops_a_false_director_before_and_after_learning(tmp_path, example):
    (tmp_path / "local-rules.yaml").write_text(RULES)
    site = Site(tmp_path, **yaml.safe_load(example))
    assert site.flagged([FRAUD, HONEST]) == [True, False]
    site.train(60, 60)
    assert site.flagged([FRAUD, HONEST]) == [True, False]


def test_a_listed_person_may_write_from_home(tmp_path):
    from_home = letter("Transfer", TEXT, "Managing Director <director@home.example>")
    assert Site(tmp_path, **yaml.safe_load(SITE)).flagged([from_home]) == [False]
