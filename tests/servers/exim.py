"""A private Exim that asks a spamd, with the ACL of docs/exim.md."""

import pwd
import re
import smtplib
import subprocess
import textwrap
from pathlib import Path

from tests.servers.mta import Mta
from tests.servers.packages import library_path, unpacked
from tests.servers.process import free_port

MANUAL = Path(__file__).resolve().parents[2] / "docs/exim.md"
CONFIG = """\
exim_path = {folder}/exim
primary_hostname = mx.example.com
spool_directory = {folder}/spool
log_file_path = {folder}/spool/%slog
local_interfaces = 127.0.0.1
daemon_smtp_ports = {port}
keep_environment = ^LD_ : ^NSS_WRAPPER_
tls_advertise_hosts =
message_size_limit = 0
deliver_drop_privilege = true
spamd_address = {spamd}
acl_smtp_rcpt = accept
acl_smtp_data = data

begin acl
data:
{acl}
  accept

begin routers
everyone:
  driver = accept
  transport = inbox

begin transports
inbox:
  driver = appendfile
  directory = {inbox}
  maildir_format
  user = Debian-exim
"""


class Exim(Mta):
    """`milter` is the value of `spamd.socket`."""

    QUEUE_ID = rb"id=(\S+)"
    DELIVERED_ID = rb"by mx\.example\.com .*?\n\tid ([\w-]+)"

    def start(self) -> None:
        root, self.port = unpacked("exim"), free_port()
        self.inbox = self.make_folder("inbox", "mail")
        self.make_folder("spool", "mail")
        # It starts itself again as its own user, who may not be able to enter the checkout.
        subprocess.run(["cp", "-a", root, self.folder / "root"], check=True)
        (self.folder / "exim").symlink_to("root/usr/sbin/exim4")
        acl = re.search(r"(?m)^    warn\b.*\n(?:(?:    .*)?\n)+", MANUAL.read_text())[0]
        spamd = self.milter.partition(":")[2].replace(":", " ")
        config = self.write("exim.conf", CONFIG.format(**vars(self), spamd=spamd, acl=textwrap.dedent(acl)))
        self._command = [self.folder / "exim", "-C", config]
        mail = pwd.getpwnam("mail")  # it stands in for the account that installing the package would add
        environment = {
            "LD_LIBRARY_PATH": library_path(self.folder / "root"),
            "LD_PRELOAD": "libnss_wrapper.so",
            "NSS_WRAPPER_PASSWD": self.write("passwd", f"Debian-exim:x:{mail.pw_uid}:{mail.pw_gid}::/:/bin/false\n"),
            "NSS_WRAPPER_GROUP": self.write("group", f"Debian-exim:x:{mail.pw_gid}:\n"),
        }
        self._options = {"env": environment, "user": mail.pw_uid, "group": mail.pw_gid}
        self.spawn([*self._command, "-bdf"], self.port, **self._options)

    def deliver_from(self, client: str, helo: str, raw: bytes, sender: str, recipient: str) -> bytes:
        """As if a client at that address had sent it."""
        lines = [f"EHLO {helo}", f"MAIL FROM:<{sender}>", f"RCPT TO:<{recipient}>", "DATA", *raw.decode().splitlines()]
        said = smtplib.CRLF.join([*lines, ".", "QUIT", ""]).encode()
        done = subprocess.run([*self._command, "-oMa", client, "-bs"], input=said, capture_output=True, **self._options)
        return self.receive(self.queue_id(done.stdout))

    def log(self) -> str:
        return super().log() + "".join(path.read_text(errors="replace") for path in self.folder.glob("spool/*log"))
