"""bogofilter, Rspamd and SpamAssassin, as Debian builds them, each from a fresh state.

The last two run with their local rules and Bayes, and without the network checks that help them in production. They
take root. If PEERS_ROOT names a folder with another Debian's files, they run from there, and need not be installed:

    mmdebstrap --variant=apt --include=rspamd,redis-server,spamd trixie FOLDER
"""

import contextlib
import ctypes
import functools
import http.client
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from tests.servers.process import Server, free_port, wait_for

Labelled = Sequence[tuple[Path, bool]]  # True is spam

_CLONE_NEWNET = 0x40000000
_BOGOFILTER_SPAM, _BOGOFILTER_NEUTRAL = 0.99, 0.52  # its spam_cutoff, and its score of mail without tokens
_RSPAMD_SPAM = 6.0  # its "add header"
_RSPAMD_MIN_LEARNS = 200  # of each class, before its Bayes counts
_RSPAMD_USER = "_rspamd"
_ROOT = Path(os.environ.get("PEERS_ROOT", "/")).absolute()
_ENTER_ROOT = 'for each in /tmp /proc /dev; do mount --rbind $each "$0$each"; done; exec chroot "$0" "$@"'
_COMPILED = Path(__file__).parent.parent / ".servers/rspamd-hyperscan"  # a minute's work, kept between runs
_NETWORK_MODULES = """
    rbl surbl emails fuzzy_check spf dkim dkim_signing dmarc arc asn mx_check bimi rspamd_update url_redirector
    multimap whitelist once_received reputation greylist ratelimit replies neural history_redis bayes_expiry
"""
_RSPAMD_SETTINGS = {
    "phishing.conf": "openphish_enabled = false; phishtank_enabled = false;",
    "hfilter.conf": "helo_enabled = false; hostname_enabled = false; from_enabled = false; rcpt_enabled = false;",
    "options.inc": 'filters = "chartable,regexp"; disable_monitoring = true; dns { nameserver = ["127.0.0.1:5353"]; }',
    "headers_group.conf": "symbols { DATE_IN_PAST { weight = 0; } }",  # corpora are old
    "actions.conf": "reject = null; greylist = null;",  # it only tags, as knn-milter does
    "worker-normal.inc": "enabled = false;",
    "worker-proxy.inc": 'count = 2; upstream "local" { self_scan = yes; }',
}


def require(*programs: str) -> None:
    if missing := [name for name in programs if not shutil.which(name)]:
        sys.exit(f"{', '.join(missing)} not found; run `apt-get install bogofilter iproute2`")


def _in_root(program: str, *arguments: object) -> list[str]:
    """The command that runs one of the peers' programs. It sees this machine's /tmp."""
    if not shutil.which(program, path=f"{_ROOT}/usr/bin:{_ROOT}/usr/sbin"):
        sys.exit(f"{program} not found under {_ROOT}; install it, or set PEERS_ROOT as benchmarks/peers.py describes")
    enter = [] if _ROOT.parent == _ROOT else ["unshare", "--mount", "sh", "-ec", _ENTER_ROOT, _ROOT]
    return list(map(str, [*enter, program, *arguments]))


def _user_id(name: str) -> int:
    return int(subprocess.check_output(_in_root("id", "-u", name)))


@functools.cache
def go_offline() -> None:
    """Move this thread, and all that it starts from now on, to a network namespace that has only loopback."""
    require("ip")
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWNET):
        sys.exit(f"cannot make a network namespace ({os.strerror(ctypes.get_errno())}); run this as root")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def bogofilter(learn: Labelled, score: Sequence[Path]) -> list[tuple[float, bool]]:
    """For each file to score: its score, and whether the default settings flag it."""
    with tempfile.TemporaryDirectory() as folder:
        for command, names in bogofilter_lessons(Path(folder), learn):
            subprocess.run(command, input=names, check=True)
        done = subprocess.run(bogofilter_command(Path(folder), "-bTT"), input=listed(score), stdout=subprocess.PIPE)
    if done.returncode not in (0, 1, 2):  # the last message's verdict
        done.check_returncode()
    found = dict(os.fsdecode(line).rsplit(" ", 1) for line in done.stdout.splitlines())
    scores = [float(found[str(path)]) if path.stat().st_size else _BOGOFILTER_NEUTRAL for path in score]
    return [(each, each >= _BOGOFILTER_SPAM) for each in scores]


def bogofilter_command(folder: Path, *options: str) -> list[str]:
    require("bogofilter")
    return ["bogofilter", "-C", "-d", str(folder), *options]


def bogofilter_lessons(folder: Path, learn: Labelled) -> list[tuple[list[str], bytes]]:
    """The commands that teach it in bulk, each with its standard input."""
    lessons = (("-bs" if label else "-bn", [path for path, spam in learn if spam == label]) for label in (True, False))
    return [(bogofilter_command(folder, option), listed(paths)) for option, paths in lessons if paths]


def listed(paths: Iterable[Path]) -> bytes:
    return b"".join(os.fsencode(path) + b"\n" for path in paths)


def rspamd(learn: Labelled, score: Sequence[Path]) -> list[tuple[float, bool]]:
    """As `bogofilter`. The caller is left without a network; see `go_offline`."""
    with Rspamd() as peer:
        peer.learn(learn)
        scores = [peer.post("/checkv2", path.read_bytes() or b"\n")["score"] for path in score]
    return [(each, each >= _RSPAMD_SPAM) for each in scores]


def _has_hyperscan(log: bytes) -> bool:
    """With its patterns compiled already, the main process loads them for all."""
    loaders = re.findall(rb"#\d+\((\w+)\).* hyperscan database of .* loaded", log)
    return b"main" in loaders or loaders.count(b"rspamd_proxy") >= 2


