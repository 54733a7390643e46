"""Reloads and restarts. The mail servers here defer mail if the milter fails, so any gap shows."""

import signal
import socket
from contextlib import ExitStack

import pytest

from tests.milter import faults
from tests.milter.load import Load
from tests.milter.mail import GTUBE, HAM, SPAM, ask, note, status, values
from tests.servers.client import Client, split
from tests.servers.postfix import Postfix
from tests.servers.process import free_port, wait_for
from tests.servers.serve import Serve


@pytest.mark.parametrize(
    ("change", "kept", "inet"),
    [
        (faults.restart_in_place, False, False),
        (faults.restart_in_place, False, True),
        (faults.restart, True, False),
        (faults.kill_supervisor, True, False),
    ],
)
def test_every_message_is_judged(root, taught, change, kept, inet):
    settings = {"state_dir": taught, "milter": {"socket": f"inet:127.0.0.1:{free_port()}"} if inet else {}}
    with (
        Serve(settings, keep_sockets=kept) as milter,
        Postfix(milter.socket) as postfix,
        Load(postfix, SPAM + HAM, connections=8, pause=0.02) as load,
    ):
        for _ in range(2):
            load.wait_for_verdicts()
            change(milter)
        load.wait_for_verdicts()
    assert (load.refused, load.lost, set(load.tally)) == ([], 0, {"judged"})


def test_an_smtp_session_outlives_its_workers_with_its_envelope(mta_class):
    settings = {"recipients": {"tag.example": {"actions": {"subject_tag": "[SPAM]"}}}}
    with Serve(settings) as milter, mta_class(milter.socket) as mta, mta.connect() as smtp:
        for change in (faults.reload, faults.restart_in_place):
            smtp.mail("sender@example.org")
            smtp.rcpt("user@tag.example")
            old = set(faults.workers(milter))
            change(milter)
            wait_for(lambda old=old: old.isdisjoint(faults.workers(milter)), "the old workers to leave")
            queue_id = mta.queue_id(smtp.data(note(body=GTUBE).replace(b"\n", b"\r\n"))[1])
            copy = mta.receive(queue_id)
            assert status(copy).startswith("Yes")
            assert values(copy, "Subject") == ["[SPAM] Minutes"]
            assert f"{queue_id}: verdict=spam" in milter.log()


def test_idle_sessions_keep_no_old_worker():
    with Serve({"milter": {"skip_networks": ["198.51.100.0/24"]}}) as milter, ExitStack() as stack:
        sessions = []
        for _ in range(4):
            for address in ("192.0.2.1", "198.51.100.1"):
                sessions.append(stack.enter_context(Client(milter.socket, client=address)))
                sessions[-1].flush()
            faults.reload(milter)
        wait_for(lambda: len(faults.workers(milter)) == 2, "the old workers to leave", 10)
        assert ["X-Spam-Flag" in each.send(note(body=GTUBE)).added for each in sessions] == [True, False] * 4


def test_a_restart_lets_a_message_finish():
    with Serve({"milter": {"workers": 1}}) as milter, Client(milter.socket) as client:
        client.begin(*split(note(body=GTUBE)))
        client.flush()
        (old,) = faults.workers(milter)
        with faults.logs(milter, faults.READY):
            milter.process.send_signal(signal.SIGUSR2)
            wait_for(lambda: not faults.holds_listener(old, milter), "the worker to stop accepting")
            assert client.event(b"E").added["X-Spam-Flag"] == "YES"
        assert client.send(note(body=GTUBE)).added["X-Spam-Flag"] == "YES"


def test_a_restart_that_would_fail_is_refused():
    with Serve() as milter:
        milter.config.write_text("milter: {wrokers: 3}\n")
        with faults.logs(milter, "did you mean milter.workers", "not restarted"):
            milter.process.send_signal(signal.SIGUSR2)
        assert ask(milter, note(body=GTUBE)).startswith("Yes")


def test_a_restart_follows_a_socket_that_was_removed_or_moved():
    with Serve({"milter": {"workers": 1}}) as milter:
        (milter.folder / "milter.sock").unlink()
        faults.restart_in_place(milter)
        assert ask(milter, note(body=GTUBE)).startswith("Yes")
        milter.configure({"milter": {"workers": 1, "socket": f"inet:127.0.0.1:{free_port()}"}})
        faults.restart_in_place(milter)
        assert ask(milter, note(body=GTUBE)).startswith("Yes")
        with socket.socket(socket.AF_UNIX) as probe, pytest.raises(ConnectionRefusedError):
            probe.connect(str(milter.folder / "milter.sock"))
