"""The process that holds the sockets, forks the workers, obeys the signals and keeps the counts. It sees no mail."""

import dataclasses
import logging
import os
import resource
import selectors
import signal
import time
from collections.abc import Callable
from pathlib import Path

from knn_milter import __version__
from knn_milter.config import Config, load
from knn_milter.daemon import systemd
from knn_milter.daemon.channel import Order
from knn_milter.daemon.children import ending
from knn_milter.daemon.console import console_process
from knn_milter.daemon.link import fetch_first_copy, link_process
from knn_milter.daemon.loading import load_setup
from knn_milter.daemon.pool import Pool
from knn_milter.daemon.preparation import Preparation, own_command, prepare_reload, prepare_restart, run_apart
from knn_milter.daemon.scanning import Setup
from knn_milter.daemon.sockets import SPAMD, Sockets, listen_inet
from knn_milter.failure import Failure, guarded
from knn_milter.knn.arrays import MakeIndex
from knn_milter.knn.shared import shared_device
from knn_milter.log import log_to_stderr
from knn_milter.store.traffic import add_traffic

log = logging.getLogger(__name__)

_RELOAD, _RESTART = signal.SIGHUP, signal.SIGUSR2
_STOPS = (signal.SIGTERM, signal.SIGINT)
_TICK_SECONDS = 0.1
_WATCHDOG_SECONDS = 1
_TRAFFIC_SECONDS = 60
_MAX_FILES = 65536


def serve(config_path: Path | None) -> int:
    """Run the service until it is stopped."""
    signals: set[int] = set()
    _collect(signals, _RELOAD, _RESTART)
    log_to_stderr()
    inherited, config = systemd.inherited_sockets(), load(config_path)
    if not inherited:  # otherwise it has been prepared, and the mail server is waiting
        fetch_first_copy(config)
        run_apart(lambda: load_setup(config))
    setup = load_setup(config)
    _collect(signals, *_STOPS)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _MAX_FILES)), hard))
    with shared_device(config.engine.backend, config.engine.devices) as make_index:
        sockets = Sockets(config, inherited)
        order = _Supervisor(config_path, setup, sockets, make_index).run(signals)
    if order is Order.RESTART:
        signal.pthread_sigmask(signal.SIG_BLOCK, [_RELOAD, _RESTART])  # they wait for the next program's handlers
        for stop in _STOPS:
            signal.signal(stop, signal.SIG_DFL)
        if signals.isdisjoint(_STOPS):
            command = own_command()
            systemd.pass_on(sockets.by_name())
            os.execv(command[0], command)
        sockets.close_listeners()
    return 0


def _collect(signals: set[int], *numbers: int) -> None:
    for number in numbers:
        signal.signal(number, lambda received, _: signals.add(received))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, numbers)


def _fixed(config: Config) -> dict[str, object]:
    """The settings that a reload cannot change."""
    return {
        "state_dir": config.state_dir,
        "engine": config.engine,
        "milter.socket": config.milter.socket,
        "spamd.socket": config.spamd.socket,
        "milter.metrics": config.milter.metrics,
    }


