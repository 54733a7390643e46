"""LMDB, opened safely, with its failures explained.

These are its databases. Numbers in keys are 8 bytes, big-endian.

    meta         name -> JSON: format, counts, change (the last), generation (in force), checkpoint (its change);
                 from format 3 also reports (received), reporter KEY, owners ID, strikes, clock, night, refusal,
                 wipes and has_old_ids; in a cluster also lists, and names with "own " that no other node sees
    examples     id -> JSON: latest change, first change, arrival, claims
    copies       id -> the bounded copy, as `copies.py` packs it
    changes      number -> id; only an example's latest change, which may be its removal
    summaries    generation -> JSON
    models       generation -> bytes; under 0, the generation in force with later changes folded in
    vectors      id -> the encoder's tag, then the example's int8 vector; not before format 3

Opening an older store for writing makes it format 3. An example's id may then not be that of its copy, until
`Examples.migrate` puts that right.
"""

import contextlib
import json
import math
import os
import sys
import time
from collections.abc import Iterator
from compression import zstd
from pathlib import Path
from typing import Any

import lmdb
import msgspec

from knn_milter.errors import UserError
from knn_milter.files import create_shared
from knn_milter.store import wiping

FORMAT = 3
MEMBERSHIP = "own position"  # in meta, if the store is the cache of a cluster's
_MAP_BYTES = 1 << 38  # address space only: the file grows as needed
_WIPING_PATIENCE = 60  # seconds
DATABASES = ("meta", "examples", "copies", "changes", "summaries", "models", "vectors")
_DAMAGE = (lmdb.InvalidError, lmdb.CorruptedError, lmdb.PageNotFoundError, lmdb.NotFoundError, zstd.ZstdError)
_READ_ALL = "import lmdb, os, sys; lmdb.open(sys.argv[1], readonly=True).copyfd(os.open(os.devnull, 1), compact=True)"


def number_key(number: int) -> bytes:
    return number.to_bytes(8, "big")


def create_file(path: Path) -> None:
    """Make an empty file, unless it exists."""
    with contextlib.suppress(FileExistsError):
        os.close(create_shared(path))


class Transaction:
    """Without `txn`, a view of a store that does not exist yet."""

    def __init__(self, txn: Any, dbs: dict[str, Any]) -> None:
        self._txn, self._dbs = txn, dbs

    def get(self, db: str, key: bytes) -> Any:
        return self._txn.get(key, db=self._dbs[db]) if self._txn and db in self._dbs else None

    def put(self, db: str, key: bytes, value: bytes) -> None:
        self._txn.put(key, value, db=self._dbs[db])

    def delete(self, db: str, key: bytes) -> None:
        self._txn.delete(key, db=self._dbs[db])

    def items(self, db: str, start: bytes = b"") -> Iterator[tuple[bytes, bytes]]:
        if self._txn and (cursor := self._txn.cursor(self._dbs[db])).set_range(start):
            yield from cursor

    def meta(self, name: str, default: Any = 0) -> Any:
        value = self.get("meta", name.encode())
        return json.loads(value) if value else default

    def set_meta(self, **values: Any) -> None:
        for name, value in values.items():
            self.put("meta", name.encode(), json.dumps(value).encode())


