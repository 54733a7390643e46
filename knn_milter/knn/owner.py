"""The process that owns the GPUs for the milter's workers. Its arguments are device numbers.

Queries that arrive while a search runs become the next batch, so a lone query never waits for company. Its standard
input is the socket on which workers attach, and it ends when the last process that holds the other end does.
"""

import contextlib
import hashlib
import logging
import mmap
import os
import selectors
import socket
import sys
import weakref
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import numpy as np

from knn_milter.knn import wire
from knn_milter.knn.arrays import join
from knn_milter.knn.devices import open_gpus
from knn_milter.log import log_to_stderr

if TYPE_CHECKING:
    from knn_milter.knn.gpu.index import GpuIndex

log = logging.getLogger(__name__)

_Request = tuple[socket.socket, bytes]


class Owner:
    def __init__(self, workers: socket.socket, load: "Callable[[np.ndarray], GpuIndex]") -> None:
        self._workers = workers
        self._load = load
        # Workers with equal references share one copy, which goes when the last of their connections closes.
        self._loaded: weakref.WeakValueDictionary[bytes, GpuIndex] = weakref.WeakValueDictionary()
        self._selector = selectors.EpollSelector()  # epoll notices connections that are registered while it waits
        self._selector.register(workers, selectors.EVENT_READ)
        self._loader = ThreadPoolExecutor(1)  # a new generation loads while the old one is still searched

    def step(self) -> bool:
        """Wait for requests and answer them all. False once the workers are gone; raises if a search fails."""
        batches: dict[tuple[GpuIndex, int], list[_Request]] = defaultdict(list)
        for event, _ in self._selector.select():
            if event.fileobj is self._workers:
                shape, descriptors, _, _ = socket.recv_fds(self._workers, wire.SHAPE.size, 2)
                if not shape:
                    return False
                for descriptor in descriptors:
                    os.set_inheritable(descriptor, False)
                self._loader.submit(self._attach, shape, *descriptors)
                continue
            connection, index = event.data
            if packet := self._receive(connection):
                batches[index, wire.K.unpack_from(packet)[0]].append((connection, packet[wire.K.size :]))
        for (index, k), requests in batches.items():
            _answer(index, k, requests)
        return True

    def _receive(self, connection: socket.socket) -> bytes:
        with contextlib.suppress(OSError):
            if packet := connection.recv(wire.LARGEST_PACKET):
                return packet
        self._selector.unregister(connection)
        connection.close()
        return b""

    def _attach(self, shape: bytes, connection_descriptor: int, file_descriptor: int) -> None:
        connection = socket.socket(fileno=connection_descriptor)
        connection.setblocking(False)
        try:
            with open(file_descriptor, "rb") as file:
                content = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
            name = shape + hashlib.sha256(content).digest()
            index = self._loaded.get(name)
            if index is None:
                index = self._loaded[name] = self._load(
                    np.frombuffer(content, np.int8).reshape(wire.SHAPE.unpack(shape))
                )
        except Exception as error:  # the worker logs it
            with connection:
                _reply(connection, error)
            return
        self._selector.register(connection, selectors.EVENT_READ, (connection, index))
        _reply(connection, b"")


def _reply(connection: socket.socket, outcome: bytes | Exception) -> None:
    with contextlib.suppress(OSError):  # the worker has stopped waiting
        wire.reply(connection, outcome)


def _answer(index: "GpuIndex", k: int, requests: list[_Request]) -> None:
    queries = np.frombuffer(b"".join(vectors for _, vectors in requests), np.int8).reshape(-1, index.width)
    try:
        keys = join(index.search(queries, k))
    except Exception as error:
        for connection, _ in requests:
            _reply(connection, error)
        raise
    for connection, vectors in requests:
        count = len(vectors) // index.width
        _reply(connection, keys[:count].tobytes())
        keys = keys[count:]


def main() -> None:
    log_to_stderr()
    devices = [int(argument) for argument in sys.argv[1:]]

    def load(references: np.ndarray) -> "GpuIndex":
        return open_gpus(references, devices)

    owner = Owner(socket.socket(fileno=sys.stdin.fileno()), load)
    try:
        while owner.step():
            pass
    except Exception as error:
        # Many CUDA errors last as long as the process. Standard input survives exec, and the workers attach again.
        log.error("the GPU process restarts after an error: %s", error)
        os.execv(sys.executable, sys.orig_argv)
    os._exit(0)  # without waiting for a load in progress


if __name__ == "__main__":
    main()
