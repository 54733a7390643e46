"""The process that owns the socket, forks the workers, reloads the settings and keeps the counts. It sees no mail."""

import contextlib
import dataclasses
import resource
import selectors
import signal
import time
from pathlib import Path

from knn_milter import __version__
from knn_milter.config import Config, load
from knn_milter.knn.arrays import MakeIndex
from knn_milter.knn.shared import shared_device
from knn_milter.milter import log, metrics, sockets
from knn_milter.milter.knowledge import Setup, compile_apart
from knn_milter.milter.pool import Pool
from knn_milter.milter.scanner import Failure, guarded
from knn_milter.traffic import add_traffic

_TICK = 0.25
_WATCHDOG_SECONDS = 1
_TRAFFIC_SECONDS = 60
_MAX_FILES = 65536


def serve(config_path: Path | None) -> int:
    """Run the milter until SIGTERM or SIGINT. SIGHUP reloads."""
    signals: set[int] = set()
    signal.signal(signal.SIGHUP, lambda number, _: signals.add(number))
    config = load(config_path)
    compile_apart(config)
    setup = Setup.load(config)
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda number, _: signals.add(number))
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _MAX_FILES)), hard))
    with (
        shared_device(setup.config.engine.backend, setup.config.engine.devices) as make_index,
        contextlib.closing(sockets.Listener(setup.config.milter)) as listener,
    ):
        listener.set_access(setup.config.milter)
        supervisor = _Supervisor(config_path, setup, listener, make_index)
        try:
            supervisor.run(signals)
        finally:
            supervisor.stop()
    return 0


def _fixed(config: Config) -> dict[str, object]:
    """The settings that a reload cannot change."""
    return {
        "state_dir": config.state_dir,
        "engine": config.engine,
        "milter.socket": config.milter.socket,
        "milter.metrics": config.milter.metrics,
    }


class _Supervisor:
    def __init__(
        self, config_path: Path | None, setup: Setup, listener: sockets.Listener, make_index: MakeIndex
    ) -> None:
        self._config_path, self._first, self._listener = config_path, setup.config, listener
        self._selector = selectors.PollSelector()
        self._pool = Pool(setup, listener.socket, self._selector, make_index)
        # What to say once the workers have caught up.
        self._news = [f"knn-milter {__version__} is ready on {setup.config.milter.socket}"]
        self._traffic_trouble = ""
        if setup.config.milter.metrics:
            sockets.MetricsPage(setup.config.milter.metrics, self._selector, self._metrics)

    def run(self, signals: set[int]) -> None:
        next_watchdog, next_traffic = 0.0, time.monotonic() + _TRAFFIC_SECONDS
        while not signals - {signal.SIGHUP}:
            if signal.SIGHUP in signals:
                signals.remove(signal.SIGHUP)
                self._reload()
                self._listen(0)  # reports have queued up meanwhile; unread, they would look like silence
            if self._pool.tend() and self._news:
                while self._news:
                    log.line(self._news.pop(0))
                sockets.notify("READY=1")
            now = time.monotonic()
            if now >= next_watchdog:
                next_watchdog = now + _WATCHDOG_SECONDS
                sockets.notify("WATCHDOG=1")
            if now >= next_traffic:
                next_traffic = now + _TRAFFIC_SECONDS
                self._save_traffic()
            self._listen(_TICK)

    def stop(self) -> None:
        sockets.notify("STOPPING=1")
        self._listener.close()
        self._pool.dismiss()
        while self._pool:
            self._listen(_TICK)
            self._pool.kill_hung()
        self._save_traffic()
        log.line("stopped")

    def _listen(self, timeout: float) -> None:
        for key, _ in self._selector.select(timeout):
            key.data()

    def _reload(self) -> None:
        sockets.notify(f"RELOADING=1\nMONOTONIC_USEC={time.monotonic_ns() // 1000}")
        setup = guarded(self._load)
        if isinstance(setup, Failure):
            self._pool.counts.events["errors", "reload"] += 1
            log.error(f"not reloaded, the old settings stay in force: {setup.detail}")
            if not self._news:
                sockets.notify("READY=1")
        else:
            self._pool.setup = setup
            self._news.append("reloaded: the new settings are in force")

    def _load(self) -> Setup:
        setup = Setup.load(load(self._config_path))
        self._listener.set_access(setup.config.milter)
        for name, value in _fixed(setup.config).items():
            if value != _fixed(self._first)[name]:
                log.warning(f"a change of {name} takes effect at the next restart")
        return Setup(dataclasses.replace(setup.config, state_dir=self._first.state_dir), setup.policy)

    def _save_traffic(self) -> None:
        hourly, state_dir = self._pool.counts.hourly, self._pool.setup.config.state_dir
        if not hourly:
            return
        try:
            add_traffic(state_dir, hourly)
            hourly.clear()
            self._traffic_trouble = ""
        except OSError as error:
            if str(error) != self._traffic_trouble:
                log.warning(f"cannot save the verdict counts in {state_dir}: {error.strerror}")
            self._traffic_trouble = str(error)

    def _metrics(self) -> str:
        pool, serving = self._pool, self._pool.serving
        model = serving[-1].model if serving else None
        return metrics.exposition(pool.counts, len(serving), pool.connections, not pool.store_trouble, model)
