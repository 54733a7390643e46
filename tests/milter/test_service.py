"""The service as its administrator sees it."""

import base64
import os
import random
import re
import shutil
import signal
import socket
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from knn_milter.store.traffic import read_traffic
from tests.milter import faults
from tests.milter.mail import GTUBE, HAM, SPAM, ask, note
from tests.samples import samples
from tests.servers.client import CHUNK, Client, split
from tests.servers.process import accepts, free_port, wait_for
from tests.servers.serve import Serve
from tests.site import Site

BUGGY = {"command": (sys.executable, "-m", "tests.milter.buggy"), "cwd": Path(__file__).parents[2]}


@pytest.fixture(scope="module")
def milter(taught):
    with Serve({"state_dir": taught}) as milter:
        yield milter


def test_connections_that_pause(milter):
    def slowly(number):
        with Client(milter.socket, pause=0.003 + number % 8 / 1000) as client:
            return [" ".join(client.send(raw).added["X-Spam-Status"].split()) for raw in (SPAM[number], HAM[number])]

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(slowly, range(16))) == [[ask(milter, SPAM[n]), ask(milter, HAM[n])] for n in range(16)]


def test_an_abandoned_message_leaves_nothing_behind(milter):
    with Client(milter.socket) as client:
        client.begin(*split(note(b"X-Spam-Flag: YES\n", GTUBE)))
        client.abort()
        reply = client.send(HAM[0])
    assert (" ".join(reply.added["X-Spam-Status"].split()), reply.changed) == (ask(milter, HAM[0]), [])


def test_a_login_exempts_one_message_only(milter):
    with Client(milter.socket) as client:
        assert client.send(note(body=GTUBE), macros={"{auth_authen}": b"caf\xe9"}).edits == []
        assert client.send(note(body=GTUBE), macros={"i": "1"}).added["X-Spam-Flag"] == "YES"


def test_a_queue_id_cannot_forge_a_log_line(milter):
    ask(milter, HAM[0], queue_id="1\nFORGED")
    assert "NOQUEUE: verdict=" in milter.log()
    assert "FORGED" not in milter.log()


