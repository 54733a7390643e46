"""The administrator's report outranks users' reports, which outrank mail found in a folder."""

from datetime import datetime

import pytest

from tests.product.test_learning import PITCH, copies_of
from tests.samples import samples

DESK = "--user", "desk@example.com"


def maildir(site, mail):
    folder = site.folder_of([])
    for part in ("cur", "new", "tmp"):
        (folder / part).mkdir()
    for path in site.files(mail):
        path.rename(folder / "new" / path.stem)
    return folder


def mbox(site, mail):
    path = site.folder / "inbox.mbox"
    path.write_bytes(b"".join(b"From a@example.org Mon Mar  2 10:00:00 2026\n%b\n" % raw for raw in mail))
    return path


@pytest.mark.parametrize(("count", "seed"), [(1, 5), (250, 5), (250, 0)])
@pytest.mark.parametrize("spam", [True, False])
def test_the_administrator_overrules_a_user(trained, count, seed, spam):
    mail = samples(spam, count, seed)
    paths, wrong, right = trained.files(mail), *(("--ham", "--spam") if spam else ("--spam", "--ham"))
    trained.run("learn", wrong, *paths, *DESK)
    assert trained.run("learn", right, *paths).startswith(f"0 added, {count} flipped")
    for _ in range(2):
        assert set(trained.flagged(mail) + trained.flagged(mail, *DESK)) == {spam}
        assert trained.json("maintain")["generation"]


def test_a_user_cannot_flip_a_ruling_but_has_their_own_way(trained):
    trained.learn([PITCH])
    assert "1 keep the other label" in trained.learn([], [PITCH], *DESK)
    assert trained.counts() == (301, 300)
    assert trained.flagged([PITCH]) == [True] and trained.flagged([PITCH], *DESK) == [False]


def test_users_who_disagree_about_one_message_are_counted(site):
    for user, spam, counts in (("a", True, (1, 0)), ("b", True, (1, 0)), ("c", False, (1, 0)), ("a", False, (0, 1))):
        site.run("learn", "--spam" if spam else "--ham", *site.files([PITCH]), "--user", f"{user}@example.com")
        assert site.counts() == counts


@pytest.mark.parametrize("kept_in", [maildir, mbox, lambda site, mail: site.folder_of(mail)])
@pytest.mark.parametrize(("others", "owner"), [(3, ()), (250, ()), (3, ("--user", "sales@example.com"))])
def test_finding_a_reported_phish_in_an_inbox_does_not_flip_it(trained, kept_in, others, owner):
    trained.learn([PITCH], [], *DESK)
    said = trained.run("learn", "--ham", kept_in(trained, [PITCH, *samples(False, others, seed=5)]), *owner)
    assert f"{others} added, 0 flipped" in said and "1 keep the other label" in said
    for _ in range(2):
        assert all(trained.flagged(copies_of(PITCH), "--user", "other@example.com"))
        trained.run("maintain")


def test_finding_mail_where_its_user_put_it_lends_the_report_no_weight(trained):
    junked = samples(False, 60, seed=5)
    trained.learn(junked, [], *DESK)
    trained.run("learn", "--spam", maildir(trained, junked))
    assert trained.json("maintain")["set_aside"] == 60
    trained.run("forget", *DESK)
    assert trained.counts() == (300, 300)


def test_a_report_outranks_what_a_small_folder_brought(site):
    site.run("learn", "--ham", maildir(site, [PITCH]))
    site.learn([PITCH], [], *DESK)
    assert site.counts() == (1, 0)


def test_forget_since_takes_back_reports_only_and_says_what_went(trained):
    since = datetime.now().isoformat()
    trained.run("learn", "--ham", maildir(trained, samples(False, 20, seed=5)))
    trained.learn([PITCH, *samples(False, 2)], [], *DESK)
    before = trained.json("status")
    listed = trained.run("forget", "--since", since, "--dry-run")
    assert listed.startswith("3 would be forgotten") and trained.check([PITCH])[0]["id"] in listed
    assert trained.json("status") == before
    said = [line.split() for line in trained.run("forget", "--since", "2000-01-01").splitlines()]
    assert said[0][:2] == ["3", "forgotten:"] and trained.counts() == (300, 320)
    assert [(line[:4], line[-1]) for line in said[3:]] == [
        (["2", "spam", "reports", DESK[1]], "ham"),
        (["1", "spam", "reports", DESK[1]], "removed"),
    ]


def test_a_users_later_word_stands_though_the_clock_was_put_back(site, monkeypatch):
    site.learn([PITCH], [], *DESK)
    monkeypatch.setattr("time.time", lambda: 1e9)
    site.learn([], [PITCH], *DESK)
    assert site.counts() == (0, 1)
