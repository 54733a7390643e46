"""Each part of the decision, on evidence that is made up to turn on that part alone."""

import math

import numpy as np
import pytest

from knn_milter.model.classifiers import CLASSIFIERS
from knn_milter.model.decision import decide
from knn_milter.model.evidence import Evidence
from knn_milter.model.example import user_key
from knn_milter.model.following import Match, Resemblance, followed
from knn_milter.model.points import RulePoints
from knn_milter.model.scale import to_vote
from tests.samples import samples

THRESHOLD = 0.5
NO_ROWS = np.zeros(0, np.int64)


def evidence(margin, **changes):
    plain = Evidence((), {}, margin, margin, -math.inf, False, THRESHOLD, None, NO_ROWS, NO_ROWS)
    return plain._replace(**changes)


def report(user="a", spam=True, similarity=0.9, **changes):
    plain = Match("id", spam, similarity, user_key(user), True, False, False, False, False, 0.0, True, True)
    return plain._replace(**changes)


def like(*matches, **changes):
    return Resemblance(list(matches), 0.0, 0.0, False, False)._replace(**changes)


@pytest.mark.parametrize(
    ("given", "verdict", "reason"),
    [
        (evidence(0.5), "spam", "vote"),
        (evidence(0.49), "unsure", "vote"),
        (evidence(0.29), "ham", "vote"),
        (evidence(0.6, prior=-1), "spam", "vote"),
        (evidence(3, threshold=None), "unsure", "untrained"),
        (evidence(-1, threshold=None, points=RulePoints({"A": 4, "B": 1})), "spam", "rules-alone"),
        (evidence(0, threshold=None, points=RulePoints({"A": 4})), "unsure", "untrained"),
        (evidence(0, threshold=None, points=RulePoints({"A": 4, "B": 1})), "spam", "rules"),
        (evidence(0.4, points=RulePoints({"A": 1})), "spam", "rules"),
        (evidence(0.6, points=RulePoints({"A": 1})), "spam", "vote"),
        (evidence(0.6, points=RulePoints({"A": -4})), "ham", "rules"),
        (evidence(-1, points=RulePoints({"A": 4, "B": 4})), "ham", "vote"),
        (evidence(-1, points=RulePoints({"A": 5, "B": -4}, {}, True)), "spam", "decisive-rule"),
        (evidence(-1, points=RulePoints({"A": 5}, {"B": -1}, True)), "unsure", "fixed-score"),
        (evidence(0.4, is_unfamiliar=True, points=RulePoints({"A": 1})), "unsure", "unfamiliar"),
        (evidence(-0.2, is_unfamiliar=True, points=RulePoints({"A": 3, "B": 2})), "spam", "rules"),
        (evidence(-0.2, worst_stretch=0.4, points=RulePoints({"A": 1})), "spam", "rules"),
        (evidence(0.65, is_unfamiliar=True), "unsure", "unfamiliar"),
        (evidence(0.75, is_unfamiliar=True), "spam", "vote"),
        (evidence(-0.4, is_unfamiliar=True), "unsure", "unfamiliar"),
        (evidence(-0.6, is_unfamiliar=True), "ham", "vote"),
        (evidence(-0.2, worst_stretch=0.5), "spam", "stretch"),
        (evidence(-0.2, worst_stretch=0.49), "ham", "vote"),
        (evidence(0.9, worst_stretch=0.6), "spam", "vote"),
        (evidence(0, resemblance=like(report())), "spam", "near-copy"),
        (evidence(0.9, resemblance=like(report())), "spam", "vote"),
        (evidence(0.4, resemblance=like(report(spam=False))), "ham", "near-copy"),
        (evidence(-0.2, worst_stretch=1, resemblance=like(report(spam=False))), "ham", "near-copy"),
        (evidence(-1, threshold=None, resemblance=like(report())), "spam", "near-copy"),
        (evidence(-1, rules=("GTUBE",), resemblance=like(report(spam=False))), "spam", "gtube"),
    ],
)
def test_verdicts(given, verdict, reason):
    decided = decide(given)
    assert (decided.verdict, decided.reason) == (verdict, reason)
    assert (decided.score >= 5) == (verdict == "spam")


def test_a_recipients_theta_takes_the_models_place():
    assert [decide(evidence(0.4), theta=to_vote(margin)).verdict for margin in (0.3, 0.7)] == ["spam", "ham"]


