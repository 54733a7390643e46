"""`knn-milter serve` in a process of its own."""

import subprocess
import sys
from pathlib import Path

import yaml

from tests.servers.keeper import Keeper
from tests.servers.process import Server, wait_for

COMMAND = (sys.executable, "-m", "knn_milter")
READY = "is ready on"


class Serve(Server):
    """`settings` are those of the config file. The store and the socket are temporary unless they name others.

    DNS is off unless they name a server, and so is the encoder unless they mention it.

    `spam` and `ham` are learned before it starts. `options` go to subprocess.Popen: `env`, `umask`, `cwd` and so on.
    With `keep_sockets`, they stay open from `stop` to the next `start`, as under `systemctl restart`.
    """

    def __init__(
        self, settings: dict | None = None, command=COMMAND, spam=(), ham=(), keep_sockets=False, **options
    ) -> None:
        self.settings, self.command, self.options = settings or {}, command, options
        self._examples = spam, ham
        self._keep_sockets, self._keeper = keep_sockets, None

    def __exit__(self, *error):
        if self._keeper:
            self._keeper.close()
        super().__exit__(*error)

    def start(self) -> None:
        self.configure(self.settings)
        if any(self._examples):
            self.learn(*self._examples)
        kind, _, place = self.socket.partition(":")
        address = place if kind == "unix" else int(place.rpartition(":")[2])
        command, options = [*self.command, "-c", self.config, "serve"], self.options
        if self._keep_sockets:
            self._keeper = self._keeper or Keeper(self.folder / "notify")
            command, options = self._keeper.launch(command, options)
        ready_before = self.log().count(READY)
        self.spawn(command, address, timeout=300, **options)  # the first start compiles the kernels and the rules
        wait_for(lambda: self.log().count(READY) > ready_before, "all the workers", 300)

    def configure(self, settings: dict) -> None:
        """Rewrite the config file. A running milter reads it on SIGHUP."""
        self.settings = settings
        milter = {"socket": f"unix:{self.folder}/milter.sock", "socket_mode": "0666"} | settings.get("milter", {})
        self.socket: str = milter["socket"]
        self.state_dir = Path(settings.get("state_dir", self.folder / "state"))
        dns = {"enabled": bool(settings.get("dns", {}).get("servers"))} | settings.get("dns", {})
        whole = (
            {"meaning": {"enabled": False}}
            | settings
            | {"state_dir": str(self.state_dir), "milter": milter, "dns": dns}
        )
        self.config = self.write("config.yaml", yaml.safe_dump(whole))

    def run(self, *arguments, input: bytes = b"", check: bool = True, env=None) -> subprocess.CompletedProcess:
        """Another command with the same config. With `check`, it must exit 0, or 1 for spam."""
        command = [*self.command, "-c", self.config, *arguments]
        place = {name: self.options.get(name) for name in ("cwd", "env")} | ({"env": env} if env else {})
        done = subprocess.run(command, input=input, capture_output=True, **place)
        assert not check or (done.returncode in (0, 1) and b"Traceback" not in done.stderr), done.stderr.decode()
        return done

    def learn(self, spam: list[bytes] = (), ham: list[bytes] = ()) -> None:
        """Teach these messages in one `learn --index`. The workers take them up a moment later."""
        folder, lines = self.make_folder("examples"), []
        for label, messages in (("spam", spam), ("ham", ham)):
            for number, raw in enumerate(messages):
                (folder / f"{label}-{number}").write_bytes(raw)
                lines.append(f"{label} {label}-{number}\n")
        self.run("learn", "--index", self.write("examples/index", "".join(lines)))
