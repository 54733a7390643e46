"""Theta, on made-up margins and on a site whose examples are mostly mistakes."""

import numpy as np

from knn_milter.model.threshold import choose_threshold
from tests.samples import samples
from tests.site import letter


def theta(ham=4000, spread=0.1, newest_mean=-1.0):
    random = np.random.default_rng(0)
    newest = random.normal(newest_mean, spread, ham // 4)
    return choose_threshold(random.normal(-1.1, spread, ham), random.normal(1, 0.2, 500), 0.001, newest)


def test_it_is_low_only_where_ham_is_plentiful_alike_and_steady():
    assert theta() < 0.1
    assert min(theta(ham=300), theta(spread=0.35), theta(newest_mean=0.0)) > 0.35


def test_reported_mistakes_do_not_raise_it(trained):
    before = trained.json("maintain")["theta"]
    offers = [raw.replace(b"Subject: ", b"Subject: Fwd: ") for raw in samples(True, 6, seed=8)]
    missed = [letter(f"Note {number}", f"quiet words, number {'x' * number}") for number in range(30)]
    trained.learn(missed, offers)
    assert trained.json("maintain", "--force")["theta"] < before + 0.02


def test_much_ham_makes_up_for_scarce_spam(site):
    site.train(5, 499)
    assert not site.json("status")["model"]["trained"]
    site.train(5, 500)
    assert site.json("status")["model"]["trained"] and not any(site.flagged(samples(False, 200, seed=1)))


def test_evaluate_goes_in_time_order_and_knows_the_service(site):
    spam, ham = site.files(samples(True, 150)), site.files(samples(False, 150))
    index = site.folder / "index"
    index.write_text("".join(f"spam {one}\nham {other}\n" for one, other in zip(spam, ham, strict=True)))
    assert site.json("evaluate", "--index", index)["protocol"] == "blocks"
    figures = site.json("evaluate", "--index", index, "--protocol", "service", "--parts", 3)
    assert (figures["spam"], figures["ham"], figures["untrained"], figures["false_positives"]) == (120, 120, 0, 0)
    assert figures["spam_missed"] < 20
