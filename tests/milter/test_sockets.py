import grp
import os
import socket
import stat
import subprocess
import sys
from contextlib import closing

import pytest

from knn_milter.config.serving import Milter
from knn_milter.daemon.sockets import Listener
from knn_milter.errors import UserError
from tests.milter.mail import GTUBE, note, status
from tests.servers.postfix import OWNER, Postfix
from tests.servers.process import accepts
from tests.servers.serve import Serve


@pytest.fixture
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("s") / "m.sock"


def listener(path, inherited=None):
    return closing(Listener("milter.socket", f"unix:{path}", inherited))


def test_a_socket_refuses_until_a_worker_listens_and_is_closed_to_others(path):
    with listener(path) as bound:
        bound.set_access(Milter.socket_mode, Milter.socket_group)
        assert stat.S_IMODE(path.stat().st_mode) == 0o660
        assert not accepts(path)
    assert not path.exists()


def test_a_stale_socket_is_replaced_and_a_live_one_is_not(path):
    with socket.socket(socket.AF_UNIX) as old:
        old.bind(str(path))
    with listener(path) as first:
        first.socket.listen()
        with pytest.raises(UserError, match="already in use"):
            listener(path)
        assert accepts(path)


def test_a_file_in_the_way_is_kept(path):
    path.write_text("precious")
    with pytest.raises(UserError, match="is not a socket"):
        listener(path)
    assert path.read_text() == "precious"


def test_a_successor_keeps_its_socket(path):
    with listener(path) as old:
        path.rename(path.with_name("aside"))
        with listener(path):
            old.close()
            assert path.exists()


def test_an_unknown_group_is_named(path):
    with listener(path) as bound, pytest.raises(UserError, match="socket_group: there is no group 'no-such'"):
        bound.set_access("0660", "no-such")


def test_a_second_service_on_the_socket_exits_with_an_error():
    with Serve({"milter": {"workers": 1}}) as milter:
        second = milter.run("serve", check=False)
        assert second.returncode >= 2
        assert b"already in use" in second.stderr
        assert accepts(milter.socket.removeprefix("unix:"))


def test_a_chrooted_smtpd_reaches_a_service_started_with_umask_077(root):
    with Postfix("unix:knn-milter/milter.sock", chroot=True) as postfix:
        path = postfix.queue / "knn-milter/milter.sock"
        settings = {"socket": f"unix:{path}", "socket_mode": Milter.socket_mode, "socket_group": OWNER}
        with Serve({"milter": settings}, umask=0o077):
            assert path.stat().st_gid == grp.getgrnam(OWNER).gr_gid
            assert status(postfix.deliver(note(body=GTUBE))).startswith("Yes")


def test_a_log_that_nobody_reads_loses_lines_and_says_so():
    script = """
import logging
from knn_milter.log import log_to_stderr
log_to_stderr()
log = logging.getLogger("knn_milter.any")
for _ in range(5000):
    log.info("x" * 99)
print(flush=True)
input()
log.info("forged\\nline")
"""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        process.stdout.readline()
        kept = len(os.read(process.stderr.fileno(), 1 << 20)) // 100
        rest = process.communicate(b"\n")[1]
    assert rest == b"warning: %d log lines were lost\nforged\\nline\n" % (5000 - kept)
