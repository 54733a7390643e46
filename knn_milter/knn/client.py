"""A worker's view of the shared GPUs. It keeps a CPU index too, which answers whenever they cannot."""

import logging
import math
import os
import socket
import threading
import time

import numpy as np

from knn_milter.knn import wire
from knn_milter.knn.arrays import Result, checked, checked_count, merge, split
from knn_milter.knn.devices import LARGEST_K
from knn_milter.knn.index import Index, changing

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 0.05
RETRY_SECONDS = 30.0


class SharedIndex:
    """The owner searches the first references, one copy for all workers. Those added since are this worker's own."""

    def __init__(self, references: np.ndarray, door: socket.socket) -> None:
        self._all = Index(references, "cpu")
        self._added = Index(references[:0], "cpu")
        self._shared = self._all.references
        self._door = door
        self._link: _Link | None = None

    def __len__(self) -> int:
        return len(self._all)

    @property
    def backend(self) -> str:
        """`cuda` while this process has a working line to the GPUs, else `cpu`."""
        link = self._link
        return "cuda" if link and link.process == os.getpid() and link.line else "cpu"

    def add(self, rows: np.ndarray) -> None:
        with changing:
            self._added.add(rows)
            self._all.add(rows)

    def search(self, queries: np.ndarray, k: int, threads: int | None = None) -> Result:
        size, width = self._shared.shape
        checked(queries, "queries", width)
        k = checked_count(k, "k")
        if self._link is None or self._link.process != os.getpid():
            self._link = _Link(self._door, self._shared)
        found = self._link.search(queries, min(k, size)) if len(queries) and min(k, size) <= LARGEST_K else None
        if found is None:
            return self._all.search(queries, k, threads)
        if not len(self._added):
            return found
        distances, rows = self._added.search(queries, k, threads)
        return merge([found, (distances, rows + size)], k)


class _Link:
    """One process's line to the owner. It attaches in the background, and again some time after a failure."""

    def __init__(self, door: socket.socket, references: np.ndarray) -> None:
        self.process = os.getpid()
        self.line: socket.socket | None = None
        self._door = door
        self._references = references
        self._turn = threading.Lock()
        self._attach_at = -math.inf
        self._failure = ""

    def __del__(self) -> None:
        if self.line:
            self.line.close()

    def search(self, queries: np.ndarray, k: int) -> Result | None:
        """None leaves the search to the CPU."""
        with self._turn:
            if self.line is None:
                if time.monotonic() >= self._attach_at:
                    self._attach_at = math.inf
                    threading.Thread(target=self._attach, name="gpu-attach", daemon=True).start()
                return None
            try:
                return _ask(self.line, queries, k)
            except OSError as error:
                # A late answer would be taken for the next query's, so the line cannot be used again.
                self.line.close()
                self.line = None
                self._failed(error)
                return None

    def _attach(self) -> None:
        try:
            line = wire.attach(self._door, self._references)
        except OSError as error:
            self._failed(error)
            return
        line.settimeout(TIMEOUT_SECONDS)
        log.info("searching %d references on the GPU", len(self._references))
        self._failure = ""
        self.line = line

    def _failed(self, error: OSError) -> None:
        if str(error) != self._failure:
            log.warning("GPU search failed, so the CPU takes over: %s", error)
        self._failure = str(error)
        self._attach_at = time.monotonic() + RETRY_SECONDS


def _ask(line: socket.socket, queries: np.ndarray, k: int) -> Result:
    step = min(wire.MOST_QUERIES, (wire.LARGEST_PACKET - wire.K.size) // max(queries.shape[1], 8 * k))
    replies = []
    for start in range(0, len(queries), step):
        line.send(wire.K.pack(k) + queries[start : start + step].tobytes(), socket.MSG_NOSIGNAL)
        replies.append(wire.read_reply(line))
    return split(np.frombuffer(b"".join(replies), np.int64).reshape(len(queries), k))
