"""The commands' output and exit codes."""

import json
import os
import pty
import shlex
import subprocess
import termios

import pytest

from knn_milter import cli
from tests.samples import samples
from tests.site import Site, letter


def test_check_exits_1_for_spam_0_for_ham_and_2_for_errors(trained):
    spam, ham = trained.files(samples(True, 1, seed=1) + samples(False, 1, seed=1))
    assert [trained.attempt("check", *paths).status for paths in ([ham], [ham, spam], [])] == [0, 1, 2]
    done = trained.attempt("check", trained.folder / "absent", spam)
    assert done.status == 2 and "absent" in done.err and done.out.startswith("spam")


def test_bulk_check_keeps_the_order_and_the_scores_of_single_checks(trained):
    mail = samples(True, 500, seed=1) + samples(False, 500, seed=1)
    paths = trained.files(mail)
    done = subprocess.run(trained.command("check", "--json", *paths), capture_output=True)
    verdicts = list(map(json.loads, done.stdout.splitlines()))
    assert [verdict["source"] for verdict in verdicts] == list(map(str, paths))
    assert [each["score"] for each in verdicts[::50]] == [each["score"] for each in trained.check(mail[::50])]
    assert len({verdict["score"] for verdict in verdicts}) > 990
    assert all(
        (each["score"] >= 5) == (each["verdict"] == "spam") == (each["vote"] >= each["theta"]) for each in verdicts
    )


def test_learn_names_an_unreadable_file_and_goes_on(site):
    done = site.attempt("learn", "--spam", site.folder / "absent", *site.files(samples(True, 2)))
    assert done.status == 2 and "absent" in done.err and site.counts() == (2, 0)


@pytest.mark.parametrize("words", [["learn"], ["learn", "--spam"], ["learn", "file"], ["forget"], ["forget", "0" * 32]])
def test_a_command_with_nothing_to_work_on_says_so(site, words):
    done = site.attempt(*words)
    assert done.status == 2 and done.err.startswith("knn-milter: ") and "Traceback" not in done.err


def test_explain_shows_the_precedents(trained):
    facts = trained.json("explain", *trained.files(samples(True, 1, seed=1)))
    assert facts["verdict"] == "spam" and facts["subject"] and facts["text"] and len(facts["axes"]) == 5
    similarities = [neighbour["similarity"] for neighbour in facts["neighbours"]]
    assert len(similarities) == 15 and similarities == sorted(similarities, reverse=True)
    assert facts["neighbours"][0]["label"] == "spam" and facts["neighbours"][0]["subject"]


def test_mail_cannot_drive_the_terminal(trained):
    out = trained.run("explain", *trained.files([letter("=?utf-8?q?a=C2=9B31m=1B[2Jb?=", "x\x1b]0;y\x07")]))
    assert out.replace("\n", "").isprintable()


def test_a_fixed_theta_and_k_apply_at_once(trained):
    trained.configure(model={"theta": 0.6, "k": 4})
    facts = trained.json("explain", *trained.files(samples(True, 1, seed=1)))
    assert facts["theta"] == pytest.approx(0.6) and len(facts["neighbours"]) == 4


def test_an_export_reads_back_with_labels_users_and_scores(trained, tmp_path):
    trained.learn([letter("a", "b")], [], "--user", "a@example.com")
    trained.run("export", tmp_path / "out")
    assert (tmp_path / "out").stat().st_mode & 0o077 == 0
    assert trained.attempt("export", tmp_path / "out").status == 2
    restored = Site(tmp_path / "restored")
    restored.run("learn", "--index", tmp_path / "out/index")
    assert restored.counts() == (301, 300) and all(restored.flagged(samples(True, 20, seed=1)))
    restored.run("forget", "--user", "a@example.com")
    assert restored.counts() == (300, 300)


@pytest.mark.parametrize(("protocol", "scored"), [("folds", 600), ("blocks", 400), ("feedback", 600)])
def test_evaluate_leaves_the_store_alone(trained, protocol, scored):
    before = (trained.state / "data.mdb").read_bytes()
    figures = trained.json("evaluate", "--protocol", protocol, "--parts", 3)
    assert figures["spam"] + figures["ham"] == scored and figures["false_positives"] == 0
    low, high = figures["one_minus_auc_interval"]
    assert low <= figures["one_minus_auc"] <= high < 5
    missed = [row["spam_missed"] for row in figures["by_theta"]]
    assert missed == sorted(missed) and [row["k"] for row in figures["by_k"]][:3] == [1, 2, 3]
    assert (trained.state / "data.mdb").read_bytes() == before


def test_evaluate_and_audit_find_planted_mistakes(site):
    index = site.index(samples(True, 200), samples(False, 200) + samples(True, 3, seed=5))
    planted = {line.split()[1] for line in index.read_text().splitlines()[-3:]}
    assert {row["source"] for row in site.json("audit", "--index", index)} == planted
    table = site.run("evaluate", "--index", index, "--parts", 3)
    assert "1-AUC" in table and any(name in table for name in planted) and not site.state.exists()


def test_the_papers_classifier_is_a_setting(trained):
    trained.configure(model={"classifier": "paper"})
    trained.run("maintain")
    facts = trained.json("explain", *trained.files(samples(True, 1, seed=1)))
    assert len(facts["neighbours"]) == 3 and facts["theta"] == pytest.approx(0.7)
    assert (
        sum(trained.flagged(samples(True, 100, seed=1))) > 70 > 10 > sum(trained.flagged(samples(False, 100, seed=1)))
    )


def test_long_work_shows_progress_at_a_terminal_only(site):
    index = site.index(samples(True, 6000), samples(False, 6000))
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    with subprocess.Popen(site.command("learn", "--index", index), stderr=theirs):
        os.close(theirs)
        shown = b""
        try:
            while True:
                shown += os.read(ours, 4096)
        except OSError:
            os.close(ours)
    assert b"messages" in shown
    assert subprocess.run(site.command("learn", "--index", index), capture_output=True).stderr == b""


@pytest.mark.parametrize("command", cli.COMMANDS)
def test_help_loads_nothing_heavy(site, command):
    python, *words = site.command(command, "--help")
    done = subprocess.run([python, "-X", "importtime", *words], capture_output=True, text=True, check=True)
    assert done.stdout.startswith("usage: knn-milter") and "llvmlite" not in done.stderr


def test_a_closed_or_full_output_is_not_taken_for_spam(trained):
    command = shlex.join(trained.command("check", *trained.files(samples(False, 1))))
    closed, full = (subprocess.run(f"{command} {to}", shell=True, capture_output=True) for to in (">&-", ">/dev/full"))
    assert (closed.returncode, full.returncode) == (0, 2) and full.stderr.count(b"\n") == 1
