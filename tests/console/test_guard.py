"""The console's door, tried over HTTP."""

import http.client
import os
import re
import signal
import socket
from pathlib import Path
from urllib.parse import urlencode

import pytest

from knn_milter.web.console import create_app
from tests.console.office import PASSWORD, Office, invoice
from tests.servers.client import Client
from tests.servers.process import accepts, wait_for


@pytest.fixture(scope="module")
def running():
    with Office(web={"hosts": ["https://Mail.Example.com/"]}) as office:
        assert "knn-milter password" in ask(office, "/login")[1]
        assert "Set-Cookie" not in ask(office, "/login", {"password": ""})[0].headers
        yield office


@pytest.fixture
def office(running):
    running.set_password()
    return running


def ask(office, path, form=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", office.port, timeout=60)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    headers["Content-Type"] = "application/x-www-form-urlencoded"
    connection.request("GET" if form is None else "POST", path, form and urlencode(form), headers)
    with connection.getresponse() as response:
        text = response.read().decode()
    connection.close()
    return response, text


def logged_in(office):
    cookie = ask(office, "/login", {"password": PASSWORD})[0].headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=Strict" in cookie
    cookie = cookie.partition(";")[0]
    return cookie, re.search('name="token" value="([^"]+)', ask(office, "/", Cookie=cookie)[1])[1]


def routes(method):
    for rule in create_app(None).url_map.iter_rules():
        if method in rule.methods and rule.rule not in ("/login", "/console.css"):
            yield (
                re.sub("<any[^>]*>", "add", rule.rule)
                .replace("<int:generation>", "1")
                .replace("<", "")
                .replace(">", "")
            )


def test_every_page_needs_a_login_and_every_form_its_token(office):
    cookie, token = logged_in(office)
    for path in routes("GET"):
        response, _ = ask(office, path)
        assert response.status == 303 and response.headers["Location"].startswith("/login")
        response, _ = ask(office, path, Cookie=cookie)
        assert response.status == (404 if path.count("/") == 2 else 200)
        assert response.headers["Content-Security-Policy"].startswith("default-src 'none'")
    for path in routes("POST"):
        assert ask(office, path, {"token": token})[0].headers["Location"] == "/login"
        assert ask(office, path, {"token": "é"}, Cookie=cookie)[0].status == 403
        assert ask(office, path, {"token": token}, Cookie=cookie, Origin="http://127.0.0.1:1")[0].status == 403
        assert ask(office, path, {"token": token}, Cookie=cookie, Sec_Fetch_Site="same-site")[0].status == 403


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:1", 200),
        ("[::1]", 200),
        ("MAIL.example.com", 200),
        ("rebound.example", 421),
        ("127.0.0.1.example", 421),
    ],
)
def test_only_its_own_names_reach_it(running, host, status):
    assert ask(running, "/login", Host=host)[0].status == status


def test_guesses_are_slowed_and_a_new_password_ends_logins(office):
    cookie, _ = logged_in(office)
    assert PASSWORD.encode() not in (office.state_dir / "web.password").read_bytes()
    assert [ask(office, "/login", {"password": "wrong"})[0].status for _ in range(3)] == [403] * 3
    assert ask(office, "/login", {"password": PASSWORD})[0].status == 429
    assert ask(office, "/", Cookie=cookie)[0].status == 200
    assert b"at least 10" in office.run("password", input=b"short\n", check=False).stderr
    office.set_password()
    assert ask(office, "/", Cookie=cookie)[0].status == 303
    for elsewhere in ("//other.example", "/%5Cother.example", "/%09/other.example", "http://other.example"):
        assert ask(office, f"/login?to={elsewhere}", {"password": PASSWORD})[0].headers["Location"] == "/"


def test_bad_input_gets_a_reason(office):
    cookie, token = logged_in(office)
    for path in (
        "/history?since=soon",
        "/history?q=%00%22*&after=x.99999999999999999999&verdict=%22",
        "/reports?page=-4&user=%ff",
        "/message/..",
        "/history?until=0001-01-01",
    ):
        assert ask(office, path, Cookie=cookie)[0].status in (200, 400, 404), path
    for entry in ("two words", "#a@b.example", "a@b.example\nc.example", "a\0@b.example", ""):
        assert (
            ask(office, "/lists/add", {"token": token, "list": "block", "entry": entry}, Cookie=cookie)[0].status == 409
        )
    assert "no generation 7" in ask(office, "/models/7/restore", {"token": token}, Cookie=cookie)[1]
    assert "error:" not in office.log()


def test_mail_flows_whatever_happens_to_the_console():
    office = Office()
    with socket.create_server(("127.0.0.1", office.port)) as squatter, office:
        wait_for(lambda: "web.socket: cannot open" in office.log(), "the complaint")
        with Client(office.socket) as client:
            assert "X-Spam-Status" in client.send(invoice(1)).added
        squatter.close()
        wait_for(lambda: "the console is on" in office.log(), "the second try")
        children = Path(f"/proc/{office.process.pid}/task/{office.process.pid}/children").read_text().split()
        os.kill(int(children[-1]), signal.SIGKILL)
        wait_for(lambda: office.log().count("the console is on") == 2, "its successor")
        office.configure(office.settings | {"web": {}})
        office.process.send_signal(signal.SIGHUP)
        wait_for(lambda: not accepts(office.port), "it to go")


def test_a_reload_keeps_the_login_and_brings_new_rules(tmp_path):
    rules = tmp_path / "rules.yaml"
    rules.write_text("MINE: {fact: HTML, score: 1, description: The first.}\n")
    with Office(rules={"files": [str(rules)]}) as office:
        office.set_password()
        cookie, token = logged_in(office)
        form = {"token": token, "text": "Content-Type: text/html\n\n<p>Hello"}
        assert "The first." in ask(office, "/check", form, Cookie=cookie)[1]
        rules.write_text("MINE: {fact: HTML, score: 2, description: The second.}\n")
        with office.reloading():
            office.process.send_signal(signal.SIGHUP)
        wait_for(lambda: "The second." in ask(office, "/check", form, Cookie=cookie)[1], timeout=10)
