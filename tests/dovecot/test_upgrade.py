"""The files that 0.2.0 put in /etc/knn-milter/dovecot, and what `make install` does with them."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.dovecot.office import office_with
from tests.servers.dovecot import SHIPPED
from tests.servers.packages import library_path, unpacked
from tests.servers.view import with_private_view
from tests.site import letter

OLD = Path(__file__).with_name("files-0.2.0")
INSTALL = SHIPPED.parents[1] / "systemd/install-dovecot"
START = {
    "2.3": "ssl = no\nnamespace inbox {\n  inbox = yes\n}\n",
    "2.4": "dovecot_config_version = 2.4.0\ndovecot_storage_version = 2.4.0\nssl = no\n",
}


def contents(folder):
    files = (path for path in folder.glob("[!.]*") if path.is_file() and path.suffix != ".svbin")
    return {path.name: (path.read_bytes(), path.stat().st_mode & 0o100) for path in files}


class Machine:
    """Commands see Dovecot's programs, and an /etc and a /run of their own."""

    def __init__(self, folder):
        self.etc, root = folder / "etc", unpacked("dovecot")
        self.files = self.etc / "knn-milter/dovecot"
        for path in (self.etc / "dovecot", folder / "view"):
            path.mkdir(parents=True)
        for name in ("passwd", "group", "hosts"):
            shutil.copy(f"/etc/{name}", self.etc)
        for number, user in enumerate(("dovecot", "dovenull", "knn-milter", "knn-report"), 6000):
            for name, line in (
                ("passwd", f"{user}:x:{number}:{number}::/:/bin/false"),
                ("group", f"{user}:x:{number}:"),
            ):
                (self.etc / name).write_text(f"{(self.etc / name).read_text()}{line}\n")
        own = f'mount --bind {self.etc} /etc && mount -t tmpfs tmpfs /run && exec "$@"'
        self._prefix = [*with_private_view(folder / "view", overlay=root / "usr"), "sh", "-c", own, "own"]
        self._environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LD_LIBRARY_PATH": library_path(root)}
        self.version = self.run("dovecot", "--version")[:3]
        self.configure("")

    def run(self, *command):
        done = subprocess.run([*self._prefix, *command], env=self._environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def configure(self, text):
        (self.etc / "dovecot/dovecot.conf").write_text(START[self.version] + text)


@pytest.fixture
def machine(mounts, tmp_path):
    return Machine(tmp_path)


def test_the_old_files_still_report(mounts):
    with office_with(shipped=OLD) as office:
        junked, rescued = letter("One", "Text."), letter("Two", "Text.")
        office.carry(junked, "INBOX", "Junk")
        office.carry(rescued, "Junk", "INBOX")
        assert office.said(junked, rescued) == ["spam", "ham"]


def test_a_first_installation_and_later_changes_are_kept(machine):
    assert machine.run(INSTALL) == ""
    assert contents(machine.files) == contents(SHIPPED)
    (machine.files / "report.sieve").write_text("# mine\n")
    (machine.files / "file-spam.sieve").unlink()
    assert machine.run(INSTALL) == ""
    assert contents(machine.files).keys() == contents(SHIPPED).keys()
    assert (machine.files / "report.sieve").read_text() == "# mine\n"


@pytest.mark.parametrize("is_connected", [False, True])
def test_unchanged_files_are_upgraded(machine, is_connected):
    shutil.copytree(OLD, machine.files)
    if is_connected:
        machine.configure(f"!include /etc/knn-milter/dovecot/dovecot-{machine.version}.conf\n")
    assert machine.run(INSTALL) == ""
    assert contents(machine.files) == contents(SHIPPED)
    assert (machine.files / "report.svbin").exists() == is_connected


@pytest.mark.parametrize("how", ["edited", "copied"])
def test_files_that_the_administrator_built_on_are_kept_as_a_set(machine, how):
    shutil.copytree(OLD, machine.files)
    if how == "edited":
        script = machine.files / "knn-milter-learn"
        script.write_text(script.read_text().replace('"$2"', '"$2@example.com"'))
    else:
        machine.configure((OLD / f"dovecot-{machine.version}.conf").read_text())
    before = contents(machine.files)
    assert "NOT upgraded" in machine.run(INSTALL)
    assert contents(machine.files) == before
    assert contents(machine.files / "new") == contents(SHIPPED)
