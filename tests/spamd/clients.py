"""Debian's spamc and delivery agents, and a client that sends any bytes."""

import socket
import subprocess

from tests.servers.packages import library_path, unpacked
from tests.servers.serve import Serve


def agent(name, *arguments, input=b"", env=None, **options):
    root = unpacked("agents")
    environment = {"LD_LIBRARY_PATH": library_path(root)} | (env or {})
    command = [root / "usr/bin" / name, *arguments]
    return subprocess.run(command, input=input, capture_output=True, env=environment, timeout=300, **options)


class Spamd(Serve):
    """`serve`, with a spamd socket unless the settings name one."""

    def configure(self, settings):
        spamd = {"socket": f"unix:{self.folder}/spamd.sock", "socket_mode": "0666"} | settings.get("spamd", {})
        self.spamd = spamd["socket"]
        super().configure({"milter": {"workers": 1}} | settings | {"spamd": spamd})

    def spamc(self, *options, input=b""):
        """With -x, so that a failure shows in the exit status, unless the options start with "safely"."""
        kind, *place = self.spamd.split(":")
        address = ["-U", place[0]] if kind == "unix" else ["-d", place[0], "-p", place[1]]
        options = options[1:] if options[:1] == ("safely",) else ("-x", *options)
        fixed = ["-F", "/dev/null", "-s", "268435456", "--connect-retries=1"]
        return agent("spamc", *fixed, *address, *options, input=input)

    def connect(self):
        kind, *place = self.spamd.split(":")
        client = socket.socket(socket.AF_UNIX if kind == "unix" else socket.AF_INET)
        client.settimeout(60)
        client.connect(place[0] if kind == "unix" else (place[0], int(place[1])))
        return client

    def ask(self, sent, client=None):
        with client or self.connect() as client, client.makefile("rb") as reply:
            client.sendall(sent)
            client.shutdown(socket.SHUT_WR)
            return reply.read()


def request(command, message, *fields):
    lines = [f"{command} SPAMC/1.5", *fields, f"Content-length: {len(message)}", "", ""]
    return "\r\n".join(lines).encode() + message
