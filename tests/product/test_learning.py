"""What `learn` and `forget` do to verdicts."""

import subprocess
import time
from datetime import datetime

import pytest

from benchmarks.campaign import changed_copy
from tests.samples import samples
from tests.site import letter

GTUBE = letter("test", "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X")
PITCH = letter(
    "Re: notes from the workshop",
    "Hello colleague, our orchard cooperative quietly leases beehives, lavender fields and walnut groves to patient "
    "savers, who then collect honey dividends every autumn. Reserve your hive at http://hives.example/a1 before frost.",
    "desk@hives.example",
)


def copies_of(message):
    return [changed_copy(message, seed) for seed in range(20)]


def test_with_nothing_learned_only_the_rules_flag(site):
    verdicts = site.check([GTUBE, *samples(False, 50), *samples(True, 50)])
    assert [verdict["verdict"] == "spam" for verdict in verdicts[:51]] == [True] + [False] * 50
    assert {verdict["reason"] for verdict in verdicts[1:]} == {"untrained", "rules"}
    assert sum(verdict["verdict"] == "spam" for verdict in verdicts[51:]) > 15
    assert not site.state.exists()


def test_spam_alone_flags_no_ham(site):
    site.learn(spam=samples(True, 150))
    assert not any(site.flagged(samples(False, 200, seed=1)))


@pytest.mark.parametrize(("spam", "ham"), [(30, 30), (673, 199), (600, 30), (30, 600)])
def test_learning_alone_gives_a_working_filter(site, spam, ham):
    site.run("learn", "--spam", *site.files(samples(True, spam)))
    site.run("learn", "--ham", *site.files(samples(False, ham)))
    assert sum(site.flagged(samples(True, 200, seed=1))) > 140
    assert not any(site.flagged(samples(False, 200, seed=1)))


def test_learn_twice_then_flip_then_forget(site):
    (path,) = site.files([PITCH])
    seen = []
    for words in (["learn", "--spam"], ["learn", "--spam"], ["learn", "--ham"], ["forget"]):
        site.run(*words, path)
        seen.append(site.counts())
    assert seen == [(1, 0), (1, 0), (0, 1), (0, 0)]


def test_a_piped_report_counts_at_once_and_loads_no_numpy(trained):
    command = trained.command("learn", "--spam", "-")
    done = subprocess.run([command[0], "-X", "importtime", *command[1:]], input=PITCH, capture_output=True, check=True)
    assert b"numpy" not in done.stderr
    assert trained.flagged([PITCH]) == [True]


def test_one_report_stops_a_campaign_until_it_is_forgotten(trained):
    copies, ham = copies_of(PITCH), samples(False, 200, seed=1)
    assert not any(trained.flagged(copies))
    trained.learn(spam=[PITCH])
    assert all(trained.flagged(copies)) and not any(trained.flagged(ham))
    trained.run("maintain")
    assert all(trained.flagged(copies)) and not any(trained.flagged(ham))
    trained.run("forget", trained.check([PITCH])[0]["id"])
    assert not any(trained.flagged(copies))


def test_forgetting_a_fresh_report_restores_every_score(trained):
    mail = [PITCH, *samples(True, 10, seed=1)]
    before = [verdict["score"] for verdict in trained.check(mail)]
    trained.learn(spam=[PITCH])
    trained.run("forget", *trained.files([PITCH]))
    assert [verdict["score"] for verdict in trained.check(mail)] == before


def test_near_copies_follow_a_report_before_there_is_a_model(site):
    site.learn(spam=[PITCH])
    assert {verdict["reason"] for verdict in site.check(copies_of(PITCH))} == {"near-copy"}


def test_rescued_ham_stays_rescued(trained):
    (wanted,) = samples(True, 1, seed=7)
    assert all(trained.flagged(copies_of(wanted)))
    trained.learn(ham=[wanted])
    assert not any(trained.flagged(copies_of(wanted)))
    trained.run("maintain")
    assert not any(trained.flagged(copies_of(wanted)))


def test_attachment_only_spam_does_not_flag_an_empty_ham(trained):
    attached = b"From: x@spam.example\nContent-Type: application/pdf; name=a.pdf\n\nJVBERi0xLjQK\n"
    trained.learn(spam=[attached])
    assert trained.flagged([attached, letter("", "", "colleague@example.com")]) == [True, False]


def test_users_who_disagree_each_get_their_way(trained):
    first, second, third = copies_of(PITCH)[:3]
    next_issue = letter(
        "Winter at the orchard", "Our orchard cooperative is pruning walnut groves.", "desk@hives.example"
    )
    trained.learn([], [first], "--user", "Fan@example.com")
    trained.learn([second], [], "--user", "foe@example.com")
    for _ in range(2):
        assert trained.flagged([third, next_issue], "--user", "fan@example.com") == [False, False]
        assert trained.flagged([third, next_issue], "--user", "foe@example.com") == [True, True]
        trained.run("maintain")


