"""Logging in with an OAuth 2 access token. No error repeats the command's words or the server's: they may hold it."""

import contextlib
import os
import re
import signal
import subprocess

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientError

from knn_milter.config.imap import Imap
from knn_milter.errors import UserError

COMMAND_SECONDS = 60
# Also in quotes, as `jq` prints it, or as the value of an Authorization header.
_TOKEN = re.compile(rb'\s*+"?(?:Bearer )?([!#-z|~]++)"?[ \t\r]*+(?:\n|\Z)')
_CURE = "run it by hand, as this user, to see why"


def access_token(command: str) -> str:
    silent = subprocess.DEVNULL
    with subprocess.Popen(
        command, shell=True, stdin=silent, stdout=subprocess.PIPE, stderr=silent, start_new_session=True
    ) as process:
        try:
            output, _ = process.communicate(timeout=COMMAND_SECONDS)
        except subprocess.TimeoutExpired:
            raise UserError(f"imap.token_command did not end in {COMMAND_SECONDS} s; {_CURE}") from None
        finally:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        raise UserError(f"imap.token_command failed with status {process.returncode}; {_CURE}")
    if not (found := _TOKEN.match(output)):
        raise UserError("imap.token_command must print the access token alone on its first line, and not as JSON")
    return found[1].decode()


def log_in(client: IMAPClient, settings: Imap, token: str) -> None:
    if client.has_capability("AUTH=XOAUTH2"):
        method = client.oauth2_login
    elif client.has_capability("AUTH=OAUTHBEARER"):
        method = client.oauthbearer_login
    else:
        raise UserError(f"{settings.host} offers no login by OAuth 2; use imap.password_file")
    try:
        method(settings.user, token)
    except IMAPClientError:
        cure = "check that imap.token_command prints a fresh token for this account, and that its scope includes IMAP"
        raise UserError(f"cannot log in as {settings.user}: {settings.host} refused the token; {cure}") from None
