"""Logging in to the account, with errors that name the setting to check."""

import contextlib
import re
import ssl
from collections.abc import Iterator

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientError, LoginError

from knn_milter.config.imap import Imap
from knn_milter.errors import UserError
from knn_milter.imap import oauth

_TIMEOUT = 120


def connect(settings: Imap) -> IMAPClient:
    for key in ("host", "user", "token_command" if settings.token_command else "password_file"):
        if not getattr(settings, key):
            needed = "imap.host, imap.user, and imap.password_file or imap.token_command"
            raise UserError(f"imap.{key} is not set: the imap command needs {needed}")
    secret = oauth.access_token(settings.token_command) if settings.token_command else _password(settings)
    context = _context(settings)
    with explained(settings), contextlib.ExitStack() as on_failure:
        is_tls = settings.security == "tls"
        client = IMAPClient(settings.host, _port(settings), ssl=is_tls, ssl_context=context, timeout=_TIMEOUT)
        on_failure.callback(hang_up, client)
        client.normalise_times = False
        if not is_tls:
            client.starttls(context)
        if settings.token_command:
            oauth.log_in(client, settings, secret)
        elif client.has_capability("AUTH=PLAIN") or not (settings.user + secret).isascii():
            client.plain_login(settings.user, secret)
        else:
            client.login(settings.user, secret)
        on_failure.pop_all()
    return client


def hang_up(client: IMAPClient) -> None:
    with contextlib.suppress(OSError):
        client.shutdown()


@contextlib.contextmanager
def explained(settings: Imap) -> Iterator[None]:
    """A failure of the connection becomes a UserError."""
    server = f"{settings.host}:{_port(settings)}"
    try:
        yield
    except ssl.SSLCertVerificationError as error:
        cure = "check imap.host, or name its authority in imap.ca_file"
        raise UserError(f"the certificate of {settings.host} is not trusted ({error.verify_message}): {cure}") from None
    except OSError as error:
        raise UserError(f"{server}: {error}; check imap.host, imap.port and imap.security") from None
    except LoginError as error:
        cure = "check imap.password_file, or set imap.token_command if the server takes only OAuth 2"
        raise UserError(f"cannot log in as {settings.user}: {reason(error)}; {cure}") from None
    except IMAPClientError as error:
        raise UserError(f"{server}: {reason(error)}") from None


def reason(error: Exception) -> str:
    """The server's words, made safe to print."""
    return re.sub("[^ -~]", "?", str(error))[:300]


def _port(settings: Imap) -> int:
    return settings.port or (993 if settings.security == "tls" else 143)


def _password(settings: Imap) -> str:
    assert settings.password_file
    try:
        lines = settings.password_file.read_text("utf-8-sig").split("\n")
    except (OSError, UnicodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "save it as UTF-8"
        raise UserError(f"imap.password_file: cannot read {settings.password_file}: {reason}") from None
    if not lines[0]:
        raise UserError(f"imap.password_file: the first line of {settings.password_file} is empty")
    return lines[0]


def _context(settings: Imap) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=settings.ca_file)
    except OSError as error:
        raise UserError(f"imap.ca_file: cannot read certificates from {settings.ca_file}: {error.strerror}") from None
