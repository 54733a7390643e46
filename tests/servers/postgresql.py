"""A private PostgreSQL. It refuses to run as root, so root runs it as nobody."""

import contextlib
import itertools
import os
import pwd
import shutil
import signal
import subprocess
from pathlib import Path

import psycopg.sql

from tests.servers.packages import library_path, unpacked
from tests.servers.process import Server, free_port, wait_for

USER, PASSWORD = "knn", "correct horse: 'battery' staple"
CERTIFIED_NAME = "db.example.com"
_NOT_NEEDED = shutil.ignore_patterns("bitcode", "doc", "locale", "man", "*llvm*", "libLLVM*", "libz3*", "*perl*")


class Postgresql(Server):
    """It asks `USER`, who is no superuser, for a password. With `tls` it offers a certificate for `CERTIFIED_NAME`."""

    def __init__(self, tls: bool = False, **settings) -> None:
        self._tls, self._settings, self._numbers = tls, settings, itertools.count()
        self.port = free_port()

    def start(self) -> None:
        """Also after `stop` or `kill`."""
        if is_new := not (self.folder / "data").exists():
            self._create()
        self.spawn([self._programs / "postgres", "-D", self.data], self.port, **self._options)
        wait_for(self._is_ready, "PostgreSQL's recovery")
        if is_new:
            self.ask(psycopg.sql.SQL("CREATE ROLE knn LOGIN PASSWORD {}").format(PASSWORD))

    def _create(self) -> None:
        # A copy, since the checkout may be closed to other users.
        root = shutil.copytree(unpacked("postgresql"), self.folder / "root", symlinks=True, ignore=_NOT_NEEDED)
        self._programs = next(root.glob("usr/lib/postgresql/*/bin"))
        nobody = None if os.geteuid() else pwd.getpwnam("nobody")
        self._options = {"env": {"LD_LIBRARY_PATH": library_path(root), "LC_ALL": "C"}, "cwd": self.folder}
        if nobody:
            self._options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        self.data = self.make_folder("data", nobody and nobody.pw_uid, 0o700)
        initdb = [self._programs / "initdb", "-D", self.data, "-U", "postgres", "-EUTF8", "-Atrust", "--no-sync"]
        subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, **self._options)
        (self.data / "pg_hba.conf").write_text("local all postgres trust\nhost all knn 127.0.0.1/32 scram-sha-256\n")
        settings = {"port": self.port, "listen_addresses": "127.0.0.1", "unix_socket_directories": self.data}
        if self._tls:
            self.certificate = self._certify()
            settings |= {"ssl": "on", "ssl_cert_file": self.certificate}
        with open(self.data / "postgresql.conf", "a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in (settings | self._settings).items())
        self.password_file = self.write("password", f"{PASSWORD}\n")

    def _certify(self) -> Path:
        key, certificate = self.data / "server.key", self.folder / "server.crt"
        request = f"req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN={CERTIFIED_NAME}".split()
        subprocess.run(["openssl", *request, "-keyout", key, "-out", certificate], check=True, capture_output=True)
        os.chown(key, self.data.stat().st_uid, -1)
        return certificate

    def _is_ready(self) -> bool:
        with contextlib.suppress(psycopg.OperationalError):
            return bool(self.ask("SELECT 1"))
        return False

    def connect(self, database: str = "postgres") -> psycopg.Connection:
        """As the superuser."""
        place = {"host": self.data, "port": self.port, "options": "-c search_path=knn_milter"}
        return psycopg.connect(user="postgres", dbname=database, autocommit=True, **place)

    def ask(self, query, database: str = "postgres") -> list[tuple]:
        with self.connect(database) as connection:
            cursor = connection.execute(query)
            return cursor.fetchall() if cursor.description else []

    def new_database(self) -> str:
        name = f"knn{next(self._numbers)}"
        self.ask(f"CREATE DATABASE {name} OWNER {USER}")
        return name

    def settings_for(self, database: str) -> dict[str, str]:
        """The section `cluster`."""
        url = f"postgresql://{USER}@127.0.0.1:{self.port}/{database}"
        return {"database": url, "password_file": str(self.password_file)}

    def processes(self) -> list[int]:
        """The server's own first. Each of its children has a process group to itself."""
        children = subprocess.run(["pgrep", "-P", str(self.process.pid)], capture_output=True).stdout
        return [self.process.pid, *map(int, children.split())]

    def signal_all(self, number: int) -> None:
        for pid in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    def kill(self) -> None:
        """As a crash would."""
        self.process.send_signal(signal.SIGSTOP)  # so that it starts no other child
        children = self.processes()[1:]
        self.signal_all(signal.SIGKILL)
        self.process.wait()
        self.process = None
        wait_for(lambda: not any(map(_holds_memory, children)), "PostgreSQL's children to end")

    def stop(self) -> int | None:
        if self.process:
            self.process.send_signal(signal.SIGQUIT)  # SIGTERM would wait for the clients
        return super().stop()


def _holds_memory(pid: int) -> bool:
    try:
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())
    except OSError:
        return False
