"""A private Dovecot with IMAP, LMTP and Pigeonhole."""

import imaplib
import os
import re
import shlex
import ssl
import subprocess
import time
from pathlib import Path

from tests.servers.packages import library_path, unpacked
from tests.servers.process import Server, free_port
from tests.servers.serve import COMMAND
from tests.servers.view import with_private_view

SHIPPED = Path(__file__).resolve().parents[2] / "etc/dovecot"
USER, PASSWORD = "user@example.com", 'pass "wörd\\'
OTHER_USER, BARE_USER = "other@example.com", "ann"
VMAIL = 5000  # the mail user needs no account
SERVICE_USER, REPORT_GROUP = "mail", "news"  # they stand in for knn-milter and knn-report

COMMON = """\
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
protocols = imap lmtp
listen = 127.0.0.1
hostname = mx.example.com
postmaster_address = postmaster@example.com
default_internal_user = daemon
default_internal_group = daemon
default_login_user = bin
auth_failure_delay = 0
mail_uid = {vmail}
mail_gid = {vmail}
mail_home = {folder}/mail/{user}
ssl = required
namespace inbox {{
  inbox = yes
  mailbox Junk {{
    special_use = \\Junk
    auto = create
  }}
  mailbox Trash {{
    special_use = \\Trash
    auto = create
  }}
}}
service imap-login {{
  inet_listener imap {{
    port = {starttls_port}
  }}
  inet_listener imaps {{
    port = {port}
  }}
}}
service lmtp {{
  inet_listener lmtp {{
    port = {lmtp_port}
  }}
}}
service anvil {{
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
"""
VERSIONS = {
    "2.3": COMMON
    + """\
import_environment = $import_environment LD_LIBRARY_PATH
mail_location = maildir:~/Maildir
ssl_cert = <{folder}/certificate.pem
ssl_key = <{folder}/key.pem
passdb {{
  driver = passwd-file
  args = {folder}/users
}}
userdb {{
  driver = static
}}
""",
    "2.4": "dovecot_config_version = 2.4.0\ndovecot_storage_version = 2.4.0\n"
    + COMMON
    + """\
import_environment {{
  LD_LIBRARY_PATH = %{{env:LD_LIBRARY_PATH}}
}}
mail_driver = maildir
mail_path = ~/Maildir
ssl_server_cert_file = {folder}/certificate.pem
ssl_server_key_file = {folder}/key.pem
passdb passwd-file {{
  passwd_file_path = {folder}/users
}}
userdb static {{
}}
""",
}


