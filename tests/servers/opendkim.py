"""OpenDKIM, as a milter that signs all mail."""

from tests.servers.packages import library_path, unpacked
from tests.servers.process import Server, free_port

CONFIG = """\
Mode s
Background no
Syslog no
Socket inet:{port}@127.0.0.1
InternalHosts csl:127.0.0.1
RequireSafeKeys no
SigningTable refile:{folder}/signing
KeyTable {folder}/keys
SignatureAlgorithm {algorithm}-sha256
Canonicalization {form}
OversignHeaders From
"""


class OpenDkim(Server):
    """`key` is a private key in PEM. `algorithm` is rsa or ed25519, and `form` is as in c=."""

    def __init__(self, domain: str, selector: str, key: bytes, algorithm: str, form: str) -> None:
        self.domain, self.selector, self.key, self.algorithm, self.form = domain, selector, key, algorithm, form

    def start(self) -> None:
        root, port = unpacked("opendkim"), free_port()
        self.socket = f"inet:127.0.0.1:{port}"
        self.write("signing", "* own\n")
        self.write("keys", f"own {self.domain}:{self.selector}:{self.write('key', self.key.decode())}\n")
        config = CONFIG.format(port=port, folder=self.folder, algorithm=self.algorithm, form=self.form)
        command = [root / "usr/sbin/opendkim", "-f", "-x", self.write("opendkim.conf", config)]
        self.spawn(command, port, env={"LD_LIBRARY_PATH": library_path(root)})

    def stop(self) -> int | None:
        if self.process:
            self.process.kill()  # libmilter takes up to five seconds to heed SIGTERM
        return super().stop()
