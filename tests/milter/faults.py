"""Faults for a running milter. Each returns once the service has recovered and its log has said what happened."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import knn_milter
from tests.milter.mail import HAM, SPAM, ask
from tests.servers.client import Client, split
from tests.servers.process import wait_for
from tests.servers.serve import READY

BROKEN_STORE, MENDED_STORE = "mail flows without the store", "the store can be read again"


def workers(milter) -> list[int]:
    """Oldest first."""
    pid = milter.process.pid
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def alive(pid: int) -> bool:
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


def holds_listener(pid: int, milter) -> bool:
    """Of a unix socket."""
    rows = (row.split() for row in Path("/proc/net/unix").read_text().splitlines())
    listening = "00010000"
    (inode,) = (row[6] for row in rows if row[3] == listening and milter.socket == f"unix:{row[-1]}")
    return any(os.path.realpath(file).endswith(f"socket:[{inode}]") for file in Path(f"/proc/{pid}/fd").iterdir())


def memory(milter) -> float:
    """Megabytes of the whole service, less mapped files, whose share moves with whatever else is running."""
    total = 0
    for pid in [milter.process.pid, *workers(milter)]:
        with contextlib.suppress(OSError, IndexError):
            total += int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("\nPss_Anon:")[1].split()[0])
    return total / 1024


@contextlib.contextmanager
def logs(milter, *texts: str):
    """Waits at the end of the block until the log has gained these texts, in order."""
    with open(milter.log_file, errors="replace") as log:
        log.seek(0, os.SEEK_END)
        yield
        gained = []

        def complete():
            gained.extend(line for line in log.read().splitlines() if "action=" not in line)
            return re.search(".*".join(map(re.escape, texts)), "\n".join(gained), re.DOTALL)

        wait_for(complete, repr(texts), 120)


def reload(milter, settings: dict | None = None) -> None:
    milter.configure(milter.settings if settings is None else settings)
    with logs(milter, "the new settings are in force"):
        milter.process.send_signal(signal.SIGHUP)


def bad_reload(milter) -> None:
    milter.config.write_text("milter: {wrokers: 3}\n")
    with logs(milter, "not reloaded", "did you mean milter.workers"):
        milter.process.send_signal(signal.SIGHUP)
    milter.configure(milter.settings)


def kill_worker(milter) -> None:
    victim = workers(milter)[-1]
    with logs(milter, f"worker {victim} died", "is ready"):
        os.kill(victim, signal.SIGKILL)


def hang_worker(milter) -> None:
    victim = workers(milter)[-1]
    with logs(milter, f"worker {victim} is hung", "is ready"):
        os.kill(victim, signal.SIGSTOP)


def kill_supervisor(milter) -> None:
    orphans = workers(milter)
    milter.process.kill()
    wait_for(lambda: not any(map(alive, orphans)), "the workers to follow their supervisor")
    milter.stop()
    with logs(milter, READY):
        milter.start()


def restart(milter) -> None:
    with logs(milter, "stopped", READY):
        assert milter.stop() == 0
        milter.start()


def restart_in_place(milter) -> None:
    with logs(milter, "restarting", READY):
        milter.process.send_signal(signal.SIGUSR2)


def damage_store(milter) -> None:
    """The data file is cut short under the workers, and later restored from a backup."""
    data, backup = milter.state_dir / "data.mdb", milter.state_dir / "backup"
    shutil.copy(data, backup)
    with logs(milter, BROKEN_STORE):
        os.truncate(data, 10_000)
    with logs(milter, MENDED_STORE):
        backup.replace(data)
    reload(milter)  # returns when the change of workers is over


def own_package(folder: Path) -> Path:
    """A working directory in which `python -m knn_milter` finds a copy of the package, with its kernel cache."""
    shutil.copytree(Path(knn_milter.__file__).parent, folder / "knn_milter", ignore=shutil.ignore_patterns("*.tmp"))
    return folder


def damage_kernel_cache(milter) -> None:
    """Needs the working directory of `own_package`."""
    cached = sorted(milter.options["cwd"].rglob("*.nbc"), key=lambda path: path.stat().st_size)
    assert cached
    for path in cached[:3]:
        os.truncate(path, 100)
    restart(milter)


def drop_clients(milter) -> None:
    """Connections that stall or end in the middle of a message or of a packet."""
    headers, body = split(SPAM[0])
    with contextlib.ExitStack() as stalled:
        for number in range(20):
            client = Client(milter.socket)
            stalled.callback(client.socket.close)
            client.begin(headers, body)
            client.flush()
            client.socket.sendall(b"\0\0\x10\0Bhalf a packet"[:number])
            client.reader.close()
        with Client(milter.socket) as client:
            assert "X-Spam-Status" in client.play(headers, body).added


@contextlib.contextmanager
def own_disk(folder: Path):
    """Mounts a file system of its own at `folder`, for the faults below. Yields whether that is permitted here."""
    mounted = not subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2g", "tmpfs", folder]).returncode
    try:
        yield mounted
    finally:
        if mounted:
            subprocess.run(["umount", "--lazy", folder], check=True)


def _remount(milter, options: str) -> None:
    subprocess.run(["mount", "-o", f"remount,{options}", milter.state_dir.parent], check=True)


def _take_free_space(milter) -> None:
    """A disk cannot shrink below its use, which a running service may have added to."""
    for _ in range(20):
        with contextlib.suppress(subprocess.CalledProcessError):
            return _remount(milter, f"size={shutil.disk_usage(milter.state_dir).used}")
    raise AssertionError("the disk does not shrink")


def _judges_as_usual(milter) -> None:
    assert not re.search("untrained|unscanned", ask(milter, HAM[0]))


def fill_disk(milter) -> None:
    """First under the running service, and then before a start, since a worker that stops frees SQLite's log."""
    _take_free_space(milter)
    _judges_as_usual(milter)
    milter.stop()
    _take_free_space(milter)
    with logs(milter, READY):
        milter.start()
    with logs(milter, "cannot save the verdict counts"):
        _judges_as_usual(milter)
        restart(milter)
    _judges_as_usual(milter)
    _remount(milter, "size=2g")


def protect_disk(milter) -> None:
    """The service starts on a read-only disk."""
    milter.stop()
    _remount(milter, "ro")
    with logs(milter, READY):
        milter.start()
    _judges_as_usual(milter)
    with logs(milter, "cannot save the verdict counts"):
        milter.stop()
    _remount(milter, "rw")
    with logs(milter, READY):
        milter.start()
