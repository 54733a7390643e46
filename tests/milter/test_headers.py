import pytest

from knn_milter import __version__
from knn_milter.front import headers
from knn_milter.verdict import Verdict


def written(label="ham", score=-1.0, reason="vote", rules=(), shadow=False):
    return dict(headers.for_verdict(Verdict(label, score, 0.97, 0.71, reason, rules), shadow))


def test_spam_gets_the_documented_headers():
    assert {name: value.replace("\n", "") for name, value in written("spam", 8.44, rules=("ONE", "TWO")).items()} == {
        "X-Spam-Status": "Yes, score=8.4 required=5.0 vote=0.97 theta=0.71 tests=ONE,TWO",
        "X-Spam-Flag": "YES",
        "X-Spam": "Yes",
        "X-Spam-Level": "********",
        "X-Spam-Checker-Version": f"knn-milter {__version__}",
    }


@pytest.mark.parametrize("label", ["ham", "unsure"])
def test_only_spam_says_yes(label):
    assert "yes" not in str(written(label, rules=("BAYES_00", "Eyes", "yESYes"))).lower()


@pytest.mark.parametrize(("score", "shown"), [(4.96, "4.9"), (5.0, "5.0"), (-0.04, "0.0"), (4.84, "4.8")])
def test_the_score_shown_is_on_the_side_of_the_verdict(score, shown):
    assert headers.shown(score) == shown


def test_many_rules_are_folded_and_all_named():
    rules = tuple(f"RULE_NUMBER_{number}" for number in range(60))
    status = written(rules=rules)["X-Spam-Status"]
    assert max(map(len, f"X-Spam-Status: {status}".splitlines())) <= 78
    assert status.partition("tests=")[2].replace("\n ", "").split(",") == list(rules)


def test_the_status_names_doubt_and_unusual_reasons():
    assert written(reason="untrained")["X-Spam-Status"].endswith("tests=none\n reason=untrained")
    assert written("unsure", reason="unfamiliar")["X-Spam-Status"].endswith(" verdict=unsure reason=unfamiliar")


def test_stars_are_bounded():
    assert [len(written(score=score)["X-Spam-Level"]) for score in (-3, 0.9, 1, 1e9)] == [0, 0, 1, 50]


def test_shadow_headers_have_names_of_their_own():
    assert all(name.startswith("X-Knn-") for name in written("spam", 9, shadow=True))
