"""What all the servers share: a temporary folder, a process group, and waiting."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def accepts(address: int | str | Path) -> bool:
    """Whether a loopback port or a unix socket takes connections."""
    inet = isinstance(address, int)
    with socket.socket(socket.AF_INET if inet else socket.AF_UNIX) as probe:
        return probe.connect_ex(("127.0.0.1", address) if inet else str(address)) == 0


def wait_for(condition, what="the condition", timeout=60.0):
    """The first true result of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(0.01)
    return result


class Server:
    """A subclass's `start` writes its settings into `folder` and calls `spawn`."""

    process: subprocess.Popen | None = None

    def __enter__(self):
        # Not pytest's tmp_path: other users must get in, and a socket's path must be short.
        self.folder = Path(tempfile.mkdtemp(prefix="knn-", dir="/tmp"))
        self.folder.chmod(0o755)
        self.log_file = self.folder / "log"
        self.log_file.touch()
        try:
            self.start()
        except BaseException as error:
            self.__exit__(type(error), error, None)
            raise
        return self

    def __exit__(self, kind, error, traceback):
        self.stop()
        if error:
            error.add_note(f"The log of {type(self).__name__} ends:\n{self.log()[-3000:]}")
        shutil.rmtree(self.folder)

    def start(self) -> None:
        raise NotImplementedError

    def spawn(self, command, address, timeout=60.0, **options) -> None:
        """Run `command` in its own process group, and wait until `address` takes connections."""
        with open(self.log_file, "ab") as log:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True, **options
            )
        wait_for(lambda: self.process.poll() is not None or accepts(address), f"{address} to open", timeout)
        if self.process.returncode is not None:
            raise RuntimeError(f"{type(self).__name__} exited with status {self.process.returncode}")

    def stop(self) -> int | None:
        """End the server and whatever it leaves behind. Returns its exit status."""
        process, self.process = self.process, None
        if process is None:
            return None
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(30)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        return process.wait()

    def log(self) -> str:
        return self.log_file.read_text(errors="replace")

    def make_folder(self, name: str, owner: str | int | None = None, mode: int = 0o755) -> Path:
        folder = self.folder / name
        folder.mkdir(exist_ok=True)
        folder.chmod(mode)
        if owner:
            shutil.chown(folder, owner)
        return folder

    def write(self, name: str, text: str, mode: int = 0o644) -> Path:
        path = self.folder / name
        path.write_text(text)
        path.chmod(mode)
        return path
