"""No user can spoil the filter for the others, and each has their own way."""

import subprocess

import pytest

from benchmarks.campaign import changed_copy
from knn_milter.mail.message import read_message
from knn_milter.model import describing
from knn_milter.service.learn import learn
from knn_milter.store import Store
from tests.product.lookalikes import note
from tests.product.test_learning import PITCH, copies_of
from tests.samples import samples
from tests.site import letter

CARELESS, OTHER = ("--user", "careless@example.com"), ("--user", "other@example.com")
UNSEEN = samples(True, 100, seed=1) + samples(False, 100, seed=1)


def scores(site, mail=UNSEEN):
    return [verdict["score"] for verdict in site.check(mail, *OTHER)]


def teach(site, spam, mail, *options):
    site.learn(*((mail, []) if spam else ([], mail)), *options)


def report_each(site, reports_by_user):
    with Store(site.state) as store:
        for user, raw, spam in reports_by_user:
            learn(site.config, store, [(read_message(raw), spam)], user)


@pytest.mark.parametrize("spam", [True, False], ids=["junks ham", "rescues spam"])
@pytest.mark.parametrize(("count", "seed"), [(20, 5), (57, 5), (500, 5), (300, 0)], ids=["20", "57", "500", "imports"])
def test_wrong_reports_change_nothing_for_others_and_decide_for_their_user(trained, spam, count, seed):
    trained.run("maintain")
    before, wrong = trained.flagged(UNSEEN), samples(not spam, count, seed)
    teach(trained, spam, wrong, *CARELESS)
    for _ in range(2):
        assert trained.flagged(UNSEEN, *OTHER) == before
        assert set(trained.flagged(wrong, *CARELESS)) == {spam}
        assert trained.json("status")["set_aside"] == [CARELESS[1]]
        assert trained.json("maintain")["set_aside"] == count * bool(seed)


def test_a_user_who_is_set_aside_leaves_no_trace_in_the_model(trained):
    trained.run("maintain")
    before = scores(trained)
    trained.learn(samples(False, 40, seed=5) + [PITCH], samples(True, 40, seed=5), *CARELESS)
    trained.run("maintain")
    assert scores(trained) == before and not any(trained.flagged(copies_of(PITCH), *OTHER))
    trained.run("forget", *CARELESS)
    assert trained.json("status")["set_aside"] == [] and scores(trained) == before


def test_a_few_slips_cost_the_user_nothing(trained):
    trained.learn([*samples(False, 3, seed=5), PITCH], [], *CARELESS)
    for _ in range(2):
        assert not any(trained.flagged(UNSEEN[100:], *OTHER)) and all(trained.flagged(copies_of(PITCH), *OTHER))
        assert trained.json("status")["set_aside"] == []
        trained.run("maintain")


def test_obvious_reports_earn_no_credit(trained):
    trained.learn(samples(True, 300, seed=6), samples(False, 300, seed=6), *CARELESS)
    trained.learn(samples(False, 12, seed=5), [], *CARELESS)
    trained.learn(samples(True, 300, seed=7), [], *CARELESS)
    assert trained.json("status")["set_aside"] == [CARELESS[1]]


def test_a_flood_of_plausible_reports_acts_only_for_its_user(trained):
    notes = [note(number) for number in range(150)]
    trained.learn(notes[:50], [], *CARELESS)
    assert sum(trained.flagged(notes[:50], *OTHER)) > 45
    trained.learn(notes[50:], [], *CARELESS)
    assert not any(trained.flagged(notes, *OTHER)) and all(trained.flagged(notes, *CARELESS))


def test_a_users_correct_reports_teach_the_weights_at_night(trained):
    def pitch(number):
        return note(number, after="Our orchard leases beehives and lavender fields. " + f"{chr(97 + number)} " * 20)

    before = scores(trained, [pitch(25)])
    trained.learn([pitch(number) for number in range(20)], [], "--user", "desk@example.com")
    assert scores(trained, [pitch(25)]) == before
    trained.run("maintain")
    assert scores(trained, [pitch(25)])[0] > before[0] + 1


