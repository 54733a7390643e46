"""No fault loses a report, or changes their order."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from knn_milter.dovecot import draining, queue
from knn_milter.service.learn import learn
from tests.dovecot.office import Office, office_with
from tests.servers.dovecot import SERVICE_USER, USER, Dovecot
from tests.servers.process import wait_for
from tests.site import Site, letter

MAIL = [letter(f"Offer {number}", "Some text.") for number in range(7)]


@pytest.fixture
def office(mounts):
    with office_with() as office:
        yield office


def running(office, action):
    """The process of this office that does `dovecot ACTION`."""

    def find():
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with contextlib.suppress(OSError):
                if f"{office.site.settings}\0dovecot\0{action}\0" in path.read_text(errors="replace"):
                    return int(path.parent.name)
        return None

    return wait_for(find, action)


def test_reports_outlive_the_learner_the_receiver_and_dovecot(office):
    with queue.locked(office.site.state):  # nothing is learned meanwhile
        office.carry(MAIL[0], "INBOX", "Junk")
        os.kill(running(office, "drain"), signal.SIGKILL)
        os.kill(running(office, "receive"), signal.SIGKILL)
        office.carry(MAIL[1], "Junk", "INBOX")
        office.dovecot.stop()
    assert office.queued()
    office.dovecot.resume()
    assert office.said(*MAIL[:2]) == ["spam", "ham"]

    with queue.locked(office.site.state):
        office.carry(MAIL[2], "Junk")
        os.kill(running(office, "drain"), signal.SIGKILL)
    assert office.said(MAIL[2]) == ["spam"]


def test_a_reload_replaces_the_receiver(office):
    first = running(office, "receive")
    office.dovecot.process.send_signal(signal.SIGHUP)
    wait_for(lambda: running(office, "receive") != first, "a new receiver")
    office.carry(MAIL[0], "Junk")
    assert office.said(MAIL[0]) == ["spam"]


def test_reports_wait_while_the_settings_are_wrong(office):
    office.dovecot.stop()
    office.site.configure(no_such_setting=1)
    office.dovecot.resume()
    office.carry(MAIL[0], "Junk")
    assert office.queued() and "no_such_setting" in office.dovecot.log()
    office.site.configure()
    assert office.said(MAIL[0]) == ["spam"]


def test_mail_clients_do_not_hang_once_the_program_is_gone(office):
    office.dovecot.stop()
    script = office.dovecot.folder / "shipped/knn-milter-receive"
    script.write_text(script.read_text().replace(sys.executable, "/absent/python"))
    office.dovecot.resume()
    office.carry(MAIL[0], "Junk")
    assert len(office.dovecot.messages("Junk")) == 1
    assert "Execution timed out" not in office.dovecot.log()


def test_reports_wait_in_memory_while_the_disk_is_full(mounts):
    with tempfile.TemporaryDirectory(prefix="knn-", dir="/tmp") as folder:
        Path(folder).chmod(0o755)
        site = Site(Path(folder))
        site.state.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", site.state], check=True)
        try:
            shutil.chown(site.state, SERVICE_USER, SERVICE_USER)
            with Dovecot(site.settings) as dovecot:
                office = Office(site, dovecot)
                office.carry(MAIL[0], "Junk")
                office.settle()
                with pytest.raises(OSError):
                    (site.state / "ballast").write_bytes(bytes(3 << 20))
                large = letter("Large", os.urandom(100_000).hex())
                office.carry(large, "Junk")
                dovecot.act("Junk", "MOVE", 1, "INBOX")
                wait_for(lambda: "No space left" in dovecot.log(), "the learner to fail")
                (site.state / "ballast").unlink()
                assert office.said(MAIL[0], large) == ["ham", "spam"]
        finally:
            subprocess.run(["umount", "--lazy", site.state], check=True)


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    site.state.mkdir()
    return site


def test_a_bad_report_is_set_aside_and_the_others_are_learned(site, monkeypatch):
    def learn_or_fail(config, store, mail, user, may_report):
        if any(b"Offer 3" in message.head for message, _ in mail):
            raise RuntimeError("a bug")
        return learn(config, store, mail, user, may_report)

    monkeypatch.setattr(draining, "learn", learn_or_fail)
    writer = queue.Writer(queue.home(site.state), None)
    for raw in (*MAIL[:6], b"", b"\0\xff"):
        writer.add("spam", USER, "", [raw])
    writer.add("spam", "", "", [MAIL[6]])  # it must not become the administrator's word
    (queue.home(site.state) / "1.report").touch()
    (queue.home(site.state) / "2.report").symlink_to(site.settings)
    done = site.attempt("dovecot", "drain")
    assert done.out == "7 taken from the queue, 4 set aside\n"
    assert "a bug" in done.err and len(list(site.state.glob("reports/*.failed"))) == 4
    assert site.counts() == (6, 0)


def test_the_order_holds_when_the_clock_is_set_back(site, monkeypatch):
    queue.Writer(queue.home(site.state), None).add("spam", USER, "", [MAIL[0]])
    with monkeypatch.context() as patch:
        patch.setattr(time, "time_ns", lambda: 10**9)
        queue.Writer(queue.home(site.state), None).add("ham", USER, "", [MAIL[0]])
    site.run("dovecot", "drain")
    assert site.counts() == (0, 1)


def test_only_dovecot_can_start_the_receiver(site):
    done = subprocess.run(site.command("dovecot", "receive", "--learner=true"), capture_output=True, text=True)
    assert done.returncode == 2 and "only Dovecot" in done.stderr
