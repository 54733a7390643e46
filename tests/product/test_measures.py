"""The formulas, against small examples worked out by hand or by brute force."""

from math import log2

import numpy as np
import pytest

from knn_milter.config.learning import Prune
from knn_milter.extract import attributes
from knn_milter.extract.features import Extractor, Recipe
from knn_milter.knn import condense
from knn_milter.mail.message import read_message
from knn_milter.model import lanes
from knn_milter.model.scale import at_least, to_score
from knn_milter.model.threshold import choose_threshold
from knn_milter.native.jit import kernel
from knn_milter.nightly.gain import eliminate, gain_of_values, information_gain, rule_values
from knn_milter.nightly.measures import misranked, missed_at
from knn_milter.nightly.prune import steadied
from knn_milter.parallel import bounded_batches, run_job


def test_information_gain():
    # Of 4 spam and 4 ham: a perfect rule, a perfect ham rule, an even one, a silent one, and one on 3 spam and 1 ham.
    gains = information_gain(np.array([4, 0, 2, 0, 3]), np.array([0, 4, 2, 0, 1]), 4, 4)
    assert gains == pytest.approx([1, 1, 0, 0, 1 + 0.75 * log2(0.75) + 0.25 * log2(0.25)])
    assert information_gain(1, 0, 1, 3) == pytest.approx(0.811278)
    assert gain_of_values(np.array([0, 0, 1, 1, 2, 2]), np.array([1, 1, 1, 0, 0, 0], bool)) == pytest.approx(2 / 3)


def test_value_metric():
    gains, costs = np.array([0.01, 0.0, 0.001, 0.001]), np.array([9.0, 1.0, 1.0, 5.0])
    assert rule_values(gains, costs, Prune()) == pytest.approx([0.01, -1, 0.1, 0.1 - 0.5])


def test_entropy_elimination_drops_noise_and_keeps_signal():
    random = np.random.default_rng(0)
    spam = np.arange(2000) % 2 == 0
    shares = np.stack([np.where(spam, 0.5, -0.5), random.normal(0, 0.5, 2000), np.zeros(2000)])
    assert eliminate(shares.sum(0), shares, spam, [0, 1, 2], 0) == [1]


def test_a_cost_moves_only_when_it_clearly_has():
    assert steadied({"A": 3e-6, "B": 9e-6, "C": 1e-6}, {"A": 2e-6, "B": 2e-6}) == {"A": 2e-6, "B": 9e-6, "C": 1e-6}


def test_memberships_and_entropy():
    # The centres are 0 (ham) and 10 (spam). At 2, the distances are 2 and 8: (1/64) / (1/4 + 1/64) = 1/17.
    vectors = np.array([[2], [5], [10]], np.int8)
    memberships = condense.memberships(vectors, np.array([[0.0], [10.0]]))
    assert memberships == pytest.approx([1 / 17, 0.5, 1])
    # From 3, the nearest two are 1 and 2 away, so they weigh 1 and 1/4.
    judged = condense.judge(condense.Kept(vectors, memberships, 2), np.array([[3]], np.int8))
    assert judged == pytest.approx([(1 / 17 + 0.5 / 4) / 1.25])
    assert condense.entropy(np.array([0, 0.25, 0.5, 1])) == pytest.approx([0, 0.811278, 1, 0])


@pytest.mark.parametrize("form", ["serial", "rounds"])
def test_condensing_keeps_the_border(form):
    spam = np.arange(4000) % 2 == 0
    vectors = np.random.default_rng(0).normal(np.where(spam, 40, -40)[:, None], [20, 5]).clip(-127, 127).astype(np.int8)
    vectors[:, 1] = 0
    seeds = np.arange(4000) < 200
    if form == "serial":
        kept = condense.serially(vectors, spam, seeds, 0.8, 4000, 5)
    else:
        search = condense.Kept(vectors[:0], np.empty(0), 5)
        kept = condense.in_rounds(vectors, spam, seeds, [0.95, 0.8], 4000, search, run_job)
    depth = np.where(spam, 1, -1) * vectors[:, 0]
    assert kept[seeds].all() and kept.mean() < 0.2
    assert kept[depth < 3].all() and kept[(depth > 25) & ~seeds].mean() < 0.05


