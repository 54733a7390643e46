"""What passes between the supervisor and a worker, one packet at a time."""

import enum
import pickle
import socket
from dataclasses import dataclass, field

from knn_milter.daemon.metrics import Counts, StoreFigures
from knn_milter.signals.health import Trouble

LONGEST_CAUSE = 2000  # characters
_LARGEST_PACKET = 256 << 10  # nothing in a heartbeat grows with the rules, the model or the mail
_HANG_MARGIN_SECONDS = 2


class Order(enum.Enum):
    """From the supervisor. Each means that the worker takes no more connections."""

    RETIRE = b"retire"  # other workers serve: hand the sessions over, and there is no hurry
    RESTART = b"restart"  # others soon will: hand the sessions over, and be quick
    STOP = b""  # also what a worker reads if the supervisor dies


@dataclass
class Heartbeat:
    """From a worker. The first says that it is ready, or why it could not start."""

    counts: Counts = field(default_factory=Counts)  # since the last one
    connections: int = 0
    model: StoreFigures | None = None
    has_lost_store: bool = False
    is_leaving: bool = False
    start_failure: str = ""
    troubles: frozenset[Trouble] = frozenset()  # the supervisor logs them, so that each is said once for all workers


def hang_seconds(deadline: float) -> float:
    """A worker that is silent for this long is hung."""
    return deadline + _HANG_MARGIN_SECONDS


def send_heartbeat(channel: socket.socket, heartbeat: Heartbeat) -> bool:
    """False if the supervisor is busy or gone."""
    try:
        channel.send(pickle.dumps(heartbeat), socket.MSG_DONTWAIT)
    except OSError:
        return False
    return True


def receive_heartbeat(channel: socket.socket) -> Heartbeat | None:
    """None once the worker has ended."""
    packet = _receive(channel)
    return pickle.loads(packet) if packet else None


def receive_order(channel: socket.socket) -> Order:
    return Order(_receive(channel))


def _receive(channel: socket.socket) -> bytes:
    try:
        return channel.recv(_LARGEST_PACKET)
    except ConnectionError:  # the other side ended with packets unread, but its last ones can still be read
        return channel.recv(_LARGEST_PACKET)
