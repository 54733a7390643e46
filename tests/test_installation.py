"""The package and the files of systemd/, away from the checkout."""

import configparser
import grp
import os
import re
import shutil
import stat
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest

from tests.milter import faults
from tests.samples import samples
from tests.servers.client import Client
from tests.servers.postfix import OWNER, Postfix
from tests.servers.serve import COMMAND, Serve
from tests.servers.view import with_private_view
from tests.site import ENCODER

CHECKOUT = Path(__file__).resolve().parents[1]
GTUBE = b"Subject: test\n\nXJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X\n"
PIP = (sys.executable, "-m", "pip", "--isolated", "--disable-pip-version-check")
OFFLINE = ("--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir")


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


@pytest.fixture(scope="module")
def shared_cache():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=needs("git"))])
def test_the_installed_package_serves(source, shared_cache, tmp_path):
    copy, venv = tmp_path / "copy", shared_cache / "venv"  # one path for both, so that the kernels compile once
    shutil.copytree(CHECKOUT / "knn_milter", copy / "knn_milter", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("README.md", "pyproject.toml", "setup.cfg", ".gitignore"):
        shutil.copy(CHECKOUT / name, copy)
    if source == "wheel":
        run(*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, copy)
        [package] = tmp_path.glob("*.whl")
    else:
        git = ("git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.com")
        for step in (("init",), ("add", "."), ("commit", "--no-gpg-sign", "-m", "Test")):
            run(*git, *step)
        package = f"git+file://{copy}"

    # There may be no network, so the dependencies are this environment's. Its editable install is not inherited.
    run(sys.executable, "-m", "venv", "--clear", "--without-pip", venv)
    [site_packages] = venv.glob("lib/*/site-packages")
    (site_packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    run(venv / "bin/python", *PIP[1:], "install", *OFFLINE, "--ignore-installed", package, cwd=tmp_path)
    shutil.rmtree(copy)

    def files(package):
        return {path.relative_to(package) for path in package.rglob("*") if "__pycache__" not in path.parts}

    assert files(site_packages / "knn_milter") == files(CHECKOUT / "knn_milter")
    assert str(venv) in run(venv / "bin/python", "-c", "import knn_milter; print(knn_milter)", cwd=tmp_path)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(shared_cache / "numba")}
    if source == "wheel":
        run(venv / "bin/python", CHECKOUT / "systemd/precompile.py", venv / "bin/knn-milter", env=environment)
    compiled = set(shared_cache.rglob("*.nbc"))
    mail = {"spam": samples(True, 300), "ham": samples(False, 300)}
    settings = {"milter": {"workers": 1}, "meaning": {"model": str(ENCODER), "enabled": source == "wheel"}}
    serve = Serve(settings, [venv / "bin/knn-milter"], cwd=tmp_path, env=environment, **mail)
    with serve, Client(serve.socket) as client:
        faults.restart_in_place(serve)
        added = client.send(GTUBE).added
        if source == "wheel":
            serve.run("maintain")
            serve.run("check", *serve.folder.glob("examples/*am-*"))
            assert set(shared_cache.rglob("*.nbc")) == compiled, "systemd/precompile.py should compile these too"
    assert added["X-Spam-Flag"] == "YES"
    assert "GTUBE" in added["X-Spam-Status"]


def test_every_dependency_has_a_tested_version():
    def names(lines):
        return {re.match(r"[\w.-]+", line)[0].lower().replace("_", "-") for line in lines if line[:1].isalnum()}

    setup = configparser.ConfigParser()
    setup.read(CHECKOUT / "setup.cfg")
    extras = setup["options.extras_require"]
    wanted = "\n".join([setup["options"]["install_requires"], extras["cuda"], extras["spark"]]).splitlines()
    assert not names(wanted) - names((CHECKOUT / "constraints.txt").read_text().splitlines()), "run `make constraints`"


@pytest.fixture
def find_python(tmp_path):
    """For a version that only `tmp_path/bin` has. Its micromamba fails half way, and asks no network."""
    for name in ("systemd", "bin"):
        (tmp_path / name).mkdir()
    (tmp_path / ".python-version").write_text("3.99\n")
    (tmp_path / "bin/python3.99").symlink_to(os.path.realpath(sys.executable))
    (tmp_path / "bin/micromamba").write_text(f"#!/bin/sh\nmkdir -p {tmp_path}/fetched/bin\nexit 1\n")
    (tmp_path / "bin/micromamba").chmod(0o755)
    script = shutil.copy(CHECKOUT / "systemd/find-python", tmp_path / "systemd")
    options = {"env": {"PATH": f"{tmp_path}/bin:/usr/bin:/bin"}, "capture_output": True, "text": True}
    return lambda *check: subprocess.run([script, tmp_path / "fetched", *check], **options)


def test_a_python_that_the_machine_has_is_not_fetched(find_python):
    done = find_python()
    assert (done.returncode, done.stdout, done.stderr) == (0, f"{os.path.realpath(sys.executable)}\n", "")


def test_a_refused_python_is_passed_over_and_a_failed_fetch_leaves_nothing(find_python, tmp_path):
    done = find_python("false")
    assert (done.returncode, done.stdout) == (1, "") and "PYTHON=" in done.stderr
    assert not (tmp_path / "fetched").exists()


def test_a_python_that_the_service_could_not_reach_is_refused(root, tmp_path):
    run(sys.executable, "-m", "venv", "--copies", "--without-pip", tmp_path)
    tmp_path.chmod(0o700)
    done = subprocess.run([CHECKOUT / "systemd/check-python", tmp_path / "bin/python"], capture_output=True, text=True)
    assert done.returncode == 1 and "The service cannot use" in done.stderr


@needs("systemd-analyze")
def test_systemd_accepts_the_units(tmp_path):
    for unit in (*CHECKOUT.glob("systemd/*.service"), *CHECKOUT.glob("systemd/*.timer")):
        # It checks that the programs exist.
        (tmp_path / unit.name).write_text(unit.read_text().replace("/usr/local/bin/knn-milter", "/bin/true"))
    report = run("systemd-analyze", "verify", *tmp_path.iterdir())
    assert "knn-milter" not in report  # it only warns of an unknown key


@needs("systemd-sysusers")
def test_sysusers_and_tmpfiles_make_the_user_and_closed_folders(root, tmp_path):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/group").write_text("postfix:x:120:\n")
    run("systemd-sysusers", f"--root={tmp_path}", CHECKOUT / "systemd/sysusers.conf")
    run("systemd-tmpfiles", f"--root={tmp_path}", "--create", *CHECKOUT.glob("systemd/tmpfiles*.conf"))
    uid = int((tmp_path / "etc/passwd").read_text().split(":")[2])
    store, sockets = ((tmp_path / name).stat() for name in ("var/lib/knn-milter", "var/spool/postfix/knn-milter"))
    assert (store.st_uid, stat.S_IMODE(store.st_mode)) == (uid, 0o2770)
    assert (sockets.st_uid, sockets.st_gid, stat.S_IMODE(sockets.st_mode)) == (uid, 120, 0o2750)


def test_a_chrooted_smtpd_reaches_an_unprivileged_service_with_umask_077(mounts, tmp_path):
    _, path, mode, _, _ = (CHECKOUT / "systemd/tmpfiles-postfix.conf").read_text().splitlines()[-1].split()
    inside, service = Path(path).relative_to("/var/spool/postfix"), 5001
    with Postfix(f"unix:{inside}/milter.sock", chroot=True) as postfix:
        folder = postfix.make_folder(f"queue/{inside}", mode=int(mode, 8))
        os.chown(folder, service, grp.getgrnam(OWNER).gr_gid)
        state = postfix.make_folder("state", service)
        milter = {"socket": f"unix:{folder}/milter.sock", "socket_mode": "0660", "workers": 1}
        become = ["setpriv", f"--reuid={service}", f"--regid={service}", "--clear-groups"]
        command = [*with_private_view(tmp_path), *become, *COMMAND]
        environment = {"PATH": os.environ["PATH"], "XDG_CACHE_HOME": str(state)}
        with Serve({"milter": milter, "state_dir": state}, command, umask=0o077, cwd="/", env=environment):
            assert b"\nX-Spam-Flag: YES\n" in postfix.deliver(GTUBE)


def test_the_demo(root, tmp_path):
    output = run(sys.executable, "-m", "tests.demo", tmp_path, cwd=CHECKOUT)
    verdicts = [line.split()[1] for line in output.splitlines() if "X-Spam-Status:" in line]
    assert verdicts == ["Yes,", "No,"] * 3
    assert "make demo-console" in output
    listed = run(sys.executable, "-m", "knn_milter", "-c", tmp_path / "config.yaml", "history", "--json", cwd=CHECKOUT)
    assert len(listed.splitlines()) == 60
