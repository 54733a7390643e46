"""The console: pages rendered on the server, with no script."""

import logging
import signal
import socket
from collections.abc import Callable

import flask
import waitress

from knn_milter.config import Config
from knn_milter.web.console import correcting, guard, judging, mail_pages, site_pages
from knn_milter.web.console.console import Console
from knn_milter.web.templating import style_sheet

MOST_BYTES = 32 << 20  # of a request, such as an uploaded message


def create_app(console: Console) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=None)
    app.config.update(MAX_CONTENT_LENGTH=MOST_BYTES, MAX_FORM_MEMORY_SIZE=MOST_BYTES)
    app.extensions["console"] = console
    for module in (guard, site_pages, mail_pages, correcting, judging):
        app.register_blueprint(module.pages)
    style = style_sheet("page.css") + style_sheet("console.css")
    app.add_url_rule("/console.css", "style", lambda: flask.Response(style, mimetype="text/css"))
    return app


def serve(config: Config, listener: socket.socket, reload: Callable[[], None]) -> None:
    """Until the process is killed. `reload` has the workers read the lists again."""
    logging.getLogger("waitress").setLevel(logging.ERROR)
    console = Console(config, reload)
    signal.signal(signal.SIGHUP, lambda *_: console.note_reload())
    console.warm_up()
    waitress.serve(
        create_app(console), sockets=[listener], ident="knn-milter", threads=8, asyncore_use_poll=True,
        max_request_body_size=2 * MOST_BYTES, _quiet=True,
    )  # fmt: skip
