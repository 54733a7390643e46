"""Logging in to a real Dovecot by OAuth 2. It checks each token with an issuer that the test runs."""

import base64
import http.server
import json
import threading
import time
import urllib.parse
from pathlib import Path

import pytest

from knn_milter.imap import oauth
from tests.samples import samples
from tests.servers.dovecot import USER, Dovecot
from tests.servers.process import wait_for
from tests.test_imap import User

TOKEN = "eyJ0.c2VjcmV0" + "-_~+/" * 500 + "=="  # as long as Microsoft's
SETTINGS = {
    "2.3": "auth_mechanisms = plain {mechanism}\npassdb {{\n driver = oauth2\n mechanisms = {mechanism}\n"
    " args = {folder}/oauth2.conf\n}}\n",
    "2.4": "auth_mechanisms = plain {mechanism}\noauth2 {{\n{issuer}}}\n",
}


class Issuer(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        form = urllib.parse.parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        body = json.dumps({"active": str(form["token"] == [TOKEN]).lower(), "email": USER}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module", params=["xoauth2", "oauthbearer"])
def dovecot(request, mounts):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Issuer) as issuer, Dovecot() as server:
        threading.Thread(target=issuer.serve_forever, daemon=True).start()
        lines = f"introspection_mode = post\nintrospection_url = http://127.0.0.1:{issuer.server_port}/\n"
        lines += "active_attribute = active\nactive_value = true\n"
        server.stop()
        server.write("oauth2.conf", lines)
        more = SETTINGS[server.version].format(mechanism=request.param, folder=server.folder, issuer=lines)
        server.write("dovecot.conf", (server.folder / "dovecot.conf").read_text() + more)
        server.resume()
        yield server
        issuer.shutdown()


@pytest.fixture
def user(dovecot, tmp_path, capfd):
    user = User(dovecot, tmp_path, capfd)
    del user.settings["password_file"]
    (tmp_path / "token").write_text(TOKEN)
    return user


def test_a_token_logs_in_however_it_is_printed_and_is_kept_nowhere(dovecot, user):
    dovecot.append("Junk", samples(True, 1)[0])
    for form in ("%s", "%s\\r\\nexpires: soon\\n", '"%s"\\n', "Bearer %s\\n"):
        assert user.visit(token_command=f"printf '{form}' $(cat {user.folder}/token)") == (1, 0)
    assert not any(TOKEN.encode() in path.read_bytes() for path in (user.folder / "state").iterdir() if path.is_file())


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("echo expired-c2VjcmV0", "refused the token"),
        ("echo c2VjcmV0; echo c2VjcmV0 >&2; exit 3", "failed with status 3"),
        ("""echo '{"access_token":"c2VjcmV0"}'""", "not as JSON"),
        ("true", "must print the access token"),
        ("no-such-program c2VjcmV0", "failed with status 127"),
    ],
)
def test_an_error_names_the_cause_and_never_the_token(user, command, cause):
    said = user.run("imap", status=2, token_command=command)
    assert cause in said
    assert "c2VjcmV0" not in said
    assert base64.b64encode(b"user=user").decode() not in said


def test_a_command_that_hangs_is_ended_with_its_children(user, monkeypatch):
    monkeypatch.setattr(oauth, "COMMAND_SECONDS", 0.5)
    started = time.monotonic()
    assert "did not end" in user.run("imap", status=2, token_command=f"sleep 60 & echo $! >{user.folder}/pid; wait")
    assert time.monotonic() - started < 30
    child = Path("/proc", (user.folder / "pid").read_text().strip())
    wait_for(lambda: not (child / "cwd").exists(), "the child to end", 10)


def test_settings_that_cannot_work(mounts, tmp_path, capfd):
    with Dovecot() as plain:
        user = User(plain, tmp_path, capfd)
        assert "remove one of them" in user.run("imap", status=2, token_command="echo x")
        assert "offers no login by OAuth 2" in user.run("imap", status=2, token_command="echo x", password_file=None)
