"""The page that Prometheus reads."""

import contextlib
import itertools
import selectors
import socket
import time
from collections.abc import Callable, Iterator, Mapping

from prometheus_client import CollectorRegistry, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from knn_milter.daemon.metrics import LATENCY_BOUNDS, Counts, Readings, StoreFigures

_PREFIX = "knn_milter_"
_VERDICTS = ("spam", "unsure", "ham", "skipped", "unscanned")
_ACTIONS = ("tag", "hold", "reject")
_ERRORS = ("error", "deadline", "overload", "worker", "store", "reload")
_LOOKUPS = ("answered", "failed")
_CONTENT_TYPE = b"text/plain; version=0.0.4"
_MAX_SCRAPERS = 16
_REQUEST_BYTES = 8192


def _counter(name: str, doc: str, label: str, values: Mapping[str, int]) -> Metric:
    family = CounterMetricFamily(_PREFIX + name, doc, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _gauge(name: str, doc: str, value: float) -> Metric:
    return GaugeMetricFamily(_PREFIX + name, doc, value)


def _counted(counts: Counts) -> Iterator[Metric]:
    yield _counter("messages", "Messages, by verdict.", "verdict", {key: counts.messages[key] for key in _VERDICTS})
    yield _counter("actions", "Actions taken on spam.", "action", {key: counts.actions[key] for key in _ACTIONS})
    yield _counter("errors", "Faults, by kind.", "kind", {key: counts.errors[key] for key in _ERRORS})
    yield _counter("dns_lookups", "Questions sent to DNS.", "result", {key: counts.lookups[key] for key in _LOOKUPS})
    bounds = [*map(str, LATENCY_BOUNDS), "+Inf"]
    totals = itertools.accumulate(counts.latencies[place] for place in range(len(bounds)))
    doc = "Time from the end of a message to its verdict."
    yield HistogramMetricFamily(_PREFIX + "scan_seconds", doc, list(zip(bounds, totals, strict=True)), counts.seconds)


def _from_store(model: StoreFigures) -> Iterator[Metric]:
    yield _counter("reports", "Users' reports.", "label", {"spam": model.spam_reports, "ham": model.ham_reports})
    yield _gauge("users_set_aside", "Users whose reports act for no one else.", model.users_set_aside)
    if model.generation:
        yield _gauge("model_generation", "The generation in force.", model.generation)
        yield _gauge("model_references", "References of the model in force.", model.references)
        yield _gauge("model_age_seconds", "Time since it was published.", int(time.time() - model.published))


class _Service(Collector):
    def __init__(self, read: Callable[[], Readings]) -> None:
        self._read = read

    def collect(self) -> Iterator[Metric]:
        now = self._read()
        yield from _counted(now.counts)
        yield _gauge("workers", "Workers that take new connections.", now.workers)
        yield _gauge("connections", "Open connections from the mail server.", now.connections)
        yield _gauge("store_up", "Whether the store can be read.", now.store_up)
        if now.cluster_lag is not None:
            yield _gauge("cluster_lag_seconds", "Time since this node was in step.", int(now.cluster_lag))
        if now.model:
            yield from _from_store(now.model)


class MetricsPage:
    """Answers from the supervisor's own loop, since a process that forks should have no threads."""

    def __init__(self, listener: socket.socket, selector: selectors.BaseSelector, read: Callable[[], Readings]) -> None:
        self._listener, self._selector = listener, selector
        self._registry = CollectorRegistry()
        self._registry.register(_Service(read))
        self._requests: dict[socket.socket, bytes] = {}
        selector.register(listener, selectors.EVENT_READ, self._accept)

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
            data = client.recv(_REQUEST_BYTES)
            request = self._requests[client] = self._requests[client] + data
            is_whole = b"\n\n" in request.replace(b"\r", b"")
            if data and not is_whole and len(request) < _REQUEST_BYTES:
                return
            client.send(self._response(request))
        self._drop(client)

    def _response(self, request: bytes) -> bytes:
        if request.startswith((b"GET /metrics ", b"GET /metrics?")):
            status, body = b"200 OK", generate_latest(self._registry)
        else:
            status, body = b"404 Not Found", b"See /metrics\n"
        head = b"HTTP/1.0 %b\r\nContent-Type: %b\r\nContent-Length: %d" % (status, _CONTENT_TYPE, len(body))
        return b"%b\r\n\r\n%b" % (head, body)

    def _drop(self, client: socket.socket) -> None:
        self._selector.unregister(client)
        del self._requests[client]
        client.close()
