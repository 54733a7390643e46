"""The servers' programs: the distribution's packages, unpacked into .servers/ and never installed.

Installing one mail server would remove the machine's own, and start the new one on port 25.
"""

import fcntl
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[2] / ".servers"
PACKAGES = {
    "postfix": ["postfix"],
    "dns": ["nsd", "rbldnsd"],
    "sendmail": ["sendmail-bin", "sendmail-cf", "m4", "libnss-wrapper"],
    "opendkim": ["opendkim", "opendkim-tools"],
    "dovecot": ["dovecot-core", "dovecot-imapd", "dovecot-lmtpd", "dovecot-sieve"],
    "exim": ["exim4-daemon-heavy", "libnss-wrapper"],
    "postgresql": ["postgresql"],
    "agents": ["spamc", "procmail", "maildrop", "courier-authlib"],
}


def unpacked(server: str) -> Path:
    """The root of the server's files. They are downloaded on first use."""
    root = FOLDER / server
    if not root.exists():
        FOLDER.mkdir(exist_ok=True)
        with open(FOLDER / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not root.exists():
                _unpack(PACKAGES[server], root)
    return root


def library_path(root: Path, *private: str) -> str:
    """LD_LIBRARY_PATH for the programs under `root`."""
    multiarch = sysconfig.get_config_var("MULTIARCH")
    return ":".join(str(root / folder) for folder in (*private, f"usr/lib/{multiarch}", f"lib/{multiarch}", "usr/lib"))


def _unpack(packages: list[str], root: Path) -> None:
    plan = _run("apt-get", "install", "--simulate", "--no-install-recommends", *packages)
    if "postgresql" in packages:  # it only names the release's own
        version = re.search(r"postgresql-([0-9]+)", _run("apt-cache", "depends", "postgresql"))[1]
        packages = [f"postgresql-{version}"]
    libraries = re.findall(r"^Inst (lib\S+)", plan, re.MULTILINE)
    with tempfile.TemporaryDirectory(dir=FOLDER) as work:
        _run("apt-get", "download", *{*packages, *libraries}, cwd=work)
        for package in Path(work).glob("*.deb"):
            _run("dpkg-deb", "--extract", str(package), "root", cwd=work)
        _run("chmod", "-R", "ug-s", "root", cwd=work)  # a set-id program would ignore LD_LIBRARY_PATH
        shutil.move(Path(work, "root"), root)


def _run(*command: str, cwd: str | None = None) -> str:
    done = subprocess.run(command, cwd=cwd, env=os.environ | {"LC_ALL": "C"}, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"`{' '.join(command)}` failed. Run `apt-get update`, with the network up.\n{done.stderr}")
    return done.stdout


if __name__ == "__main__":
    for name in sys.argv[1:] or PACKAGES:
        unpacked(name)
