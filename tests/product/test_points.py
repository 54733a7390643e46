"""The rules' points: as written, as they start, and as a site's examples refine them."""

import numpy as np
import pytest
import yaml

from knn_milter.extract.rules import Rule
from knn_milter.nightly.refining import Sample, rule_shares
from tests.samples import samples
from tests.site import letter

THRESHOLD = 0.5


def with_rules(site, **rules):
    path = site.folder / "rules.yaml"
    path.write_text(yaml.safe_dump(rules))
    site.configure(rules={"files": [str(path)]})


def marked(mail):
    return [b"X-Mark: yes\n" + raw for raw in mail]


def on_mark(**points):
    return {"header": {"X-Mark": "^"}, **points}


def with_program(raw):
    head, _, body = raw.partition(b"\n\n")
    sender = b"".join(line + b"\n" for line in head.split(b"\n") if line.startswith((b"From:", b"Subject:")))
    program = b"Content-Type: application/octet-stream; name=invoice.pdf.exe\n\nMZ"
    return b"%bContent-Type: multipart/mixed; boundary=c\n\n--c\n\n%b\n--c\n%b\n--c--\n" % (sender, body, program)


def scores(site, mail):
    return [verdict["score"] for verdict in site.check(mail)]


@pytest.mark.parametrize("points", [0.5, 5, 40, -3, -40])
@pytest.mark.parametrize("is_trained", [False, True])
def test_a_score_is_added_as_written(site, trained, is_trained, points):
    site = trained if is_trained else site
    mail = marked([*samples(False, 10, seed=3), *samples(True, 10, seed=3), letter("hello", "a few words")])
    site.learn(mail[:1], mail[10:11])  # two of them follow a report
    before = scores(site, mail)
    with_rules(site, MARK=on_mark(score=points))
    verdicts = site.check(mail)
    assert [verdict["score"] for verdict in verdicts] == pytest.approx([score + points for score in before], abs=1e-6)
    assert all((verdict["verdict"] == "spam") == (verdict["score"] >= 5) for verdict in verdicts)


def test_no_examples_change_a_score_or_retire_its_rule(site):
    with_rules(site, MARK=on_mark(score=7), NEVER={"body": "never written", "score": 3})
    site.learn(samples(True, 100), marked(samples(False, 100)))
    rules = {rule["name"]: rule for rule in site.json("maintain")["rules"]}
    assert [(rules[name]["retired"], rules[name]["points"]) for name in ("MARK", "NEVER")] == [(False, 7), (False, 3)]


def test_a_decisive_rule_overrules_words_that_are_plain_ham(trained):
    trained.run("maintain")
    verdicts = trained.check([with_program(raw) for raw in samples(False, 10, seed=3)])
    assert {verdict["verdict"] for verdict in verdicts} == {"spam"}
    assert "decisive-rule" in {verdict["reason"] for verdict in verdicts}


def test_a_site_that_mails_programs_teaches_that_rule_to_decide_nothing(trained):
    trained.learn([], [with_program(raw) for raw in samples(False, 30, seed=4)])
    trained.run("maintain")
    assert not any(trained.flagged([with_program(raw) for raw in samples(False, 10, seed=3)]))


def test_several_rules_that_a_new_site_would_flag_decide_until_its_ham_refutes_them(trained):
    with_rules(trained, ONE=on_mark(start=3), OTHER=on_mark(start=3))
    ham = marked(samples(False, 10, seed=3))
    trained.run("maintain")
    assert all(trained.flagged(ham))
    trained.learn([], marked(samples(False, 210, seed=4)))
    trained.run("maintain")
    assert not any(trained.flagged(ham))


def test_one_user_cannot_teach_it_that(trained):
    trained.learn([], [with_program(raw) for raw in samples(False, 10, seed=4)], "--user", "sales@example.com")
    trained.run("maintain")
    other = letter("Minutes", "The minutes of the meeting are attached, with the figures that you asked for.")
    assert trained.flagged([with_program(other)], "--user", "desk@example.com") == [True]


def test_pruning_spares_what_has_had_no_chance(trained):
    with_rules(trained, NEVER={"body": "never written"})
    rules = trained.json("maintain")["rules"]
    unfired = [rule for rule in rules if not rule["spam_hits"] + rule["ham_hits"]]
    assert len(unfired) > 50 and not any(rule["retired"] for rule in unfired)


@pytest.mark.parametrize("is_trained", [False, True])
def test_the_shares_of_a_score_add_up_to_it(site, trained, is_trained):
    site = trained if is_trained else site
    with_rules(site, MARK=on_mark(score=2))
    ham, spam = samples(False, 3, seed=3), samples(True, 3, seed=3)
    site.learn(ham[:1], spam[:1])
    kinds = set()
    for path in site.files([*marked(ham), *spam, with_program(ham[1]), letter("Привет", "Как дела на работе")]):
        explained = site.json("explain", path)
        assert sum(share["points"] for share in explained["shares"]) == pytest.approx(explained["score"], abs=1e-4)
        assert set(explained["rules"]) <= {share["name"] for share in explained["shares"]}
        kinds |= {share["kind"] for share in explained["shares"]}
    assert kinds >= ({"base", "axis", "neighbours", "rule", "step"} if is_trained else {"rule", "step"})


def refined(rule, *groups):
    """Each group is a count, whether it is spam, its margin, the rules that it fires, and perhaps its pull."""
    rules = [rule, Rule("SEEN", signal="SPF_PASS")]
    plain = [(1000, False, -1.0, ()), (1000, True, 1.0, ())]
    rows = [(*group[1:], 1.0)[:4] for group in (*plain, *groups) for _ in range(group[0])]
    spam, margins, fired, pull = zip(*rows, strict=True)
    hits = np.array([[each.name in names for each in rules] for names in fired])
    sample = Sample(np.array(margins), hits, np.array(spam), np.array(pull), np.array(pull) == 1)
    return rule.start * rule_shares(rules, sample, THRESHOLD)[rule.name]


def test_examples_move_a_rules_points_but_never_its_sign():
    rule = Rule("R", start=3)
    alone = refined(rule)
    assert 0.6 <= alone < 1.5
    assert refined(rule, (30, True, 0.1, ("R",))) > alone + 1
    assert 0 <= refined(rule, (30, False, 0.4, ("R",))) < 0.3
    assert refined(rule, (30, False, -1.0, ("R",))) < 0.3
    assert refined(rule, (30, False, -1.0, ("R",)), (300, True, 1.0, ("R",))) == pytest.approx(alone, abs=0.2)
    assert refined(rule, (30, False, 0.4, ("R",), 1 / 300)) > alone - 0.3


@pytest.mark.parametrize("start", [-2, 2])
@pytest.mark.parametrize("mistake", [(200, True, 0.0), (200, False, 0.7)])
def test_having_signals_is_not_learned_as_being_a_mistake(start, mistake):
    rule = Rule("R", signal="DMARC_PASS", start=start)
    assert refined(rule, (*mistake, ("R", "SEEN"))) == pytest.approx(start, abs=0.15)


def test_a_signal_is_refined_by_what_tells_the_reported_mail_apart():
    rule = Rule("R", signal="CLIENT_LISTED", start=3)
    assert refined(rule, (30, False, 0.3, ("R", "SEEN")), (30, True, 0.3, ("SEEN",))) < 1


def test_rescues_do_not_end_a_decisive_signal():
    """The spam that it catches is never reported, so its examples are all its mistakes."""
    assert refined(Rule("R", signal="DMARC_REFUSED", start=6), (30, False, -1.0, ("R",))) == 6
