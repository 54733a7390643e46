import email
import shutil

import pytest

from tests.console.office import Office, invoice
from tests.servers.postfix import Postfix
from tests.servers.process import wait_for


@pytest.fixture(scope="module")
def office(trained_state, tmp_path_factory):
    state = shutil.copytree(trained_state, tmp_path_factory.mktemp("held") / "state")
    with Office(state, actions={"hold_score": 5, "subject_tag": "[SPAM]"}) as office:
        yield office


def test_a_released_message_arrives_whole_and_unflagged(office, mta_class):
    body = b".\n..a dot\nFrom here\n" + b"long " * 150 + b"\ncaf\xc3\xa9\nX-Spam-Flag: in the body\n"
    raw = invoice(1, f"billing@{mta_class.__name__}.example") + mta_class.__name__.encode() * 40 + b"\n" + body
    with mta_class(office.socket) as mta:
        queue_id = mta.send(raw, recipients=["a@example.com", "b@example.com"])
        wait_for(lambda: queue_id in mta.held(), "the hold")
        entry = office.entry(queue_id)
        assert entry["action"] == "hold"

        office.run("release", f"{queue_id}!", env=mta.environment)
        copies = 2 if mta_class is Postfix else 1  # this Sendmail has one for all recipients
        wait_for(lambda: len(mta.delivered()) == copies, "the delivery", 20)
        assert mta.held() == set()
        for path in mta.delivered():
            delivered = email.message_from_bytes(path.read_bytes())
            assert [delivered[name] for name in ("X-Spam-Flag", "X-Spam", "X-Spam-Level")] == [None] * 3
            assert delivered["X-Spam-Status"].startswith("No") and delivered["Subject"].startswith("Invoice 1")
            assert delivered["Return-Path"] == "<sender@example.org>"
            assert path.read_bytes().endswith(raw.partition(b"\n\n")[2])
        assert b"ham report by the administrator" in office.run("explain", entry["id"]).stdout

        again = office.run("release", queue_id, "../../etc", env=mta.environment, check=False)
        assert again.returncode == 2 and b"is not held" in again.stderr and b"is no queue id" in again.stderr
    office.run("forget", entry["id"])
    wait_for(lambda: office.run("check", "-", input=raw).returncode == 1)
