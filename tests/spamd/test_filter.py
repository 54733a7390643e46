"""`filter`, by itself and under real delivery agents with the recipes of docs/delivery.md."""

import os
import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from knn_milter.front.headers import shown
from tests.milter.mail import HAM, SPAM, note, status
from tests.spamd.clients import agent

MANUAL = (Path(__file__).parents[2] / "docs/delivery.md").read_text()
FORGED = b"X-Spam-Status: No, forged\n"
AWKWARD = b"From a@example.org Mon Jan  5 09:00:00 2026\n" + FORGED + note(body=b"From me\r\n>From you\n\0\xff")[:-1]


def filtered(command, raw, **options):
    return subprocess.run(command, input=raw, **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options)


def test_a_large_crlf_message_gets_the_verdict_of_check_and_keeps_its_bytes_and_its_id(taught):
    raw = SPAM[0].replace(b"\n", b"\r\n") + b"\r\n" * (2 << 20)
    done = filtered(taught.command("filter"), FORGED.replace(b"\n", b"\r\n") + raw)
    before, after = taught.check([raw, done.stdout])
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout.endswith(raw)
    assert status(done.stdout).startswith(f"Yes, score={shown(before['score'])} ")
    assert (after["id"], after["score"]) == (before["id"], before["score"])


def cut_store(site):
    os.truncate(site.state / "data.mdb", 20_000)


@pytest.mark.parametrize(
    ("harm", "options", "cause"),
    [
        (lambda site: site.settings.write_text("milter: {wrokers: 3}"), [], "did you mean"),
        (lambda site: site.settings.unlink(), [], "cannot read"),
        (lambda site: (site.state / "data.mdb").write_bytes(b"junk" * 9000), [], "damaged"),
        (cut_store, [], "damaged"),
        (lambda _: None, ["--ip", "nowhere"], "--ip must be"),
        (lambda _: None, ["--usr", "ann"], "unrecognized arguments"),
    ],
)
def test_after_an_error_the_message_is_passed_on_unchanged(site, harm, options, cause):
    harm(site)
    done = filtered(site.command("filter", *options), AWKWARD)
    assert (done.returncode, done.stdout) == (0, AWKWARD)
    assert cause in done.stderr.decode()


@pytest.mark.parametrize("fault", ["1 / 0", "os.kill(os.getpid(), signal.SIGKILL)", "time.sleep(100)"])
def test_a_bug_a_crash_or_a_hang_after_some_output_loses_nothing(fault):
    program = (
        "import os, signal, sys, time; from knn_milter.cli import unharmed; unharmed.PATIENCE_SECONDS = 1;"
        f"sys.exit(unharmed.pass_on(lambda: [print('half', flush=True), os.write(1, b'stray'), {fault}]))"
    )
    done = filtered([sys.executable, "-c", program], AWKWARD)
    assert (done.returncode, done.stdout) == (0, AWKWARD)


def test_a_closed_standard_error_adds_no_words_and_a_full_disk_is_no_success(site):
    command = site.command("filter", "--ip", "nowhere")
    assert filtered(["sh", "-c", '"$@" 2>&-', "sh", *command], AWKWARD).stdout == AWKWARD
    with open("/dev/full", "wb") as full:
        assert filtered(command, AWKWARD, stdout=full).returncode == os.EX_TEMPFAIL


@pytest.mark.parametrize(("name", "start"), [("procmail", ":0fw"), ("maildrop", "xfilter")])
def test_an_agent_files_spam_by_the_manuals_recipe(taught, tmp_path, name, start):
    recipe = textwrap.dedent(re.search(rf"(?m)^    {start}.*\n(?:(?:    .*)?\n)+", MANUAL)[0])
    keep = [f"{key}={os.environ[key]}" for key in ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR") if key in os.environ]
    recipe = recipe.replace("knn-milter", shlex.join(["env", *keep, *taught.command()])).replace("$HOME", str(tmp_path))
    inbox, rules = tmp_path / "Maildir", tmp_path / "rules"
    for folder in (inbox, inbox / ".Junk"):
        agent("maildirmake.maildrop", folder, check=True)
    rules.write_text(f'DEFAULT="{inbox}/"\n{recipe}')
    rules.chmod(0o600)
    for raw, folder in ((FORGED + SPAM[0], inbox / ".Junk"), (b"X-Spam-Flag: YES\n" + HAM[0], inbox)):
        done = agent(name, *(["-m"] if name == "procmail" else []), rules, input=raw)
        assert (done.returncode, done.stderr) == (0, b"")
        (copy,) = (path.read_bytes() for path in (folder / "new").iterdir())
        assert "forged" not in status(copy)
        assert copy.rstrip(b"\n").endswith(raw.partition(b"\n")[2].rstrip(b"\n"))
