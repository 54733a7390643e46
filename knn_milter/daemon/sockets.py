"""The supervisor's sockets: the milter's listener, the metrics page and systemd's notifications."""

import contextlib
import errno
import grp
import os
import selectors
import socket
import stat
from collections.abc import Callable, Iterator

from knn_milter.config.entries import parse_inet, parse_socket
from knn_milter.config.serving import Milter
from knn_milter.errors import UserError

_MAX_SCRAPERS = 16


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


def _bind_inet(host: str, port: int) -> socket.socket:
    # IPv4 first, since that is what mail servers take `localhost` for.
    family, _, _, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM), key=lambda found: found[0])
    bound = socket.socket(family)
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    # Connections inherit it. libmilter writes each header by itself, and the second would wait for an ACK.
    bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    bound.bind(address)
    return bound


class Listener:
    """Bound, but refusing connections until a warm worker listens on it."""

    def __init__(self, settings: Milter) -> None:
        place = parse_socket(settings.socket)
        self._path = place if isinstance(place, str) else ""
        with _explained("milter.socket", settings.socket):
            if isinstance(place, str):
                _make_way(place)
                self.socket = socket.socket(socket.AF_UNIX)
                self.socket.bind(place)
                self._file = os.stat(place)
            else:
                self.socket = _bind_inet(*place)

    def set_access(self, settings: Milter) -> None:
        if not self._path:
            return
        name = settings.socket_group
        try:
            if name:
                os.chown(self._path, -1, int(name) if name.isdecimal() else grp.getgrnam(name).gr_gid)
        except KeyError:
            raise UserError(f"milter.socket_group: there is no group {name!r}") from None
        except OSError as error:
            raise UserError(f"milter.socket_group: {error.strerror}; add this user to the group {name!r}") from None
        with _explained("milter.socket", self._path):
            os.chmod(self._path, int(settings.socket_mode, 8))

    def close(self) -> None:
        with contextlib.suppress(OSError):
            if self._path and os.path.samestat(self._file, os.stat(self._path)):  # and not a successor's
                os.unlink(self._path)
        self._path = ""
        self.socket.close()


def _make_way(path: str) -> None:
    """Create the folder, and remove a socket that nothing listens on."""
    mask = os.umask(0o022)  # the mail server must get through the folders; the socket's own mode guards it
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
    finally:
        os.umask(mask)
    if not os.path.lexists(path):
        return
    if not stat.S_ISSOCK(os.lstat(path).st_mode):
        raise UserError(f"milter.socket: {path} exists and is not a socket; remove it, or choose another")
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        if probe.connect_ex(path) == errno.ECONNREFUSED:
            os.unlink(path)


class MetricsPage:
    """Answers from the supervisor's own loop, since a process that forks should have no threads."""

    def __init__(self, place: str, selector: selectors.BaseSelector, text: Callable[[], str]) -> None:
        with _explained("milter.metrics", place):
            self._listener = _bind_inet(*parse_inet(place))
            self._listener.listen()
        self._listener.setblocking(False)
        self._selector, self._text = selector, text
        self._requests: dict[socket.socket, bytes] = {}
        selector.register(self._listener, selectors.EVENT_READ, self._accept)

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            client, _ = self._listener.accept()
            client.setblocking(False)
            self._requests[client] = b""
            self._selector.register(client, selectors.EVENT_READ, lambda: self._read(client))
        if len(self._requests) > _MAX_SCRAPERS:
            self._drop(next(iter(self._requests)))

    def _read(self, client: socket.socket) -> None:
        if client not in self._requests:
            return
        with contextlib.suppress(OSError):
            data = client.recv(8192)
            request = self._requests[client] = self._requests[client] + data
            if data and len(request) < 8192 and b"\n\n" not in request.replace(b"\r", b""):
                return
            found = request.startswith((b"GET /metrics ", b"GET /metrics?"))
            status, body = ("200 OK", self._text()) if found else ("404 Not Found", "See /metrics\n")
            head = f"HTTP/1.0 {status}\r\nContent-Type: text/plain; version=0.0.4\r\nContent-Length: {len(body)}"
            client.send(f"{head}\r\n\r\n{body}".encode())
        self._drop(client)

    def _drop(self, client: socket.socket) -> None:
        self._selector.unregister(client)
        del self._requests[client]
        client.close()


def notify(state: str) -> None:
    """Tell systemd, if it is listening."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.sendto(state.encode(), socket.MSG_DONTWAIT, f"\0{address[1:]}" if address[0] == "@" else address)
