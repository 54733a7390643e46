"""The console's process."""

import logging
from collections.abc import Callable
from pathlib import Path

from knn_milter.config import Config, load
from knn_milter.daemon.side_process import SideProcess
from knn_milter.daemon.sockets import Listener
from knn_milter.policy import Policy

log = logging.getLogger(__name__)


def console_process(config_path: Path | None) -> SideProcess:
    def serve(config: Config, reload_service: Callable[[], None]) -> None:
        from knn_milter.web import console  # its libraries are slow to import

        def reload() -> None:
            Policy(load(config_path))  # so that a fault is told to whoever pressed the button
            reload_service()

        listener = Listener("web.socket", config.web.socket)
        listener.set_access(config.web.socket_mode, config.web.socket_group)
        listener.socket.listen()
        log.info("the console is on %s", config.web.socket)
        console.serve(config, listener.socket, reload)

    return SideProcess("the console", lambda config: config.web.socket, serve)