@pytest.mark.parametrize("kind", [b"application/zip", b"text/plain"])
def test_100_mb_is_scanned_without_being_kept(milter, kind):
    def peak():
        statuses = (Path(f"/proc/{pid}/status").read_text() for pid in faults.workers(milter))
        return sum(int(re.search(r"VmHWM:\s*(\d+)", text)[1]) for text in statuses)

    before, padding = peak(), base64.encodebytes(bytes(CHUNK // 2))
    with Client(milter.socket) as client:
        head = [(b"Content-Type", b" multipart/mixed; boundary=cut")]
        client.begin(head, b"--cut\r\n\r\n%b\r\n--cut\r\nContent-Type: %b\r\n\r\n" % (GTUBE, kind))
        for _ in range((100 << 20) // len(padding)):
            client.event(b"B", padding)
            client.flush()
        assert client.event(b"E").added["X-Spam-Flag"] == "YES"
    assert peak() - before < 50 << 10


def test_workers_take_up_a_first_model_and_then_a_report():
    missed = note(b"Subject: Allotment rota\n", b"The watering rota for the allotments is pinned up in the shed. " * 4)
    with Serve() as milter:
        first = faults.workers(milter)
        assert ask(milter, HAM[0]).endswith("reason=untrained")
        assert milter.state_dir.is_dir()
        milter.learn(samples(True, 150), samples(False, 150))
        wait_for(lambda: not any("untrained" in ask(milter, HAM[0]) for _ in range(8)))
        assert ask(milter, missed).startswith("No")
        milter.run("learn", "--spam", "-", input=missed)
        wait_for(lambda: all(ask(milter, missed.replace(b"note@", b"next@")).startswith("Yes") for _ in range(8)))
        assert faults.workers(milter) == first


def test_a_store_that_is_removed_and_restored_is_followed(state):
    with Serve({"state_dir": state}) as milter:
        with faults.logs(milter, "removed or replaced"):
            os.rename(state, f"{state}.old")
        wait_for(lambda: all("untrained" in ask(milter, HAM[0]) for _ in range(8)))
        shutil.rmtree(state)
        os.rename(f"{state}.old", state)
        wait_for(lambda: not any("untrained" in ask(milter, HAM[0]) for _ in range(8)))


def test_a_store_that_cannot_be_made_does_not_stop_the_service(tmp_path):
    (tmp_path / "file").touch()
    with Serve({"state_dir": str(tmp_path / "file/state")}) as milter:
        assert ask(milter, note(body=GTUBE)).startswith("Yes")
        assert milter.log().count(faults.BROKEN_STORE) == 1


@pytest.mark.parametrize("intact", [0, 8192], ids=["all", "all but the first pages"])
def test_a_store_of_noise_is_named_and_left_alone(state, intact):
    data = Path(state, "data.mdb")
    noise = data.read_bytes()[:intact] + random.Random(0).randbytes(data.stat().st_size - intact)
    data.write_bytes(noise)
    with Serve({"state_dir": state}) as milter:
        assert ask(milter, note(body=GTUBE)).startswith("Yes")
        assert re.search(f"{faults.BROKEN_STORE}: .*{state}", milter.log())
    assert data.read_bytes() == noise


def test_reload(taught, tmp_path):
    rules, raw = tmp_path / "rules.yaml", note(body=b"A word about marmalade.")
    with Serve({"state_dir": taught}) as milter, Client(milter.socket) as old:
        old.begin(*split(raw))
        old.flush()
        rules.write_text("MARMALADE:\n  body: marmalade\n")
        settings = {"state_dir": taught, "rules": {"files": [str(rules)]}, "block": {"phrases": ["marmalade"]}}
        faults.reload(milter, settings | {"milter": {"workers": 3, "socket_mode": "0600"}})
        wait_for(lambda: len(faults.workers(milter)) == 4, "the idle old worker to leave")
        assert old.event(b"E").added["X-Spam-Status"].startswith("No")
        assert re.fullmatch("Yes, .*MARMALADE.* reason=block-list", ask(milter, raw))
        assert os.stat(milter.socket.removeprefix("unix:")).st_mode & 0o777 == 0o600

        with faults.logs(milter, "a change of state_dir takes effect at the next restart"):
            faults.reload(milter, settings | {"state_dir": str(tmp_path / "mistyped")})
        assert "untrained" not in ask(milter, HAM[0])

        faults.bad_reload(milter)
        rules.write_text("MARMALADE:\n  body: '(unclosed'\n")
        with faults.logs(milter, "not reloaded", str(rules)):
            milter.process.send_signal(signal.SIGHUP)
        assert re.fullmatch("Yes, .*MARMALADE.* reason=block-list", ask(milter, raw))


def test_two_thousand_rules(state, tmp_path):
    rules = tmp_path / "rules.yaml"
    rules.write_text("".join(f"LOCAL_{number}: {{body: word{number}x}}\n" for number in range(2000)))
    settings = {"state_dir": state, "rules": {"files": [str(rules)], "pinned": ["LOCAL_1999"]}}
    with Serve(settings) as milter:
        milter.run("maintain", "--force")
        faults.restart(milter)
        assert "LOCAL_1999" in ask(milter, note(body=b"Here is word1999x."))
        faults.reload(milter, {"state_dir": state})
        assert not re.search("LOCAL_1999|untrained|unscanned", ask(milter, note(body=b"Here is word1999x.")))


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_to_every_process_lets_a_message_finish(stop):
    with Serve() as milter:
        with Client(milter.socket) as client:
            client.begin(*split(note(body=GTUBE)))
            client.flush()
            os.killpg(milter.process.pid, stop)
            wait_for(lambda: not accepts(milter.socket.removeprefix("unix:")))
            assert client.event(b"E").added["X-Spam-Flag"] == "YES"
        assert milter.process.wait(60) == 0
        assert [bucket.verdict for bucket in read_traffic(milter.state_dir)] == ["spam"]


def test_bugs_and_hangs_let_the_mail_through():
    with Serve({"milter": {"deadline": 1, "workers": 1}}, **BUGGY) as milter:
        with faults.logs(milter, "reason=error (ValueError at buggy.py"), Client(milter.socket) as client:
            reply = client.send(note(b"Subject: raise\nX-Spam-Flag: YES\n", b"confidential"))
        assert reply.action == "continue"
        assert reply.added["X-Spam-Status"].endswith("verdict=unscanned reason=error")
        assert reply.changed == [(b"x-spam-flag", 1, b"")]
        assert "confidential" not in milter.log()

        (stuck,) = faults.workers(milter)
        with Client(milter.socket) as client:
            with faults.logs(milter, "a scan is stuck", "is ready"):
                assert client.send(note(b"Subject: sleep\n")).added["X-Spam-Status"].endswith("reason=deadline")
            wait_for(lambda: stuck not in faults.workers(milter))
            assert client.send(note(body=GTUBE)).added["X-Spam-Flag"] == "YES"

        with faults.logs(milter, "is hung", "is ready"), pytest.raises(ConnectionError):
            ask(milter, note(b"Subject: freeze\n"))
        assert ask(milter, note(body=GTUBE)).startswith("Yes")


def test_a_hung_worker_ends_even_without_its_supervisor():
    with Serve({"milter": {"deadline": 0.5, "workers": 1}}, **BUGGY) as milter:
        (worker,), client = faults.workers(milter), Client(milter.socket)
        client.begin(*split(note(b"Subject: freeze\n")))
        client.flush()
        milter.process.kill()
        with pytest.raises(ConnectionError):
            client.event(b"E")
        wait_for(lambda: not faults.alive(worker))
        client.socket.close()


def test_mail_beyond_the_connection_limit_is_marked():
    with Serve({"milter": {"workers": 1, "max_connections": 3}}) as milter:
        with ExitStack() as stack:
            clients = [stack.enter_context(Client(milter.socket)) for _ in range(4)]
            statuses = [client.send(note(body=GTUBE)).added["X-Spam-Status"] for client in clients]
        assert statuses[-1].endswith("verdict=unscanned reason=overload")
        assert statuses[-2].startswith("Yes")
        wait_for(lambda: ask(milter, note(body=GTUBE)).startswith("Yes"))


def scrape(place):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{place}/metrics") as page:
        lines = page.read().decode().splitlines()
    return {name: float(value) for name, value in (line.split() for line in lines if line[0] != "#")}


def test_reports_and_users_who_are_set_aside_are_in_the_metrics(tmp_path):
    site, place = Site(tmp_path).train(), f"127.0.0.1:{free_port()}"
    with Serve({"state_dir": str(site.state), "milter": {"metrics": place}}):
        site.learn(samples(False, 20, seed=5), samples(False, 1, seed=6), "--user", "careless@example.com")
        wait_for(lambda: scrape(place)["knn_milter_users_set_aside"] == 1)
        site.run("forget", "--user", "careless@example.com")
        wait_for(lambda: scrape(place)["knn_milter_users_set_aside"] == 0)
        assert [scrape(place)[f'knn_milter_reports_total{{label="{label}"}}'] for label in ("spam", "ham")] == [20, 1]


def test_metrics_are_summed_over_workers_past_and_present(taught):
    place = f"127.0.0.1:{(port := free_port())}"
    with Serve({"state_dir": taught, "milter": {"metrics": place}}) as milter:
        with socket.create_connection(("127.0.0.1", port)):  # a scraper that never speaks holds nothing up
            for _ in range(10):
                ask(milter, note(body=GTUBE))
            wait_for(lambda: scrape(place)["knn_milter_scan_seconds_count"] == 10)
        faults.kill_worker(milter)
        ask(milter, note(body=GTUBE))
        wait_for(lambda: scrape(place)['knn_milter_messages_total{verdict="spam"}'] == 11)
        wait_for(lambda: scrape(place)["knn_milter_workers"] == 2)
        found = scrape(place)
    assert found['knn_milter_scan_seconds_bucket{le="+Inf"}'] == 11
    assert found['knn_milter_errors_total{kind="worker"}'] == 1
    assert found["knn_milter_store_up"] == 1
    assert 0 <= found["knn_milter_model_age_seconds"] < 86400


def test_systemd_hears_of_readiness_life_reloads_and_the_end(tmp_path_factory):
    def hear(state):
        wait_for(lambda: systemd.recv(100).startswith(state))

    path = str(tmp_path_factory.mktemp("n") / "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(path)
        systemd.settimeout(60)
        with Serve(env=os.environ | {"NOTIFY_SOCKET": path}) as milter:
            hear(b"READY=1")
            assert len(re.findall(r"worker \d+ is ready", milter.log())) == 2
            hear(b"WATCHDOG=1")
            milter.process.send_signal(signal.SIGHUP)
            hear(b"RELOADING=1\nMONOTONIC_USEC=")
            hear(b"READY=1")
        hear(b"STOPPING=1")
