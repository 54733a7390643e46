"""The part of systemd that keeps a service's sockets open while it restarts: see FDSTORE in sd_notify(3)."""

import contextlib
import fcntl
import os
import socket
import threading
from pathlib import Path

_HIGH = 100  # above the numbers that the sockets get in the service


class Keeper:
    def __init__(self, path: Path) -> None:
        self._kept: dict[str, int] = {}
        self._notifications = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._notifications.bind(str(path))
        self._environment = {"NOTIFY_SOCKET": str(path), "FDSTORE": "16"}
        self._listening = threading.Thread(target=self._listen)
        self._listening.start()

    def launch(self, command: list, options: dict) -> tuple[list, dict]:
        """The command and the options for Popen that pass on what is kept."""
        kept = dict(self._kept)
        environment = options.get("env", os.environ) | self._environment
        environment |= {"LISTEN_FDS": str(len(kept)), "LISTEN_FDNAMES": ":".join(kept)}
        moves = " ".join(f"{new}<&{old}-" for new, old in enumerate(kept.values(), 3))
        shell = ["bash", "-c", f'LISTEN_PID=$$ exec "$@" {moves}', "keeper"]
        return shell + command, options | {"env": environment, "pass_fds": list(kept.values())}

    def close(self) -> None:
        with contextlib.closing(self._notifications):
            self._notifications.shutdown(socket.SHUT_RD)
            self._listening.join()
        for descriptor in self._kept.values():
            os.close(descriptor)

    def _listen(self) -> None:
        while True:
            text, descriptors, _, _ = socket.recv_fds(self._notifications, 4096, 1)
            if not text:
                return
            fields = dict(line.split("=", 1) for line in text.decode().splitlines())
            if "FDSTOREREMOVE" in fields and fields["FDNAME"] in self._kept:
                os.close(self._kept.pop(fields["FDNAME"]))
            if "FDSTORE" in fields:
                self._kept[fields["FDNAME"]] = fcntl.fcntl(descriptors[0], fcntl.F_DUPFD_CLOEXEC, _HIGH)
                os.close(descriptors[0])
