"""A worker's view of the GPUs that another process owns."""

import logging
import math
import os
import socket
import threading
import time

import numpy as np

from knn_milter.knn import wire
from knn_milter.knn.arrays import Result, merge, split
from knn_milter.knn.devices import LARGEST_K
from knn_milter.knn.index import Index

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 0.05
RETRY_SECONDS = 30.0


class SharedIndex(Index):
    """`owner` is the socket to the process that owns the GPUs."""

    def __init__(self, references: np.ndarray, owner: socket.socket) -> None:
        super().__init__(references, "cpu")
        self._gpus = _SharedGpus(self.references, owner)


class _SharedGpus:
    """The owner searches the first references, one copy for all workers. Those added since are this worker's own."""

    def __init__(self, references: np.ndarray, owner: socket.socket) -> None:
        self._shared, self._added = references, Index(references[:0], "cpu")
        self._owner = owner
        self._link = _Link(owner, references)

    @property
    def working(self) -> bool:
        return self._link.process == os.getpid() and self._link.connection is not None

    def add(self, rows: np.ndarray) -> None:
        self._added.add(rows)

    def search(self, queries: np.ndarray, k: int) -> Result | None:
        size = len(self._shared)
        if self._link.process != os.getpid():
            self._link = _Link(self._owner, self._shared)
        found = self._link.search(queries, min(k, size)) if min(k, size) <= LARGEST_K else None
        if found is None or not len(self._added):
            return found
        distances, rows = self._added.search(queries, k)
        return merge([found, (distances, rows + size)], k)

    def note_failure(self) -> None:
        self._link.attach_at = time.monotonic() + RETRY_SECONDS


class _Link:
    """One process's connection to the owner. It attaches in the background."""

    def __init__(self, owner: socket.socket, references: np.ndarray) -> None:
        self.process = os.getpid()
        self.connection: socket.socket | None = None
        self.attach_at = -math.inf
        self._owner, self._references = owner, references
        self._turn = threading.Lock()
        self._refusal: OSError | None = None  # of the last try to attach; the next search raises it

    def __del__(self) -> None:
        if self.connection:
            self.connection.close()

    def search(self, queries: np.ndarray, k: int) -> Result | None:
        with self._turn:
            if refusal := self._refusal:
                self._refusal = None
                raise refusal
            if self.connection is None:
                if time.monotonic() >= self.attach_at:
                    self.attach_at = math.inf
                    threading.Thread(target=self._attach, name="gpu-attach", daemon=True).start()
                return None
            try:
                return _ask(self.connection, queries, k)
            except OSError:
                # A late answer would be taken for the next query's, so the connection cannot be used again.
                self.connection.close()
                self.connection = None
                raise

    def _attach(self) -> None:
        try:
            connection = wire.attach(self._owner, self._references)
        except OSError as error:
            self._refusal = error
            return
        connection.settimeout(TIMEOUT_SECONDS)
        log.info("searching %d references on the GPU", len(self._references))
        self.connection = connection


def _ask(connection: socket.socket, queries: np.ndarray, k: int) -> Result:
    step = min(wire.MOST_QUERIES, (wire.LARGEST_PACKET - wire.K.size) // max(queries.shape[1], 8 * k))
    replies = []
    for start in range(0, len(queries), step):
        connection.send(wire.K.pack(k) + queries[start : start + step].tobytes(), socket.MSG_NOSIGNAL)
        replies.append(wire.read_reply(connection))
    return split(np.frombuffer(b"".join(replies), np.int64).reshape(len(queries), k))