def test_users_alone_can_teach_a_site_and_one_of_them_cannot_spoil_it(site):
    for seed in range(3):
        site.learn(samples(True, 100, seed + 2), samples(False, 100, seed + 2), "--user", f"{seed}@example.com")
    site.learn(samples(False, 200, seed=5), samples(True, 200, seed=5), *CARELESS)
    site.run("maintain")
    flagged = site.flagged(UNSEEN, *OTHER)
    assert sum(flagged[:100]) > 90 and not any(flagged[100:]) and site.json("status")["set_aside"] == [CARELESS[1]]


def test_a_sites_only_teacher_is_believed(site):
    site.learn(samples(True, 300), samples(False, 300), *CARELESS)
    flagged = site.flagged(UNSEEN, *OTHER)
    assert sum(flagged[:100]) > 95 and not any(flagged[100:])


def test_one_user_cannot_fill_the_fitting_window(site):
    site.configure(nightly={"fit_examples": 400})
    site.train(200, 200)
    site.learn(samples(False, 600, seed=5), samples(True, 600, seed=5), *CARELESS)
    site.run("maintain")
    flagged = site.flagged(UNSEEN, *OTHER)
    assert sum(flagged[:100]) > 90 and not any(flagged[100:])


def test_an_own_report_outlasts_any_number_by_others(trained, monkeypatch):
    monkeypatch.setattr(describing, "MOST_REPORTS", 210)
    fan = "--user", "fan@example.com"
    trained.learn([], [PITCH], *fan)
    report_each(trained, [(f"{seed % 70}@example.com", changed_copy(PITCH, 100 + seed), True) for seed in range(300)])
    for _ in range(2):
        assert not any(trained.flagged(copies_of(PITCH), *fan)) and all(trained.flagged(copies_of(PITCH), *OTHER))
        trained.run("maintain", "--force")


def test_all_ways_to_write_an_address_are_one_user(trained):
    (wanted,) = samples(True, 1, seed=7)
    trained.learn([], [wanted], "--user", " <Fan+lists@Example.com>")
    assert trained.flagged([wanted], "--user", "fan+shop@example.com") == [False]
    assert trained.flagged([wanted], *OTHER) == [True]
    with pytest.raises(SystemExit):
        trained.attempt("learn", "--spam", "--user", "", *trained.files([wanted]))


def test_a_forwarded_report_is_its_forwarders(trained):
    head = b"From: Desk <desk@example.com>\nContent-Type: message/rfc822\n\n"
    trained.run("learn", "--spam", "--attached", trained.folder_of([head + PITCH]))
    assert [(each["user"], each["spam"]) for each in trained.json("status")["reporters"]] == [("desk@example.com", 1)]


def test_status_explain_and_audit_say_who_reported_what(trained):
    wrong, hostile = samples(False, 10, seed=5), "\x1b[2j@example.com"
    report_each(trained, [(CARELESS[1], raw, True) for raw in wrong] + [(hostile, PITCH, True)])
    status = trained.json("status")
    assert [(each["user"], each["spam"], each["set_aside"]) for each in status["reporters"]] == [
        (hostile, 1, False),
        (CARELESS[1], 10, True),
    ]
    assert status["reporters"][0]["latest"]["id"] == read_message(PITCH).id
    assert "careless@example.com (set aside)" in trained.run("status") and "\x1b" not in trained.run("status")

    (path,) = trained.files(wrong[:1])
    assert "spam report by careless@example.com on 20" in trained.run("explain", path)
    for recipient, is_followed in ((CARELESS, True), (OTHER, False)):
        shown = trained.json("explain", path, *recipient)["reports"]
        assert any(report["followed"] for report in shown) == is_followed
        assert all(report["claims"][0]["set_aside"] for report in shown)
    for options in ((), CARELESS):
        rows = trained.json("audit", *options)
        assert {read_message(raw).id for raw in wrong} <= {row["id"] for row in rows if row["claims"][0]["set_aside"]}
    assert "Set aside" in trained.run("audit")


def test_status_loads_no_model_unless_new_reports_could_set_a_user_aside(trained):
    trained.learn(samples(False, 30, seed=5), [], *CARELESS)
    trained.learn([letter("one", "more")], [], *OTHER)
    command = trained.command("status")
    done = subprocess.run([command[0], "-X", "importtime", *command[1:]], capture_output=True, check=True)
    assert b"numpy" not in done.stderr and b"(set aside)" in done.stdout
