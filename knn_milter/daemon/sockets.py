"""The sockets that the supervisor opens or inherits, and that outlive its workers."""

import contextlib
import errno
import grp
import os
import socket
import stat
from collections.abc import Iterator, Mapping

from knn_milter.config import Config
from knn_milter.config.entries import parse_inet, parse_socket
from knn_milter.daemon.session_queue import SessionQueue
from knn_milter.errors import UserError

# A release inherits them from an earlier one by these names. The unit file has them too.
_MILTER, _SESSIONS_IN, _SESSIONS_OUT = "milter", "sessions-in", "sessions-out"
SPAMD = "spamd"


class Sockets:
    """While these are open, a restart only makes the mail server wait."""

    def __init__(self, config: Config, inherited: Mapping[str, socket.socket]) -> None:
        self.milter = Listener("milter.socket", config.milter.socket, inherited.get(_MILTER))
        address = config.spamd.socket
        self.spamd = Listener("spamd.socket", address, inherited.get(SPAMD)) if address else None
        self.sessions = SessionQueue.open(inherited.get(_SESSIONS_IN), inherited.get(_SESSIONS_OUT))
        for name in inherited.keys() - self.by_name().keys():
            inherited[name].close()

    def by_name(self) -> dict[str, socket.socket]:
        always = {_MILTER: self.milter.socket, _SESSIONS_IN: self.sessions.entrance, _SESSIONS_OUT: self.sessions.exit}
        return always | {SPAMD: self.spamd.socket} if self.spamd else always

    def set_access(self, config: Config) -> None:
        self.milter.set_access(config.milter.socket_mode, config.milter.socket_group)
        if self.spamd:
            self.spamd.set_access(config.spamd.socket_mode, config.spamd.socket_group)

    def close_listeners(self) -> None:
        for listener in filter(None, [self.milter, self.spamd]):
            listener.close()


class Listener:
    """A new one is bound, but refuses connections until a warm worker listens on it. `setting` is for errors."""

    def __init__(self, setting: str, address: str, inherited: socket.socket | None = None) -> None:
        place = parse_socket(address)
        self._setting = setting
        self._path = place if isinstance(place, str) else ""
        with _explained(setting, address):
            if inherited and _is_at(inherited, place):
                self.socket = inherited
            else:
                if inherited:
                    inherited.close()
                self.socket = _bind_unix(setting, place) if isinstance(place, str) else _bind_inet(*place)
            self._file = os.stat(self._path) if self._path else None
        self.socket.setblocking(False)

    def set_access(self, mode: str, group: str) -> None:
        if not self._path:
            return
        setting = f"{self._setting}_group"
        try:
            if group:
                os.chown(self._path, -1, int(group) if group.isdecimal() else grp.getgrnam(group).gr_gid)
        except KeyError:
            raise UserError(f"{setting}: there is no group {group!r}") from None
        except OSError as error:
            raise UserError(f"{setting}: {error.strerror}; add this user to the group {group!r}") from None
        with _explained(self._setting, self._path):
            os.chmod(self._path, int(mode, 8))

    def close(self) -> None:
        with contextlib.suppress(OSError):
            if self._file and os.path.samestat(self._file, os.stat(self._path)):  # and not a successor's
                os.unlink(self._path)
        self._file = None
        self.socket.close()


def listen_inet(setting: str, address: str) -> socket.socket:
    with _explained(setting, address):
        listener = _bind_inet(*parse_inet(address))
        listener.listen()
    listener.setblocking(False)
    return listener


@contextlib.contextmanager
def _explained(setting: str, place: str) -> Iterator[None]:
    cures = {
        errno.EADDRINUSE: "; stop the program that has it, or choose another",
        errno.EACCES: "; run as a user who may create it, or choose another",
    }
    try:
        yield
    except OSError as error:
        cure = cures.get(error.errno or 0, "")
        raise UserError(f"{setting}: cannot open {place}: {error.strerror or error}{cure}") from None


def _is_at(listener: socket.socket, place: str | tuple[str, int]) -> bool:
    """The setting may have changed since it was opened, or its file been removed."""
    if not isinstance(place, str):
        family, address = _resolve(*place)
        return listener.family == family and listener.getsockname()[:2] == address[:2]
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        status = probe.connect_ex(place)
        if status == errno.EAGAIN:  # too many are waiting
            return bool(listener.getsockname() == place)
        return status == 0 and probe.getpeername() == listener.getsockname()


def _resolve(host: str, port: int) -> tuple[socket.AddressFamily, tuple[object, ...]]:
    """IPv4 first, since that is what mail servers take `localhost` for."""
    family, _, _, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM), key=lambda found: found[0])
    return family, address


def _bind_inet(host: str, port: int) -> socket.socket:
    family, address = _resolve(host, port)
    bound = socket.socket(family)
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    bound.bind(address)
    return bound


def _bind_unix(setting: str, path: str) -> socket.socket:
    """Create the folder too, and replace a socket that nothing listens on."""
    mask = os.umask(0o022)  # the mail server must get through the folders; the socket's own mode guards it
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
    finally:
        os.umask(mask)
    if os.path.lexists(path):
        if not stat.S_ISSOCK(os.lstat(path).st_mode):
            raise UserError(f"{setting}: {path} exists and is not a socket; remove it, or choose another")
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            if probe.connect_ex(path) == errno.ECONNREFUSED:
                os.unlink(path)
    bound = socket.socket(socket.AF_UNIX)
    bound.bind(path)
    return bound
