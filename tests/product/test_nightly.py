import subprocess
import time

import pytest

from knn_milter.config import Config
from knn_milter.config.learning import Nightly, Retention
from knn_milter.extract.rules import load_rules
from knn_milter.mail.message import read_message
from knn_milter.model.example import Claim, Example
from knn_milter.model.generation import Generation
from knn_milter.nightly.retention import expire
from knn_milter.service import maintain
from knn_milter.service.learn import learn
from knn_milter.store import Store
from tests.samples import samples
from tests.site import letter

SLOW = "[a-z]{2}.{3,60}[a-m] [e-t].{2,40}%s.{0,30}[0-9]"
PLANTED = f"""
SLOW_USELESS: {{body: '{SLOW % "[#~]"}'}}
SLOW_VALUABLE: {{body: '{SLOW % "[|^]"}'}}
GOOD_HAM: {{body: 'badge number', ham: true}}
SILENT: {{body: 'zebra crossing'}}
SILENT_PINNED: {{body: 'pelican crossing'}}
"""
YEAR = 365 * 86_400
LEAD = "these are plain old words and then some more of them"


def stored_model(site):
    with Store(site.state, readonly=True) as store:
        return Generation.from_bytes(store.model()[1])


def retired(summary):
    return {row["name"] for row in summary["rules"] if row["retired"]}


def test_rules_retire_by_gain_and_cost_and_come_back(site, monkeypatch):
    monkeypatch.setattr("knn_milter.nightly.prune._FAIR_SPAM", 300)
    (site.folder / "rules.yaml").write_text(PLANTED)
    site.configure(rules={"files": ["rules.yaml"], "pinned": ["SILENT_PINNED"]})

    def marked(text, count):
        return [letter(f"{text} {number}", f"{LEAD} {text} {number}") for number in range(count)]

    site.learn(
        samples(True, 300) + marked("^", 60) + marked("~", 2),
        samples(False, 300) + marked("badge number", 60) + marked("~ also", 1),
    )
    summary = site.json("maintain")
    rows = {row["name"]: row for row in summary["rules"]}
    assert {name for name in retired(summary) if name in PLANTED} == {"SLOW_USELESS", "SILENT"}
    assert rows["SLOW_USELESS"]["why"] == "costs more than it gains" and rows["SLOW_USELESS"]["gain"] > 1e-9
    assert (rows["SLOW_VALUABLE"]["spam_hits"], rows["SLOW_VALUABLE"]["s_o"]) == (60, pytest.approx(60 / 362))
    assert not rows["GTUBE"]["retired"] and retired(site.json("maintain")) == retired(summary)
    assert "SILENT" not in site.check(marked("zebra crossing", 1))[0]["rules"]

    site.learn(marked("zebra crossing", 30))
    assert "SILENT" in site.json("maintain")["restored"]
    assert "SILENT" in site.check(marked("zebra crossing", 1))[0]["rules"]


@pytest.mark.parametrize(("form", "most"), [("rounds", 600), ("serial", 600), ("none", 6000)])
def test_condensing_and_a_small_fitting_window_keep_the_accuracy(site, form, most):
    site.configure(nightly={"condense": {"form": form}, "fit_examples": 2000})
    site.train(3000, 3000)
    references = site.json("status")["model"]["references"]
    assert (references == most) if form == "none" else (200 <= references <= most)
    assert sum(site.flagged(samples(True, 200, seed=1))) > 195 and not any(site.flagged(samples(False, 200, seed=1)))


def test_flipped_labels_are_left_out(site):
    site.learn(samples(True, 500) + samples(False, 10, seed=3), samples(False, 500) + samples(True, 10, seed=3))
    assert 18 <= site.json("maintain")["doubtful_labels"] <= 22
    assert sum(site.flagged(samples(True, 200, seed=1))) > 195 and not any(site.flagged(samples(False, 200, seed=1)))


def test_a_dry_run_changes_nothing(trained):
    trained.configure(nightly={"retention": {"max_examples": 100}})
    before = trained.json("status")
    assert "dry run" in trained.run("maintain", "--dry-run")
    assert trained.json("status") == before


def test_a_night_that_cannot_fit_says_so_and_fails_once_teaching_has_begun(site):
    done = site.attempt("maintain", "--quiet")
    assert done.status == 0 and "0 spam and 0 ham" in done.err
    site.learn(samples(True, 5), samples(False, 50))
    done = site.attempt("maintain", "--quiet")
    assert done.status == 2 and "5 spam and 50 ham" in done.err


def test_a_clock_that_jumps_expires_nothing_until_it_is_confirmed(site, monkeypatch):
    site.train(1100, 1200)
    later = time.time() + 11 * YEAR
    monkeypatch.setattr(time, "time", lambda: later)
    for _ in range(2):
        assert "the clock is 401" in site.attempt("maintain", "--quiet").err and site.counts() == (1100, 1200)
    assert "would remove 100 spam and 200 ham" in site.run("maintain", "--force", "--dry-run")
    assert "removed 100 spam and 200 ham" in site.attempt("maintain", "--force", "--quiet").err
    assert site.counts() == (1000, 1000) and site.attempt("maintain", "--quiet") == (0, "", "")


def test_neither_an_unset_clock_nor_one_users_flood_costs_the_site_its_examples():
    now = time.time()
    imports = [Example(str(n), n, 0, (Claim("", n % 2 == 0, 60, False),)) for n in range(80)]
    flood = [Example(str(n), n, n, (Claim("a@example.com", n % 2 == 0, now, True),)) for n in range(80, 300)]
    dropped = expire(Config(nightly=Nightly(retention=Retention(max_examples=120))), imports + flood, now)
    assert dropped == flood[:180]