def test_ranking_measures_match_brute_force():
    random = np.random.default_rng(0)
    scores, spam = random.integers(20, size=300).astype(float), random.random(300) < 0.3
    difference = scores[~spam][:, None] - scores[spam]
    assert misranked(scores, spam) == pytest.approx(np.mean((difference > 0) + (difference == 0) / 2))
    assert missed_at(np.array([1.0, 2, 3, 2.5, 4]), np.array([0, 0, 0, 1, 1], bool), 0) == 0.5


def test_theta_meets_its_rate_despite_mislabelled_ham_and_is_stricter_with_little():
    random = np.random.default_rng(0)
    ham, spam = random.normal(-1, 0.6, 20_000), random.normal(1.5, 0.3, 20_000)
    threshold = choose_threshold(ham, spam, 0.001)
    assert 0.0003 < np.mean(random.normal(-1, 0.6, 10**6) > threshold) < 0.0015
    assert choose_threshold(ham, spam, 0.01) < threshold
    assert choose_threshold(np.append(ham, spam[:400]), spam, 0.001) == pytest.approx(threshold, abs=0.1)
    assert np.mean([choose_threshold(few, spam, 0.001) for few in ham[:3000].reshape(100, 30)]) > threshold + 0.1


def test_scores_rise_with_the_margin_and_are_five_at_theta():
    margins = np.linspace(-4, 4, 801)
    for threshold in (-1, 0, 0.45, 2):
        assert to_score(threshold, threshold) == 5
        assert (np.diff([to_score(margin, threshold) for margin in margins]) > 0).all()
        raised = [at_least(margin, threshold) for margin in margins]
        assert min(raised) > threshold and (np.diff(raised) > 0).all()


def test_the_63_attributes():
    raw = (
        b"From: nobody\nTo: a@example.com, b@example.com\nCc: c@example.com\nBcc: d@example.com\n"
        b"Message-ID: <1@example.com>\nSubject: WIN now\nContent-Type: text/html\n\n"
        b"<zork>Free</zork> free <iframe></iframe>CASH"
    )
    keywords = ("free", "cash", *(f"word{letter}{other}" for letter in "abcdef" for other in "abcdefgh"))
    values = next(Extractor(Recipe((), keywords=keywords)).extract([read_message(raw)])).attributes
    assert len(values) == len(attributes.names(keywords)) == 63
    assert values.tolist() == pytest.approx([2, 1, 1, 1, 0, 1, 0, 1, 1, 7, 14, 50, 500 / 12, 2, 1] + [0] * 48)


@pytest.mark.parametrize(
    ("raw", "measure", "value"),
    [
        (b"From: @ a@b <o'x+@my-host.example>", "valid From", 1),
        (b"From: a@localhost, @example.com, a@.example, a@example.", "valid From", 0),
        (b"Message-ID: <a.1@b> (more)", "valid Message-ID", 1),
        *(
            (b"Message-ID: " + each, "valid Message-ID", 0)
            for each in (b"x<a@b>", b"<a@>", b"<a b@c>", b"<a@b@c>", b"<a@b")
        ),
        (b"Content-Type: text/html\n\n<zork><ZORK><blip><h7><p><form>", "phony tags", 2),
        (b"Content-Type: text/html\n\n<form><input><input><zork><p>", "suspicious tags", 2),
    ],
)
def test_a_measure(raw, measure, value):
    (features,) = Extractor(Recipe(())).extract([read_message(raw)])
    assert features.attributes[attributes.MEASURES.index(measure)] == value


def test_all_lanes_move_and_add_up_as_numpy_does():
    @kernel
    def step(table, ids, steps, sums):
        lanes.move(table, ids, steps)
        lanes.add_up(table, ids, 0, sums)

    random, table = np.random.default_rng(0), lanes.new_table()
    table[:] = random.random(table.shape)
    rows, steps, sums = np.array([0, 7, len(table) - 1]), random.random(8, np.float32), np.empty(8, np.float32)
    expected = table.copy()
    expected[rows, 0] += steps * expected[rows, 1]
    step(table, (rows + 3 * len(table)).astype(np.uint32), steps, sums)
    assert np.allclose(table, expected) and np.allclose(sums, expected[rows, 0].sum(0))


def test_a_batch_ends_at_its_count_or_its_size():
    assert list(bounded_batches([1, 1, 1, 1, 9, 20, 2], int, 3, 10)) == [[1, 1, 1], [1, 9], [20], [2]]
