"""A private Postfix."""

import os
import pwd
import smtplib
import time

from tests.servers.mta import Mta
from tests.servers.packages import library_path, unpacked
from tests.servers.process import free_port

OWNER = "daemon"  # stands in for the user postfix, which the machine need not have
QUEUES = "active bounce corrupt defer deferred flush hold incoming maildrop private public saved trace"
# There is no smtp client among them, so no mail can leave.
SERVICES = """\
pickup unix n - n 60 1 pickup
qmgr unix n - n 300 1 qmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
virtual unix - n n - - virtual
lmtp unix - - n - - lmtp
discard unix - - n - - discard
error unix - - n - - error
retry unix - - n - - error
anvil unix - - n - 1 anvil
scache unix - - n - 1 scache
proxymap unix - - n - - proxymap
postlog unix-dgram n - n - 1 postlogd
"""


class Postfix(Mta):
    """`milter` is `unix:/path`, `inet:host:port` or empty, and need not listen yet. `settings` go into main.cf.

    With `chroot`, as on Debian, a socket's path is relative to `queue`. A milter's failure defers the mail unless
    `settings` say otherwise, so that tests notice it.
    """

    QUEUE_ID = rb"queued as (\w+)"

    def __init__(self, milter: str = "", chroot: bool = False, settings: dict[str, str] | None = None) -> None:
        super().__init__(milter)
        self.chroot, self.settings = chroot, settings or {}

    def start(self) -> None:
        root = unpacked("postfix")
        self.port, self.queue = free_port(), self.make_folder("queue")
        self.inbox = self.make_folder("mail", "nobody") / "inbox"
        for name in QUEUES.split():
            self.make_folder(f"queue/{name}", OWNER, 0o700)
        self.make_folder("queue/pid")
        etc, nobody, jail = self.make_folder("etc"), pwd.getpwnam("nobody"), "y" if self.chroot else "n"
        daemons = next(root.glob("usr/lib*/postfix/**/master")).parent
        settings = {
            "compatibility_level": "3.6",
            "queue_directory": self.queue,
            "data_directory": self.make_folder("data", OWNER),
            "daemon_directory": daemons,
            "command_directory": root / "usr/sbin",
            "sendmail_path": root / "usr/sbin/sendmail",
            "meta_directory": etc,
            "shlib_directory": "no",
            "import_environment": "MAIL_CONFIG LD_LIBRARY_PATH TZ LANG=C",
            "export_environment": "MAIL_CONFIG LD_LIBRARY_PATH TZ LANG",
            "mail_owner": OWNER,
            "setgid_group": "mail",
            "maillog_file": self.log_file,
            "maillog_file_prefixes": self.folder,
            "myhostname": "mx.example.com",
            "mydestination": "",
            "mynetworks": "127.0.0.0/8",
            "inet_interfaces": "127.0.0.1",
            "inet_protocols": "ipv4",
            "smtpd_peername_lookup": "no",
            "smtp_dns_support_level": "disabled",
            "smtpd_relay_restrictions": "reject_unauth_destination",
            "smtpd_authorized_xclient_hosts": "127.0.0.0/8",
            "smtpd_client_connection_count_limit": "0",
            "default_transport": "discard",
            "virtual_mailbox_domains": "static:all",
            "virtual_mailbox_base": self.inbox.parent,
            "virtual_mailbox_maps": "static:inbox/",
            "virtual_mailbox_limit": "0",
            "virtual_uid_maps": f"static:{nobody.pw_uid}",
            "virtual_gid_maps": f"static:{nobody.pw_gid}",
            "message_size_limit": "0",
            "alias_maps": "",
            "alias_database": "",
            "local_recipient_maps": "",
            "local_header_rewrite_clients": "",
            "enable_long_queue_ids": "yes",  # short ones are reused
            "in_flow_delay": "0",
            "smtpd_milters": self.milter,
            "milter_default_action": "tempfail",
        } | self.settings
        main = self.write("etc/main.cf", "".join(f"{key} = {value}\n" for key, value in settings.items()))
        os.utime(main, (time.time() - 60,) * 2)  # Postfix waits for a fresh main.cf to settle
        self.write(
            "etc/master.cf",
            f"127.0.0.1:{self.port} inet n - {jail} - - smtpd\ncleanup unix n - {jail} - 0 cleanup\n{SERVICES}",
        )
        environment = {"MAIL_CONFIG": str(etc), "LD_LIBRARY_PATH": library_path(root, "usr/lib/postfix")}
        # For its commands, such as postconf.
        self.environment = os.environ | environment | {"PATH": f"{root}/usr/sbin:{os.environ['PATH']}"}
        self.spawn([daemons / "master", "-d"], self.port, env=environment)

    def connect(self, client: str = "", login: str = "") -> smtplib.SMTP:
        """A connection that seems to come from the address `client`, authenticated as `login`."""
        smtp = super().connect()
        claims = [f"ADDR={'IPV6:' * (':' in client)}{client}"] * bool(client) + [f"LOGIN={login}"] * bool(login)
        if claims:
            code, reply = smtp.docmd("XCLIENT", " ".join(claims))
            assert code == 220, reply
            smtp.ehlo()
        return smtp

    def held(self) -> set[str]:
        return {path.name for path in (self.queue / "hold").iterdir()}