def test_the_gate_refuses_a_model_that_ranks_as_well_but_errs_at_theta(trained, monkeypatch):
    monkeypatch.setattr("knn_milter.model.classifiers.choose_threshold", lambda *_: 1.5)
    assert "more errors at theta" in trained.attempt("maintain").err and trained.generation() == 1
    trained.configure(model={"false_positive_rate": 0.00001})
    assert trained.json("maintain")["generation"] == 2


def test_wrong_imports_cannot_vouch_for_themselves_at_the_gate(trained):
    receipts = [each for each in samples(False, 2000, seed=4) if b"orders@" in each]
    done = trained.attempt("learn", "--index", trained.index(spam=receipts))
    assert "ranks mail worse" in done.err and trained.generation() == 1
    assert not any(trained.flagged(samples(False, 200, seed=1)))


def test_the_gate_does_not_keep_a_model_whose_examples_were_forgotten(trained):
    mistakes = trained.files(samples(False, 250, seed=4))
    trained.run("learn", "--spam", *mistakes)
    trained.run("maintain", "--force")
    spoiled = trained.generation()
    assert trained.attempt("forget", *mistakes).err == "" and trained.generation() == spoiled + 1
    assert trained.json("maintain")["gate"]["passed"]
    assert all(trained.flagged(samples(True, 50, seed=1))) and not any(trained.flagged(samples(False, 50, seed=1)))


def test_a_worse_model_stays_out_unless_forced_and_can_be_rolled_back(site):
    no_rules = {"disabled": [rule.name for rule in load_rules(site.config.rules)]}  # they would do the words' job
    site.configure(rules=no_rules)
    site.train(1100, 1100)
    site.configure(rules=no_rules, nightly={"prune": {"drop_gain": 0.9}})
    done = site.attempt("maintain", "--quiet")
    assert "not published" in done.err and site.generation() == 1
    site.run("forget", *site.files(samples(True, 1)))
    assert site.generation() == 1
    site.run("maintain", "--force")
    assert site.generation() == 2
    assert site.flagged(samples(True, 20, seed=1) + samples(False, 20, seed=1)) != [True] * 20 + [False] * 20
    report = letter("late", "a report that came after both of the fits had been made and published")
    site.learn([report])
    site.run("rollback")
    assert site.generation() == 1 and all(site.flagged([report, *samples(True, 20, seed=1)]))
    assert "no earlier generation" in site.attempt("rollback").err
    site.run("rollback", 2)
    assert site.generation() == 2


def test_only_the_last_generations_are_kept(trained):
    trained.configure(nightly={"generations": 2})
    for _ in range(2):
        assert trained.attempt("maintain", "--quiet") == (0, "", "")
    assert trained.json("status")["generations"] == [2, 3]


def test_what_is_learned_during_a_run_counts(trained, monkeypatch):
    report, fit = letter("meanwhile", "a report that arrives while the nightly job is busy fitting"), maintain.fit
    with Store(trained.state) as store:

        def interrupted(*arguments, **options):
            learn(trained.config, store, [(read_message(report), True)])
            return fit(*arguments, **options)

        monkeypatch.setattr(maintain, "fit", interrupted)
        assert maintain.maintain(trained.config, store).examples == 600
    assert trained.flagged([report]) == [True]


def test_a_second_run_exits_with_a_clear_message(trained):
    with Store(trained.state) as store, store.maintaining():
        done = subprocess.run(trained.command("maintain"), capture_output=True, text=True)
    assert done.returncode == 2 and "already maintaining" in done.stderr


def test_retention_drops_the_old_and_reports_last():
    now = time.time()

    def example(number, age_days=0, is_report=False):
        return Example(str(number), number, number, (Claim("", number % 2 == 0, now - age_days * 86400, is_report),))

    examples = [example(0, 99, True), example(1, 0, True), *map(example, range(2, 104)), example(104, 99)]
    dropped = expire(Config(nightly=Nightly(retention=Retention(max_examples=100, max_age_days=30))), examples, now)
    assert sorted(int(each.id) for each in dropped) == [2, 3, 4, 5, 104]


def test_maintain_applies_retention(trained):
    trained.configure(nightly={"retention": {"max_examples": 400}})
    assert trained.json("maintain")["expired"] == 200 and sum(trained.counts()) == 400


def test_age_does_not_empty_a_class():
    then, now = time.time(), time.time() + 11 * YEAR
    examples = [Example(str(n), n, n, (Claim("", n < 300, now if n < 300 else then, False),)) for n in range(1500)]
    assert len(expire(Config(), examples, now)) == 200


def test_refits_between_nights_keep_a_rollback_and_the_nightly_generations(trained):
    trained.run("maintain")
    for path in trained.files(samples(True, 4)):
        trained.run("forget", path)
    assert trained.json("status")["generations"] == [2, 4, 5, 6]
    trained.run("rollback", 2)
    trained.learn([], samples(False, 400, seed=2))
    assert trained.generation() == 2


def test_it_works_without_any_rule(trained):
    trained.configure(rules={"disabled": [rule.name for rule in load_rules(Config().rules)]})
    assert trained.json("maintain")["rules"] == [] and all(trained.flagged(samples(True, 10, seed=1)))