def test_forgetting_a_user_leaves_what_others_said(site):
    site.learn([], [PITCH], "--user", "a@example.com")
    site.learn([PITCH, GTUBE], [], "--user", "b@example.com")
    assert site.counts() == (2, 0)
    site.run("forget", "--user", "B@example.com")
    assert site.counts() == (0, 1)
    site.run("forget", "--since", "2999-01-01")
    assert site.counts() == (0, 1)
    site.run("forget", "--since", "2000-01-01")
    assert site.counts() == (0, 0)


def test_forgetting_nearly_everything_leaves_an_untrained_model(trained):
    trained.run("forget", *trained.files(samples(True, 300) + samples(False, 290)))
    assert not trained.json("status")["model"]["trained"]
    assert not {verdict["reason"] for verdict in trained.check(samples(True, 20))} & {"vote", "near-copy"}


def test_importing_a_folder_again_keeps_a_later_report(trained):
    trained.learn([], samples(True, 1), "--user", "a@example.com")
    trained.train()
    assert trained.counts() == (299, 301)


def test_an_import_into_a_big_model_counts_without_a_refit(site):
    site.train(1100, 1100)
    assert not any(site.flagged([PITCH]))
    site.learn([*copies_of(PITCH), *samples(True, 150, seed=2)], samples(False, 150, seed=2))
    assert site.flagged([PITCH]) == [True] and site.generation() == 1


def test_mail_in_an_unknown_language_is_unsure(trained):
    text = "Вчера вечером мы долго обсуждали расписание поездов и решили выехать пораньше, чтобы успеть к обеду."
    (verdict,) = trained.check([letter("Расписание", text)])
    assert (verdict["verdict"], verdict["reason"]) == ("unsure", "unfamiliar")


def test_innocent_padding_that_the_reader_never_sees_does_not_help(trained):
    innocent = " ".join(trained.json("explain", path)["text"] for path in trained.files(samples(False, 5)))
    spam = next(each for each in samples(True, 50, seed=1) if b"text/html" not in each and b"base64" not in each)
    head, _, text = spam.partition(b"\n\n")
    head = b"".join(line + b"\n" for line in head.splitlines() if not line.lower().startswith(b"content-"))
    hidden = head + b'Content-Type: text/html\n\n<div style="display:none">%b</div>%b' % (innocent.encode(), text)
    alternative = head + (
        b"Content-Type: multipart/alternative; boundary=b\n\n--b\n\n%b\n--b\nContent-Type: text/html\n\n%b\n--b--\n"
    ) % (innocent.encode(), text)
    assert trained.flagged([spam, hidden, alternative]) == [True] * 3


def test_the_date_is_no_feature(trained):
    dates = ("Mon, 3 Jan 2005 10:00:00 +0100", "Thu, 24 Dec 2026 23:59:11 +0100")
    first, second = trained.check([letter("a", "some words", headers=f"Date: {date}\n") for date in dates])
    assert first["score"] == second["score"] and first["id"] != second["id"]


@pytest.mark.parametrize("spam", [True, False])
def test_an_import_of_one_class_refits_a_big_model(site, spam):
    site.train(1100, 1100)
    site.run("learn", "--spam" if spam else "--ham", *site.files(samples(spam, 500, seed=2)))
    assert site.generation() == 2
    assert sum(site.flagged(samples(True, 100, seed=1))) > 95 and not any(site.flagged(samples(False, 100, seed=1)))


def test_a_run_of_one_class_moves_the_weights_less_and_less(trained):
    probe = letter("minutes", "some ordinary words about the weather")
    scores = [trained.check([probe])[0]["score"]]
    for start in (0, 30, 60):
        for number in range(start, start + 30):
            text = " ".join(f"{word}{chr(97 + number % 26)}{chr(97 + number // 26)}" for word in ("fox", "owl", "elk"))
            trained.learn([], [letter(text, text, f"a@{number}.test", f"X-{number}: {text}\n")])
        scores.append(trained.check([probe])[0]["score"])
    assert abs(scores[3] - scores[2]) < abs(scores[1] - scores[0]) / 2


def test_learning_a_small_folder_again_changes_nothing(trained):
    folder = samples(False, 50)
    trained.learn(folder[:1], [], "--user", "a@example.com")
    since = datetime.now().isoformat()
    trained.learn([], folder)
    trained.run("forget", "--since", since)
    assert trained.counts() == (301, 299)


def test_forgetting_a_flip_restores_the_label(trained):
    since = datetime.now().isoformat()
    trained.learn([], samples(True, 1))
    trained.run("forget", "--since", since)
    assert trained.counts() == (300, 300) and trained.flagged(samples(True, 1)) == [True]


def test_a_user_name_that_is_not_utf_8_does_no_harm(trained):
    trained.learn([PITCH], [], "--user", "j\udcfcrgen@example.com")
    trained.run("maintain")
    assert trained.flagged([PITCH]) == [True]


def test_two_first_imports_at_once_leave_a_model(site):
    indexes = site.index(spam=samples(True, 600)), site.index(ham=samples(False, 100))
    with subprocess.Popen(site.command("learn", "--index", indexes[0])):
        time.sleep(0.3)
        subprocess.run(site.command("learn", "--index", indexes[1]), check=True)
    assert site.json("status")["model"]["trained"]