class Dovecot(Server):
    """USER can log in over TLS on `port` or STARTTLS on `starttls_port`. `certificate` is for 127.0.0.1 only.

    With `learn_config`, the path of a knn-milter config file, the files of `shipped` are in force.
    `settings` are further lines of dovecot.conf.
    """

    def __init__(self, learn_config: Path | None = None, settings: str = "", shipped: Path = SHIPPED) -> None:
        self.learn_config, self.settings, self.shipped = learn_config, settings, shipped

    def start(self) -> None:
        root = unpacked("dovecot")
        # Dovecot finds its own programs by paths that are compiled in.
        self._view = with_private_view(self.make_folder("view"), overlay=root / "usr")
        self._environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LD_LIBRARY_PATH": library_path(root)}
        self.version = version = self._run("dovecot", "--version")[:3]
        self.port, self.starttls_port, self.lmtp_port = free_port(), free_port(), free_port()
        self.certificate = self.folder / "certificate.pem"
        self._run(
            *("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"),
            *("-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"),
            *("-keyout", self.folder / "key.pem", "-out", self.certificate),
        )
        self.write("users", "".join(f"{name}:{{PLAIN}}{PASSWORD}\n" for name in (USER, OTHER_USER, BARE_USER)))
        self.make_folder("mail", VMAIL)
        user = "%u" if version == "2.3" else "%{user}"
        text = VERSIONS[version].format(**vars(self), vmail=VMAIL, user=user)
        if self.learn_config:
            text += f"!include {self._copy_shipped()}/dovecot-{version}.conf\n"
        config = self.write("dovecot.conf", f"{text}{self.settings}\n")
        for script in self.folder.glob("shipped/*.sieve"):
            self._run("sievec", "-c", config, script)
        self.resume()

    def resume(self) -> None:
        """Start again after `stop`, with the mail that it had."""
        self.spawn([*self._view, "dovecot", "-F", "-c", self.folder / "dovecot.conf"], self.port, env=self._environment)

    def with_doveconf(self) -> dict[str, str]:
        """An environment in which `doveconf` shows this one's settings."""
        command = shlex.join(map(str, [*self._view, "doveconf", "-c", self.folder / "dovecot.conf"]))
        settings = shlex.join(map("=".join, self._environment.items()))
        self.write("doveconf", f'#!/bin/sh\nexec env {settings} {command} "$@"\n', 0o755)
        return os.environ | {"PATH": f"{self.folder}:{os.environ['PATH']}"}

    def login(self, user: str = USER) -> imaplib.IMAP4:
        context = ssl.create_default_context(cafile=self.certificate)
        imap = imaplib.IMAP4_SSL("127.0.0.1", self.port, ssl_context=context, timeout=180)
        imap.authenticate("PLAIN", lambda _: f"\0{user}\0{PASSWORD}".encode())
        return imap

    def append(self, folder: str, raw: bytes, flags: str | None = None, arrived: float | None = None) -> None:
        with self.login() as imap:
            _ok(imap.append(folder, flags, arrived, raw))

    def messages(self, folder: str) -> dict[int, tuple[bytes, set[str]]]:
        """The text, with LF line ends, and the flags of each message, by UID."""
        with self.login() as imap:
            _ok(imap.select(folder, readonly=True))
            found = {}
            for uid in _ok(imap.uid("SEARCH", "ALL"))[0].split():
                head, raw = _ok(imap.uid("FETCH", uid, "(FLAGS BODY.PEEK[])"))[0]
                flags = {flag.decode() for flag in imaplib.ParseFlags(head)} - {"\\Recent"}
                found[int(uid)] = raw.replace(b"\r\n", b"\n"), flags
            return found

    def act(self, folder: str, command: str, uid: int | str, *arguments: str) -> None:
        """What a user does in a mail client, such as `act("INBOX", "MOVE", 3, "Junk")`."""
        with self.login() as imap:
            _ok(imap.select(folder))
            _ok(imap.uid(command, str(uid), *arguments))

    def errors(self) -> list[str]:
        """Without those of a connection that took Sieve over 5 ms, which it then tries again."""
        lines = [line for line in self.log().splitlines() if re.search("Error|Fatal|Panic", line)]
        return [line for line in lines if not re.search("(?i)connect.* timed? ?out|execute action: failed", line)]

    def fill(self, folder: str, messages: list[bytes]) -> list[Path]:
        """Put mail straight into USER's Maildir, as if it had been delivered."""
        with self.login() as imap:
            _ok(imap.select(folder))
        place = self.folder / "mail" / USER / "Maildir" / ("" if folder == "INBOX" else f".{folder}") / "new"
        paths = [place / f"{time.time_ns()}.{number:05}" for number in range(len(messages))]
        for path, raw in zip(paths, messages, strict=True):
            path.write_bytes(raw)
            os.chown(path, VMAIL, VMAIL)
        return paths

    def _copy_shipped(self) -> Path:
        folder = self.make_folder("shipped")
        for path in self.shipped.iterdir():
            text = path.read_text().replace("/etc/knn-milter/dovecot", str(folder))
            text = text.replace("/usr/local/bin/knn-milter", shlex.join([*COMMAND, "-c", str(self.learn_config)]))
            text = text.replace("user = knn-milter", f"user = {SERVICE_USER}").replace("knn-report", REPORT_GROUP)
            text = text.replace("/var/cache/knn-milter", str(self.make_folder("cache", SERVICE_USER)))
            text = text.replace("/run/knn-milter", str(self.make_folder("memory", SERVICE_USER)))
            self.write(f"shipped/{path.name}", text, path.stat().st_mode | 0o444)
        return folder

    def _run(self, *command) -> str:
        done = subprocess.run([*self._view, *command], env=self._environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout


def _ok(reply):
    assert reply[0] == "OK", reply
    return reply[1]
