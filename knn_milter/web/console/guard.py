"""What every request must pass: the host's name, the login and the form's token. And what every answer carries."""

import contextlib
import hmac
import ipaddress
import logging
from urllib.parse import urlsplit

import flask
from flask import request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from knn_milter.config.entries import parse_host, parse_socket
from knn_milter.errors import UserError
from knn_milter.failure import failure_from
from knn_milter.web.console.console import current, local_path, login, render
from knn_milter.web.console.logins import TooSoon

log = logging.getLogger(__name__)
pages = flask.Blueprint("guard", __name__)

_COOKIE = "knn_milter_login"
_OPEN = ("guard.log_in", "style")
_LOGIN_BYTES = 4096
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
    "X-Frame-Options": "DENY",
}


@pages.before_app_request
def admit() -> ResponseReturnValue | None:
    if not _is_our_host(_host_name(f"//{request.headers.get('Host', '')}")):
        # Another site's name, pointed at this address, would make its scripts ours.
        return flask.Response(
            "This is not one of the console's names. Add it to web.hosts.\n", 421, mimetype="text/plain"
        )
    changes = request.method not in ("GET", "HEAD")
    if changes and not _is_from_our_page():
        flask.abort(403, "That form came from another site. Behind a proxy, add the console's name to web.hosts.")
    flask.g.login = current().logins.resume(request.cookies.get(_COOKIE, ""))
    if request.endpoint in _OPEN:
        return None
    if not flask.g.login:
        wanted = None if changes or request.path == "/" else request.full_path.removesuffix("?")
        return flask.redirect(flask.url_for("guard.log_in", to=wanted), 303)
    if changes and not hmac.compare_digest(request.form.get("token", "").encode(), login().token.encode()):
        flask.abort(403, "That form is from an earlier login. Go back, load the page again, and repeat it.")
    return None


def _host_name(url: str) -> str:
    try:
        return (urlsplit(url).hostname or "").removesuffix(".")
    except ValueError:
        return ""


def _named_hosts() -> set[str]:
    return set(map(parse_host, current().config.web.hosts))


def _is_our_host(name: str) -> bool:
    with contextlib.suppress(ValueError):
        return bool(ipaddress.ip_address(name))
    place = parse_socket(current().config.web.socket)
    return name in {"localhost", *_named_hosts(), *([] if isinstance(place, str) else [place[0].lower()])}


def _is_from_our_page() -> bool:
    if (site := request.headers.get("Sec-Fetch-Site")) is not None:
        return site == "same-origin"
    origin = request.headers.get("Origin")
    return (
        origin is None or origin.partition("://")[2] == request.headers["Host"] or _host_name(origin) in _named_hosts()
    )


@pages.after_app_request
def harden(response: flask.Response) -> flask.Response:
    response.headers.update(_HEADERS)
    return response


@pages.app_errorhandler(Exception)
def explain(error: Exception) -> ResponseReturnValue:
    if isinstance(error, HTTPException):
        return render("problem", title=error.name, problem=error.description), error.code or 500
    if isinstance(error, UserError | OSError):
        return render("problem", title="That did not work", problem=str(error)), 409
    log.error("in the console: %s", failure_from(error).detail)
    return render("problem", title="A bug", problem="The service's log says where."), 500


@pages.route("/login", methods=["GET", "POST"])
def log_in() -> ResponseReturnValue:
    logins, wanted = current().logins, local_path(request.args.get("to", "")) or "/"
    if flask.g.login:  # a link from another site comes without the cookie, and loading the page again brings it
        return flask.redirect(wanted, 303)
    if request.method != "POST" or not logins.has_password:
        return render("login", has_password=logins.has_password, problem="")
    request.max_content_length = _LOGIN_BYTES
    try:
        begun = logins.begin(request.form.get("password", ""))
    except TooSoon as soon:
        problem = f"There have been too many wrong passwords. Try again in {soon.seconds} s."
        return render("login", has_password=True, problem=problem), 429, {"Retry-After": str(soon.seconds)}
    if not begun:
        log.warning("console: a wrong password from %s", request.remote_addr)
        return render("login", has_password=True, problem="That is not the password."), 403
    log.info("console: a login from %s", request.remote_addr)
    response, has_tls = flask.redirect(wanted, 303), request.headers.get("Origin", "").startswith("https:")
    response.set_cookie(_COOKIE, begun.cookie, httponly=True, samesite="Strict", secure=has_tls)
    return response


@pages.post("/logout")
def log_out() -> ResponseReturnValue:
    current().logins.end(login())
    response = flask.redirect(flask.url_for("guard.log_in"), 303)
    response.delete_cookie(_COOKIE)
    return response