class Database:
    """Open at most once in a process, and never used across a fork."""

    def __init__(self, state_dir: Path, readonly: bool = False) -> None:
        self.path, self._readonly = state_dir, readonly
        self._env: Any = None
        self._dbs: dict[str, Any] = {}
        self._wipes = 0  # that the store had had when it was opened
        self._open()

    def close(self) -> None:
        if self._env is not None:
            self._env.close()
            self._env = None

    @contextlib.contextmanager
    def transaction(self, write: bool = False) -> Iterator[Transaction]:
        with self.own_transaction(write) as txn:
            if write and txn.get("meta", MEMBERSHIP.encode()):
                cure = "set cluster.database, or run `knn-milter cluster leave`"
                raise UserError(f"the store in {self.path} belongs to a cluster; {cure}")
            yield txn

    @contextlib.contextmanager
    def own_transaction(self, write: bool = False) -> Iterator[Transaction]:
        """In a cluster, the other nodes know nothing of what this writes."""
        if self._env is None:
            self._open()
        with self.explained(), self._begin(write) if self._env else contextlib.nullcontext() as txn:
            yield Transaction(txn, self._dbs)

    def wipe(self) -> None:
        """Zero all that has been deleted. Writers wait meanwhile, and readers go on."""
        self.close()  # see `_begin`
        with self.own_transaction(write=True) as txn:
            give_up = time.monotonic() + _WIPING_PATIENCE
            while self._oldest_read() < self._env.info()["last_txnid"]:
                if time.monotonic() > give_up:
                    raise UserError(f"another program keeps reading {self.path}; stop it, and run this again")
                time.sleep(0.02)
            try:
                wiping.wipe(self.path / "data.mdb")
            except wiping.UnknownLayout as error:
                raise UserError(f"cannot wipe {self.path}: {error}; export, and learn into a new state_dir") from None
            txn.set_meta(
                wipes=txn.meta("wipes") + 1
            )  # the commit also replaces LMDB's spare root, now pointing at zeros

    def _oldest_read(self) -> float:
        """The earliest transaction that some reader is in."""
        self._env.reader_check()
        numbers = [line.split()[-1] for line in self._env.readers().splitlines()]
        return min((int(number) for number in numbers if number.isdecimal()), default=math.inf)

    def _begin(self, write: bool) -> Any:
        # A killed reader keeps its slot, and pins old pages. Once all slots are taken no process can open the store, so
        # those that have it open must free them.
        self._env.reader_check()
        txn = self._env.begin(write=write)
        if write and Transaction(txn, self._dbs).meta("wipes") != self._wipes:
            # LMDB reuses this process's page buffers without clearing them, and would write wiped bytes back.
            txn.abort()
            self.close()
            self._open()
            return self._begin(write)
        return txn

    @contextlib.contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except (PermissionError, lmdb.ReadonlyError) as error:
            cure = "run this as its owner or as a member of its group, or set state_dir"
            raise UserError(f"cannot use the store in {self.path}: {error}; {cure}") from None
        except (*_DAMAGE, json.JSONDecodeError, msgspec.DecodeError) as error:
            raise UserError(f"the store in {self.path} is damaged ({error}); restore it from a backup") from None
        except (OSError, lmdb.Error) as error:
            raise UserError(f"cannot use the store in {self.path}: {error}") from None

    def _open(self) -> None:
        data = self.path / "data.mdb"
        with self.explained():
            if not self._readonly:
                self.path.mkdir(0o770, parents=True, exist_ok=True)
                create_file(data)
            elif not data.exists() or not data.stat().st_size:
                return
            create_file(self.path / "lock.mdb")
            self._env = lmdb.open(
                str(self.path), _MAP_BYTES, readonly=self._readonly, max_dbs=len(DATABASES), max_readers=1024,
                readahead=False, create=False,
            )  # fmt: skip
            try:
                self._refuse_if_cut(data)
                self._attach()
            except BaseException:
                self.close()
                raise

    def _refuse_if_cut(self, data: Path) -> None:
        """Reading a truncated file kills the reader. A sound file can end in unwritten free pages, so try it apart."""
        if (self._env.info()["last_pgno"] + 1) * os.sysconf("SC_PAGESIZE") > data.stat().st_size:
            import subprocess

            if subprocess.run([sys.executable, "-c", _READ_ALL, self.path], capture_output=True).returncode:
                raise lmdb.CorruptedError("data.mdb is cut short")

    def _attach(self) -> None:
        env = self._env
        if env.stat()["entries"]:
            self._dbs = {"meta": env.open_db(b"meta", create=False)}
            with self.own_transaction() as txn:
                found, self._wipes = txn.meta("format"), txn.meta("wipes")
            if found not in range(1, FORMAT + 1):
                raise UserError(f"the store in {self.path} has format {found}, not {FORMAT}; upgrade knn-milter")
            self._dbs = {name: env.open_db(name.encode(), create=False) for name in DATABASES if name != "vectors"}
            try:
                self._dbs["vectors"] = env.open_db(b"vectors", create=False)
            except lmdb.NotFoundError:  # an older format
                if not self._readonly:
                    self._dbs["vectors"] = env.open_db(b"vectors")
        elif self._readonly:
            self.close()
        else:
            with env.begin(write=True) as writing:
                self._dbs = {name: env.open_db(name.encode(), writing) for name in DATABASES}
                Transaction(writing, self._dbs).set_meta(format=FORMAT)
