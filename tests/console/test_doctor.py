import json
import re
import shlex
import subprocess
import time

import pytest

from knn_milter.mta import wiring
from knn_milter.service import doctor
from knn_milter.store import Store
from tests.console.office import Office, invoice
from tests.samples import samples
from tests.servers.client import Client
from tests.servers.dns import Nsd, Rbldnsd, Relay
from tests.servers.dovecot import Dovecot
from tests.servers.postfix import Postfix
from tests.servers.process import wait_for
from tests.servers.sendmail import Sendmail


def faults(office, env=None):
    lines = map(json.loads, office.run("doctor", "--json", env=env).stdout.splitlines())
    return {line["check"]: " ".join(text for each in line["faults"] for text in each.values()) for line in lines}


def test_its_cures_mend_postfix(root, trained):
    with Office(trained.state, milter={"socket_mode": "0600"}) as office, Postfix("inet:127.0.0.1:1") as postfix:
        found = faults(office, postfix.environment)
        assert [found[name] for name in ("settings", "socket", "store", "model")] == [""] * 4
        assert "knn-milter password" in found["console"] and "is kept out" in found["Postfix"]
        commands = re.findall("`(postconf [^`]+)`", found["Postfix"])
        assert len(commands) == 2 and "inet:127.0.0.1:1 unix:" in commands[0]
        for command in commands:
            subprocess.run(shlex.split(command), env=postfix.environment, check=True)
        (office.folder / "milter.sock").chmod(0o666)
        assert faults(office, postfix.environment)["Postfix"] == ""
        subprocess.run(
            ["postconf", "-P", f"127.0.0.1:{postfix.port}/inet/smtpd_milters="], env=postfix.environment, check=True
        )
        assert "master.cf gives" in faults(office, postfix.environment)["Postfix"]
        subprocess.run(["postconf", "-F", "*/inet/chroot=y"], env=postfix.environment, check=True)
        office.stop()
        found = faults(office, postfix.environment)
        assert "is chrooted" in found["Postfix"] and "Nothing answers" in found["socket"]


def test_dns_and_the_lists(root, trained):
    zones = {
        "good.example:ip4set": ["127.0.0.2"],
        "closed.example:ip4set": ["127.0.0.0/8"],
        "empty.example:ip4set": ["192.0.2.1"],
    }
    with Nsd() as nsd, Rbldnsd(zones) as lists, Relay(nsd, lists) as relay:
        dns = {"servers": [relay.address], "timeout": 0.5, "client_lists": [zone.partition(":")[0] for zone in zones]}
        with Office(trained.state, dns=dns) as office:
            found = faults(office)["DNS"]
            assert "closed.example lists everything" in found and "empty.example lacks" in found and "good" not in found
            relay.delay = None
            assert f"No answer came from {relay.address}" in faults(office)["DNS"]

            def is_noticed():
                with Client(office.socket, client=f"192.0.2.{int(time.time() * 2) % 250}") as client:
                    client.send(invoice(1))
                path = trained.state / "troubles.json"
                return path.exists() and "DNS does not answer" in path.read_text()

            wait_for(is_noticed, "the note for the console")


def test_a_missing_night_and_a_refused_model(trained):
    with Store(trained.state) as store:
        store.set_clock(time.time() - 3 * 86400)
    trained.configure(dns={"enabled": False}, milter={"socket": f"unix:{trained.folder}/none"})
    trained.attempt("learn", "--index", trained.index(samples(False, 400, 3), samples(True, 400, 3)))
    done = trained.attempt("doctor")
    assert done.status == 1 and "has not run since" in done.out and "A new model was refused" in done.out
    trained.run("maintain", "--force")
    assert re.search(r"^ok +model$", trained.run("doctor"), re.MULTILINE)


def test_without_systemd_the_night_needs_cron_as_well_as_its_file(site, monkeypatch):
    site.configure(dns={"enabled": False}, milter={"socket": f"unix:{site.folder}/none"})
    monkeypatch.setattr(doctor, "_SYSTEMD", site.folder / "none")
    monkeypatch.setattr(doctor, "_CRON", site.settings)
    monkeypatch.setattr(doctor, "locate", {}.get)
    assert re.search(r"^FAULT +timer .*\n +Install cron", site.attempt("doctor").out, re.MULTILINE)
    monkeypatch.setattr(doctor, "locate", {"cron": "/usr/sbin/cron"}.get)
    assert re.search(r"^ok +timer$", site.attempt("doctor").out, re.MULTILINE)


def test_sendmail(root, monkeypatch):
    with Sendmail("inet:127.0.0.1:7830") as sendmail:
        monkeypatch.setattr(wiring, "_SENDMAIL_CF", sendmail.folder / "sendmail.cf")
        monkeypatch.setattr(wiring, "locate", lambda name: None)
        assert ["F= flag" in fault.cure for fault in wiring.of_sendmail("inet:localhost:7830")] == [True]
        assert ["S=unix:/run/a.sock" in fault.cure for fault in wiring.of_sendmail("unix:/run/a.sock")] == [True]


@pytest.mark.parametrize("is_connected", [True, False])
def test_dovecot(mounts, site, is_connected):
    site.configure(dns={"enabled": False}, milter={"socket": f"unix:{site.folder}/none"})
    with Dovecot(site.settings if is_connected else None) as dovecot:
        done = subprocess.run(site.command("doctor"), env=dovecot.with_doveconf(), capture_output=True, text=True)
    expected = "^ok +Dovecot$" if is_connected else "^FAULT +Dovecot +Users' moves"
    assert re.search(expected, done.stdout, re.MULTILINE), done.stdout