RULING, SEVERAL = report(""), [report(user) for user in "abc"]
SAME_KIND = report("me", is_copy=False, same_sender=True)
CASES = {
    "one user's report": (like(report()), 0, True),
    "only of the same kind": (like(report(is_copy=False)), 0, None),
    "its user is set aside": (like(report(is_shared=False)), 0, None),
    "a slip or a flood": (like(report(can_act_alone=False)), 0, None),
    "several slips agree": (like(*(each._replace(can_act_alone=False) for each in SEVERAL)), 0, True),
    "a stranger's close copy that looks like ham": (like(report()), -0.6, None),
    "a stranger's close copy that leans to ham": (like(report()), -0.4, True),
    "a stranger's loose copy that leans to ham": (like(report(similarity=0.6)), -0.2, None),
    "the sender's own close copy that looks like ham": (like(report(same_sender=True)), -1, True),
    "the sender's own loose copy that looks like ham": (like(report(same_sender=True, similarity=0.5)), -1, None),
    "a stranger's copy of rescued ham that looks like spam": (like(report(spam=False)), 0.6, None),
    "as near to stored ham": (like(report(), nearest_ham=0.9), 0, None),
    "as near to stored spam": (like(report(spam=False), nearest_spam=0.9), 0, None),
    "one user thrice": (like(report(), report(), report(), nearest_ham=0.9), 0, None),
    "several override stored ham": (like(*SEVERAL, nearest_ham=0.9), 0, True),
    "the administrator overrides it": (like(RULING, nearest_ham=0.9), 0, True),
    "an import does not": (like(RULING._replace(is_import=True), nearest_ham=0.9), 0, None),
    "the real thing, nearer to stored ham": (like(RULING, nearest_ham=1), 0, None),
    "a ruling on that very kind": (like(RULING._replace(nearest_opposite=1), nearest_ham=1), 0, True),
    "without the report's lure": (like(RULING._replace(links_elsewhere=True)), 0, None),
    "with a lure of its own": (like(RULING._replace(links_elsewhere=True), links_elsewhere=True), 0, True),
    "a good sender, forged": (like(RULING._replace(same_sender=True), is_from_good_sender=True), 0, None),
    "good, but ruled on": (like(report("", same_sender=True, is_verified=True), is_from_good_sender=True), 0, True),
    "a good sender, junked": (like(report(same_sender=True, is_verified=True), is_from_good_sender=True), 0, None),
    "users are split": (like(report("a"), report("b", spam=False)), 0, None),
    "most users": (like(report("c", spam=False), report("a"), report("b")), 0, True),
    "a user's newest": (like(report(spam=False), report()), 0, False),
    "the much nearer report": (like(report("", spam=False, similarity=0.72), RULING), 0, True),
    "the administrator over users": (like(*SEVERAL, report("", spam=False)), 0, False),
    "one's own over all": (like(RULING, *SEVERAL, report("me", spam=False, is_shared=False), nearest_spam=1), 1, False),
    "one's own phish": (like(report("me"), nearest_ham=1), 0, None),
    "one's own sender": (like(SAME_KIND), 0, None),
    "one's own sender, disputed": (like(SAME_KIND, SAME_KIND._replace(user=user_key("a"), spam=False)), 0, True),
}  # fmt: skip


@pytest.mark.parametrize(("resemblance", "prior", "expected"), CASES.values(), ids=CASES)
def test_which_report_is_followed(resemblance, prior, expected):
    match = followed(resemblance, "me", prior)
    assert (match and match.spam) == expected


def test_close_neighbours_pull_the_prior_and_distant_or_withdrawn_ones_do_not():
    def vote(distance, label):
        return CLASSIFIERS["learned"].vote(0.0, np.array([distance]), np.array([0]), np.array([label], np.int8))

    assert [vote(0, 1), vote(0, -1), vote(0, 0), vote(40_000, 1)] == pytest.approx([0.3, -0.3, 0, 0], abs=0.001)


def test_the_neighbours_vote_reaches_the_score(trained):
    (path,) = trained.files(samples(True, 1, seed=1))
    explained = trained.json("explain", path)
    trained.configure(model={"k": 1})
    assert trained.json("explain", path)["score"] != explained["score"]
    assert {neighbour["label"] for neighbour in explained["neighbours"][:3]} == {"spam"}
