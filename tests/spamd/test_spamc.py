"""Debian's spamc gets what `check` and `filter` give, and teaches where it may."""

import json
import os
import pwd
import subprocess
import zlib

import pytest

from knn_milter.front.headers import shown
from tests.milter import faults
from tests.milter.mail import GTUBE, HAM, SPAM, note, status, values
from tests.servers.process import free_port, wait_for
from tests.spamd.clients import Spamd, request

ANN, BOB = "ann@example.com", "bob@example.com"
ME = pwd.getpwuid(os.getuid()).pw_name


def test_every_command_gives_the_verdict_of_check(taught, spamd):
    assert spamd.spamc("-K").returncode == 0
    mail = SPAM + HAM + [note(body=GTUBE)]
    verdicts = taught.check(mail)
    assert {"spam", "ham"} <= {each["verdict"] for each in verdicts}
    for raw, verdict in zip(mail, verdicts, strict=True):
        is_spam, score = verdict["verdict"] == "spam", shown(verdict["score"])
        line = f"{score}/5.0\n"
        done = spamd.spamc("-c", input=raw)
        assert (done.returncode, done.stdout.decode()) == (is_spam, line)
        assert spamd.spamc("-y", input=raw).stdout.decode() == ",".join(verdict["rules"])
        report = spamd.spamc("-R", input=raw).stdout.decode()
        assert report.startswith(f"{line}{'Yes' if is_spam else 'No'}, score={score} ")
        assert spamd.spamc("-r", input=raw).stdout.decode() == (report if is_spam else "")
        assert status(spamd.spamc(input=raw).stdout) == " ".join(report.split()[1:])


def test_the_message_comes_back_as_filter_writes_it(taught, spamd):
    raw = b"From a@example.org Mon Jan  5 09:00:00 2026\nX-Spam-Flag: NO\n" + SPAM[0]
    assert spamd.spamc(input=raw).stdout == subprocess.check_output(taught.command("filter"), input=raw)


SHAPES = {
    "crlf": note(body=GTUBE).replace(b"\n", b"\r\n"),
    "mixed line ends": b"Subject: a\n\r\n" + GTUBE + b"\n\nmore\n",
    "binary": note(body=GTUBE + b"\n" + bytes(range(256)) * 9),
    "large": note(body=GTUBE + b"\n" + b"padding line\n" * 700_000),
    "long head": note(b"X-Padding: some words\n" * 100_000, GTUBE),
    "one long field": b"X-Padding: " + b"a" * (3 << 20) + b"\n" + note(body=GTUBE),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_mail_of_any_shape_is_judged_and_comes_back_whole(spamd, shape):
    raw = SHAPES[shape]
    marked = spamd.spamc(input=raw).stdout
    assert marked.startswith(b"X-Spam-Status: Yes")
    assert marked.endswith(raw)
    assert len(marked) < len(raw) + 400
    if b"\0" not in raw:  # with --headers, spamc itself wipes out what follows one
        assert spamd.spamc("--headers", input=raw).stdout == marked
    # Debian's spamc is built without zlib.
    assert spamd.ask(request("PROCESS", zlib.compress(raw), "Compress: zlib")).endswith(b"\r\n\r\n" + marked)


def test_nobody_may_teach_by_default(taught, spamd):
    assert spamd.spamc("-L", "spam", "-u", ANN, input=HAM[0]).returncode != 0
    assert "spamd.tell_from" in spamd.log()
    assert taught.counts() == (300, 300)


def test_tell_is_one_users_report(site):
    raw = note(b"Subject: Lanterns\n", b"The lantern festival moves to the old harbour this year, with a boat parade.")
    settings = {"tell_from": [ME], "domain": "example.com"}
    more = {"recipients": {ANN: {"actions": {"subject_tag": "[SPAM]", "reject_score": 5}}}}

    def claims():
        found = json.loads(site.run("explain", "--json", *site.files([raw])))["claims"]
        return [(claim["user"], claim["label"], claim["kind"]) for claim in found]

    with Spamd({"state_dir": str(site.state), "spamd": settings} | more) as spamd:
        assert spamd.spamc("-c", "-u", ANN, input=raw).returncode == 0
        assert b"successfully" in spamd.spamc("-L", "spam", "-u", "Ann", input=spamd.spamc(input=raw).stdout).stdout
        assert claims() == [(ANN, "spam", "report")]
        wait_for(lambda: spamd.spamc("-c", "-u", "ann", input=raw).returncode == 1, "the report to act")
        assert values(spamd.spamc("-u", "ann", input=raw).stdout, "Subject") == ["[SPAM] Lanterns"]
        assert "action=reject" not in spamd.log()
        assert b"already" in spamd.spamc("-L", "spam", "-u", ANN, input=raw).stdout
        assert b"already" in spamd.spamc("-L", "forget", "-u", BOB, input=raw).stdout
        for nobody in ([], ["User:"], ["User: <>"]):
            assert b"EX_NOUSER" in spamd.ask(request("TELL", raw, "Set: local", "Message-class: ham", *nobody))
        assert b"EX_PROTOCOL" in spamd.ask(request("TELL", raw, "Set: local", "User: ann"))
        assert b"EX_DATAERR" in spamd.ask(request("TELL", b"", "Set: local", "Message-class: ham", "User: ann"))
        assert claims() == [(ANN, "spam", "report")]
        assert spamd.spamc("-C", "revoke", "-u", ANN, input=raw).returncode == 0
        assert claims()[-1] == (ANN, "ham", "report")
        assert b"successfully" in spamd.spamc("-L", "forget", "-u", ANN, input=raw).stdout
        assert claims() == []
        faults.reload(spamd, spamd.settings | {"spamd": {"tell_from": ["someone-else", "127.0.0.1"]}})
        assert spamd.spamc("-L", "spam", "-u", ANN, input=raw).returncode != 0


def test_an_inet_client_teaches_only_from_a_named_network_and_shadow_mode_flags_nothing(site):
    settings = {"socket": f"inet:127.0.0.1:{free_port()}", "tell_from": ["127.0.0.0/8"]}
    with Spamd({"state_dir": str(site.state), "spamd": settings}) as spamd:
        assert spamd.spamc("-L", "ham", "-u", ANN, input=HAM[0]).returncode == 0
        changed = {"spamd": settings | {"tell_from": ["192.0.2.0/24", ME]}, "milter": {"workers": 1, "shadow": True}}
        faults.reload(spamd, spamd.settings | changed)
        assert spamd.spamc("-L", "ham", "-u", ANN, input=HAM[1]).returncode != 0
        assert site.counts() == (300, 301)
        assert spamd.spamc("-c", input=SPAM[0]).stdout == b"0.0/5.0\n"
        assert spamd.spamc(input=SPAM[0]).stdout.startswith(b"X-Knn-Status: Yes")