class Redis(Server):
    def start(self) -> None:
        self.port = free_port()
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--dir", self.folder, "--save", ""]
        self.spawn(_in_root("redis-server", *options), self.port)


class Rspamd(Server):
    """Two self-scanning workers, a milter at both `socket` and `inet_socket`, and its own Redis.

    `modules` are those that use the network and are to stay on. `settings` are files to write among its own.
    """

    def __init__(self, modules: Sequence[str] = (), settings: dict[str, str] | None = None) -> None:
        self._modules, self._settings = modules, settings or {}

    def start(self) -> None:
        go_offline()
        self._helpers = contextlib.ExitStack()
        self.redis = self._helpers.enter_context(Redis())
        self._controller, port = free_port(), free_port()
        user = _user_id(_RSPAMD_USER)
        run, db = self.make_folder("run", user), self.make_folder("db", user)
        self.socket, self.inet_socket = f"unix:{run}/milter.sock", f"inet:127.0.0.1:{port}"
        etc = self._configure(port)
        for path in _COMPILED.glob("*"):
            shutil.chown(shutil.copy(path, db), user)

        places = {"CONFDIR": etc, "LOCAL_CONFDIR": etc, "DBDIR": db, "RUNDIR": run, "LOGDIR": run}
        command = _in_root("rspamd", "-f", "-u", _RSPAMD_USER, "-g", _RSPAMD_USER, "-c", etc / "rspamd.conf")
        self.spawn([*command, *(f"--var={name}={path}" for name, path in places.items())], port, timeout=300)
        # Until its workers have loaded Hyperscan they use PCRE, and a timing would be unfair to them.
        wait_for(lambda: _has_hyperscan((run / "rspamd.log").read_bytes()), "Rspamd's Hyperscan", 300)
        _COMPILED.mkdir(parents=True, exist_ok=True)
        for path in (*db.glob("*.hs"), *db.glob("*.hsmp")):
            shutil.copy(path, _COMPILED)

    def _configure(self, port: int) -> Path:
        etc = Path(shutil.copytree(_ROOT / "etc/rspamd", self.folder / "etc", ignore=shutil.ignore_patterns("local.d")))
        for path in (etc / "modules.d").glob("*.conf"):
            without_remote_maps = re.sub(r'(?m)^\s*"(glob;)?https://.*\n', "", path.read_text())
            path.write_text(without_remote_maps.replace('"fallback+file://', '"'))
        milter = f'"127.0.0.1:{port}"; bind_socket = "$RUNDIR/milter.sock mode=0666"'
        main = (etc / "rspamd.conf").read_text().replace('"localhost:11332"', milter)
        self.write("etc/rspamd.conf", main.replace("localhost:11334", f"127.0.0.1:{self._controller}"))
        shutil.rmtree(etc / "override.d", ignore_errors=True)
        self.make_folder("etc/override.d")
        self.make_folder("etc/local.d")
        for module in set(_NETWORK_MODULES.split()).difference(self._modules):
            self.write(f"etc/override.d/{module}.conf", "enabled = false;\n")
        bayes = {"classifier-bayes.conf": f'servers = "127.0.0.1:{self.redis.port}"; autolearn = false;'}
        for name, text in (_RSPAMD_SETTINGS | bayes).items():
            self.write(f"etc/local.d/{name}", f"{text}\n")
        for name, text in self._settings.items():
            self.write(f"etc/{name}", f"{text}\n")
        return etc

    def stop(self) -> int | None:
        with getattr(self, "_helpers", contextlib.nullcontext()):
            return super().stop()

    def post(self, path: str, data: bytes) -> dict:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self._controller, timeout=120)) as connection:
            connection.request("POST", path, data)
            return json.loads(connection.getresponse().read() or b"{}")

    def learn(self, mail: Labelled) -> None:
        """It declines mail that it has seen, that it is sure of already, or that has few tokens."""
        learned = [0, 0]
        for path, spam in mail:
            learned[spam] += bool(self.post("/learnspam" if spam else "/learnham", path.read_bytes()).get("success"))
        if min(learned) < _RSPAMD_MIN_LEARNS:
            print(f"Rspamd learned {learned[1]} spam and {learned[0]} ham, too few for its Bayes.", file=sys.stderr)


class SpamAssassin(Server):
    """Its spamd, at the unix socket `spamd`, with two children that last and the Bayes that `learned` gives it."""

    def __init__(self, learned: Labelled) -> None:
        self._learned = learned

    def start(self) -> None:
        go_offline()
        settings = [f"--cf=bayes_path {self.folder}/bayes/words", "--cf=bayes_auto_learn 0"]
        bayes = self.make_folder("bayes")
        for label in ("spam", "ham"):
            folder = self.make_folder(label)
            for number, (path, spam) in enumerate(self._learned):
                if spam == (label == "spam"):
                    shutil.copy(path, folder / str(number))
            subprocess.run(_in_root("sa-learn", "--local", "--quiet", *settings, f"--{label}", folder), check=True)
        for path in (bayes, *bayes.iterdir()):
            shutil.chown(path, _user_id("nobody"))
        self.spamd = self.folder / "spamd.sock"
        children = ["--min-children=2", "--max-children=2", "--max-spare=2", "--max-conn-per-child=1000000"]
        options = ["--local", "--nouser-config", "--username=nobody", "--syslog=stderr", f"--socketpath={self.spamd}"]
        self.spawn(_in_root("spamd", *options, *children, *settings), self.spamd)
