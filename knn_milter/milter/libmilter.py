"""pymilter's C module, and what it takes to run libmilter on a listener that several processes share."""

import ctypes
import os
import signal
import socket
import threading
from typing import Any

import milter

Context = Any  # pymilter does not export the type
Disconnected = milter.error
CONTINUE: int = milter.CONTINUE
NOREPLY: int = milter.NOREPLY
REJECT: int = milter.REJECT
BACKLOG = 1024

_ACTIONS = milter.ADDHDRS | milter.CHGHDRS | milter.QUARANTINE | milter.SETSYMLIST
_DECLINED = milter.P_NOHELO | milter.P_NOEOH | milter.P_NOUNKNOWN
_UNANSWERED = milter.P_NR_CONN | milter.P_NR_MAIL | milter.P_NR_RCPT | milter.P_NR_HDR | milter.P_NR_BODY
_MACROS = {milter.M_ENVFROM: "i {auth_authen}", milter.M_EOM: "i"}  # Sendmail gives the queue id early
_PACKET_BYTES = (1 << 20) - 1
_IDLE_SECONDS = 7210

_library = ctypes.CDLL(milter.__file__)


def negotiate(context: Context, options: list[int], client: bool, tcp: bool) -> int:
    """Ask for as few events and replies as will do. `client`: whether the client's address is wanted."""
    wanted = _DECLINED | _UNANSWERED | (0 if client else milter.P_NOCONNECT) | (0 if tcp else milter.P_NODATA)
    options[:] = options[0] & _ACTIONS, options[1] & wanted, 0, 0
    if options[0] & milter.SETSYMLIST:
        for stage, macros in _MACROS.items():
            context.setsymlist(stage, macros)
    return CONTINUE


def change_header(context: Context, name: str, value: bytes) -> None:
    """Replace the first header of that name, byte for byte."""
    try:
        context.chgheader(name, 1, value.decode())
    except UnicodeDecodeError:
        # pymilter sends only UTF-8. libmilter's own context is the first field of pymilter's.
        inner = ctypes.c_void_p.from_address(id(context) + object.__basicsize__)
        _library.smfi_chgheader(inner, name.encode(), 1, value)


def connections() -> int:
    opened, closed = milter.getdiag()
    return int(opened - closed)


class Server:
    """libmilter, running in a thread. `callbacks` has a method for each event."""

    def __init__(self, listener: socket.socket, callbacks: Any) -> None:
        for event in ("connect", "envfrom", "envrcpt", "header", "body", "eom", "abort"):
            getattr(milter, f"set_{event}_callback")(getattr(callbacks, event))
        milter.set_exception_policy(CONTINUE)
        milter.set_flags(_ACTIONS)
        milter.settimeout(_IDLE_SECONDS)
        milter.register("knn-milter", negotiate=callbacks.negotiate)
        # By default a header of over 64 KB ends the connection, and with it the scan.
        _library.smfi_setmaxdatasize(ctypes.c_size_t(_PACKET_BYTES))
        self._descriptor = _placeholder(listener)
        listener.listen(BACKLOG)
        os.dup2(listener.fileno(), self._descriptor)
        listener.close()
        signal.signal(signal.SIGUSR1, lambda *_: None)
        self._thread = threading.Thread(target=milter.main, daemon=True)
        self._thread.start()

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    def stop_accepting(self) -> None:
        """Open connections go on. libmilter's own way to stop would abandon them."""
        silent, _ = os.pipe()
        os.dup2(silent, self._descriptor)
        # A thread that already waits in accept() holds on to the listener until a signal makes it start over.
        if self.running and self._thread.ident:
            signal.pthread_kill(self._thread.ident, signal.SIGUSR1)


def _placeholder(listener: socket.socket) -> int:
    """Have libmilter open a socket of its own and return the descriptor. It accepts clients of that family only."""
    descriptor = os.dup(listener.fileno())  # the lowest free one, which the new socket will get
    os.close(descriptor)
    if listener.family == socket.AF_UNIX:
        path = f"{listener.getsockname()}.{os.getpid()}"
        milter.setconn(f"unix:{path}")
        milter.opensocket(True)
        os.unlink(path)
    else:
        milter.setconn("inet:0@127.0.0.1" if listener.family == socket.AF_INET else "inet6:0@::1")
        milter.opensocket(False)
    return descriptor
