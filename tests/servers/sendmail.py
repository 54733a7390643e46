"""A private Sendmail."""

import os
import shlex
import subprocess

from tests.servers.mta import Mta
from tests.servers.packages import library_path, unpacked
from tests.servers.process import free_port

# Every address resolves to the one mailer, which writes a Maildir. There is no SMTP mailer, so no mail can leave.
CONFIG = """\
include(`{cf}/m4/cf.m4')
OSTYPE(`linux')
define(`confDOMAIN_NAME', `mx.example.com')
define(`QUEUE_DIR', `{folder}/queue')
define(`confPID_FILE', `{folder}/pid')
define(`confSERVICE_SWITCH_FILE', `{folder}/service.switch')
define(`confHOSTS_FILE', `{folder}/hosts')
define(`confDEF_USER_ID', `nobody')
define(`confDONT_PROBE_INTERFACES', `True')
define(`confDONT_BLAME_SENDMAIL', `TrustStickyBit')
define(`confTO_IDENT', `0')
define(`confQUEUE_LA', `1000')
define(`confREFUSE_LA', `1000')
define(`confMAX_HOP', `100')
undefine(`ALIAS_FILE')
undefine(`STATUS_FILE')
undefine(`HELP_FILE')
FEATURE(`nocanonify')
FEATURE(`accept_unresolvable_domains')
FEATURE(`accept_unqualified_senders')
FEATURE(`promiscuous_relay')
FEATURE(`no_default_msa')
DAEMON_OPTIONS(`Addr=127.0.0.1, Port={port}, Name=MTA')
{milter}
MAILER(`local')
LOCAL_RULE_0
R$+\t$#maildir $@ localhost $: $1
MAILER_DEFINITIONS
Mmaildir, P=/bin/sh, F=DFMPmn8, E=\\n, A=sh {folder}/deliver $i $u
"""


class Sendmail(Mta):
    """`milter` is `unix:/path` or `inet:host:port`. Its failure defers the mail, so that tests notice it."""

    QUEUE_ID = rb"(\w+) Message accepted"

    def start(self) -> None:
        root = unpacked("sendmail")
        self.port, self.queue = free_port(), self.make_folder("queue", mode=0o700)
        self.inbox = self.make_folder("inbox", "nobody")
        self.make_folder("inbox/new", "nobody")
        self.write("deliver", f'cd {self.inbox} && cat >"$1.$$" && mv "$1.$$" new/\n')
        self.write("service.switch", "hosts files\naliases files\n")
        environment = {
            "LD_LIBRARY_PATH": library_path(root),
            # Sendmail sleeps for a minute if the machine's name has no dot, and would ask DNS about it.
            "LD_PRELOAD": "libnss_wrapper.so",
            "NSS_WRAPPER_HOSTNAME": "mx.example.com",
            "NSS_WRAPPER_HOSTS": str(self.write("hosts", "127.0.0.1 mx.example.com localhost\n")),
        }
        cf = root / "usr/share/sendmail/cf"
        source = CONFIG.format(cf=cf, folder=self.folder, port=self.port, milter=self._filter())
        m4 = [root / "usr/bin/m4", f"-D_CF_DIR_={cf}/"]
        built = subprocess.run(m4, input=source, env=environment, capture_output=True, text=True, check=True)
        program = root / "usr/libexec/sendmail/sendmail"
        settings = self.write("sendmail.cf", built.stdout)
        self.write(
            "sendmail",
            f'#!/bin/sh\nexec env {shlex.join(map("=".join, environment.items()))} {program} -C {settings} "$@"\n',
            0o755,
        )
        self.environment = os.environ | {"PATH": f"{self.folder}:{os.environ['PATH']}"}  # for its command
        self.spawn([program, "-C", settings, "-bD"], self.port, env=environment)

    def held(self) -> set[str]:
        return {path.name[2:] for path in self.queue.glob("hf*")}

    def _filter(self) -> str:
        kind, _, place = self.milter.partition(":")
        host, _, port = place.rpartition(":")
        socket = f"inet:{port}@{host}" if kind == "inet" else self.milter
        return f"INPUT_MAIL_FILTER(`knn-milter', `S={socket}, F=T, T=S:30s;R:30s;E:2m')" if socket else ""
