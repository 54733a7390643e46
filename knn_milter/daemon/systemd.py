"""systemd's two conventions: notifications go to it, and open sockets come from it. See sd_notify(3).

Sockets pass in the same way when the service restarts itself.
"""

import array
import contextlib
import fcntl
import os
import socket
from collections.abc import Mapping

_FIRST_PASSED = 3  # after the standard streams


def notify(state: str, *sockets: socket.socket) -> None:
    """Tell systemd, if it is listening."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        if address.startswith("@"):
            address = "\0" + address[1:]
        descriptors = array.array("i", [each.fileno() for each in sockets])
        attached = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, descriptors)] if sockets else []
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.settimeout(1)  # its queue can be short, and a socket that it misses is not kept
            sender.sendmsg([state.encode()], attached, 0, address)


def keeps_sockets() -> bool:
    """Whether what `keep` is given stays open while the service restarts."""
    return "NOTIFY_SOCKET" in os.environ and os.environ.get("FDSTORE", "0") != "0"


def keep(name: str, kept: socket.socket) -> None:
    """In place of any socket of that name."""
    drop(name)
    notify(f"FDSTORE=1\nFDNAME={name}", kept)


def drop(name: str) -> None:
    notify(f"FDSTOREREMOVE=1\nFDNAME={name}")


def inherited_sockets() -> dict[str, socket.socket]:
    """By name. Call it once."""
    process, names = os.environ.pop("LISTEN_PID", ""), os.environ.pop("LISTEN_FDNAMES", "")
    os.environ.pop("LISTEN_FDS", None)
    if process != str(os.getpid()) or not names:
        return {}
    sockets = {name: socket.socket(fileno=number) for number, name in enumerate(names.split(":"), _FIRST_PASSED)}
    for each in sockets.values():
        each.set_inheritable(False)
    return sockets


def pass_on(sockets: Mapping[str, socket.socket]) -> None:
    """Have the next program of this process inherit them. It takes other files' numbers, so call exec at once."""
    beyond = _FIRST_PASSED + len(sockets)
    copies = [fcntl.fcntl(each, fcntl.F_DUPFD_CLOEXEC, beyond) for each in sockets.values()]
    for number, copy in enumerate(copies, _FIRST_PASSED):
        os.dup2(copy, number)
    os.environ.update(LISTEN_PID=str(os.getpid()), LISTEN_FDS=str(len(sockets)), LISTEN_FDNAMES=":".join(sockets))