class _Supervisor:
    def __init__(self, config_path: Path | None, setup: Setup, sockets: Sockets, make_index: MakeIndex) -> None:
        self._config_path, self._first_config, self._sockets = config_path, setup.config, sockets
        self._selector = selectors.PollSelector()
        self._pool = Pool(setup, sockets, self._selector, make_index)
        self._side_processes = console_process(config_path), link_process()
        # What to say once the workers have caught up.
        self._news = [f"knn-milter {__version__} is ready on {setup.config.milter.socket}"]
        self._preparing: tuple[Preparation, Callable[[int], None]] | None = None  # and what takes its exit status
        self._last_order = Order.STOP
        self._traffic_trouble = ""

    def run(self, signals: set[int]) -> Order:
        """Returns, once the workers have left, whether to stop or to restart."""
        try:
            self._open()
            self._supervise(signals)
        finally:
            self._dismiss_workers()
        return self._last_order

    def _open(self) -> None:
        settings = self._first_config.milter
        self._sockets.set_access(self._first_config)
        if settings.metrics:
            from knn_milter.daemon.metrics_page import MetricsPage  # its library is slow to import

            MetricsPage(listen_inet("milter.metrics", settings.metrics), self._selector, self._pool.readings)

    def _supervise(self, signals: set[int]) -> None:
        next_watchdog, next_traffic = 0.0, time.monotonic() + _TRAFFIC_SECONDS
        while signals.isdisjoint(_STOPS) and self._last_order is not Order.RESTART:
            if self._pool.tend():
                for process in self._side_processes:
                    process.tend(self._pool.setup.config)
                if self._news:
                    self._announce()
            now = time.monotonic()
            if now >= next_watchdog:
                next_watchdog = now + _WATCHDOG_SECONDS
                systemd.notify("WATCHDOG=1")
            if now >= next_traffic:
                next_traffic = now + _TRAFFIC_SECONDS
                self._save_traffic()
            self._listen(_TICK_SECONDS)
            self._attend_to(signals)

    def _announce(self) -> None:
        # Not sooner: systemd drops a socket that does not listen yet.
        if systemd.keeps_sockets():
            for name, kept in self._sockets.by_name().items():
                systemd.keep(name, kept)
            if not self._sockets.spamd:  # its clients would wait for nobody
                systemd.drop(SPAMD)
        while self._news:
            log.info(self._news.pop(0))
        if not self._preparing:
            systemd.notify("READY=1")

    def _listen(self, timeout: float) -> None:
        for key, _ in self._selector.select(timeout):
            key.data()

    def _attend_to(self, signals: set[int]) -> None:
        """One reload or restart at a time. Signals that come meanwhile wait, and count once."""
        if self._preparing:
            preparation, finish = self._preparing
            if (status := preparation.status()) is not None:
                self._preparing = None
                finish(status)
        elif _RESTART in signals:
            signals.remove(_RESTART)
            self._begin(lambda: prepare_restart(own_command()), self._restart)
        elif _RELOAD in signals:
            signals.remove(_RELOAD)
            self._begin(lambda: prepare_reload(self._config_path), self._reload)

    def _begin(self, start: Callable[[], Preparation], finish: Callable[[int], None]) -> None:
        systemd.notify(f"RELOADING=1\nMONOTONIC_USEC={time.monotonic_ns() // 1000}")
        try:
            self._preparing = start(), finish
        except OSError as error:
            self._refuse(f"not reloaded or restarted: {error.strerror}")

    def _restart(self, status: int) -> None:
        if status:
            self._refuse(f"not restarted, since `serve --prepare` failed: {ending(status)}")
        else:
            self._last_order = Order.RESTART

    def _reload(self, _status: int) -> None:
        setup = guarded(self._load)
        self._listen(0)  # heartbeats have queued up meanwhile; unread, they would look like silence
        if isinstance(setup, Failure):
            self._refuse(f"not reloaded, the old settings stay in force: {setup.detail}")
        else:
            self._pool.setup = setup
            self._news.append("reloaded: the new settings are in force")

    def _refuse(self, why: str) -> None:
        self._pool.counts.errors["reload"] += 1
        log.error(why)
        if not self._news:
            systemd.notify("READY=1")

    def _load(self) -> Setup:
        setup = load_setup(load(self._config_path))
        self._sockets.set_access(setup.config)
        for name, value in _fixed(setup.config).items():
            if value != _fixed(self._first_config)[name]:
                log.warning("a change of %s takes effect at the next restart", name)
        config = dataclasses.replace(setup.config, state_dir=self._first_config.state_dir)
        return dataclasses.replace(setup, config=config)

    def _dismiss_workers(self) -> None:
        for process in self._side_processes:
            process.stop()
        if self._preparing:
            self._preparing[0].cancel()
        if self._last_order is Order.STOP:
            systemd.notify("STOPPING=1")
            if not systemd.keeps_sockets():
                self._sockets.close_listeners()
        self._pool.dismiss(self._last_order)
        while self._pool:
            self._listen(_TICK_SECONDS)
            self._pool.kill_hung()
        self._save_traffic()
        log.info("stopped" if self._last_order is Order.STOP else "restarting")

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
                log.warning("cannot save the verdict counts in %s: %s", state_dir, error.strerror)
            self._traffic_trouble = str(error)
