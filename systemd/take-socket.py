"""Releases up to 0.2.0 close their socket when they stop. This puts one in its place that systemd keeps open.

`install` has systemd run it just before such a release stops. An inet socket cannot be replaced in that way.
"""

import os
import socket
import time

from knn_milter import config
from knn_milter.config.entries import parse_socket
from knn_milter.daemon import systemd
from knn_milter.daemon.sockets import Listener

settings = config.load().milter
if isinstance(path := parse_socket(settings.socket), str):
    successor = Listener("milter.socket", f"unix:{os.path.dirname(path)}/new")
    successor.set_access(settings.socket_mode, settings.socket_group)
    successor.socket.listen(socket.SOMAXCONN)
    systemd.keep("milter", successor.socket)
    os.replace(successor.socket.getsockname(), path)
    time.sleep(1)  # for the old workers to take the connections that were waiting
