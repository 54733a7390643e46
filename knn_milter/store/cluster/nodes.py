"""Who is in the cluster, and the erasures that each node has yet to make in its own files."""

import dataclasses
import hashlib
import secrets
import socket
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec

from knn_milter import __version__
from knn_milter.config import Config
from knn_milter.errors import UserError
from knn_milter.extract.encoder_files import find_encoder
from knn_milter.files import replace
from knn_milter.store.cluster.session import Connection, Estranged, Lock

FILE = "cluster.node"
_LIST = """
    SELECT id, name, release, settings, extract(epoch FROM now() - seen)::float8,
        (SELECT max(version) FROM commits) - version, waiting, EXISTS (SELECT FROM erasures WHERE node = id)
    FROM nodes ORDER BY name, id
"""


class Node(NamedTuple):
    id: str
    name: str
    release: str
    settings: str  # a digest of those that decide a score
    silent_seconds: float
    behind: int  # commits, when it was last heard from
    waiting: int  # reports
    owes_erasure: bool


class Erasure(NamedTuple):
    number: int
    names: list[str]
    is_finished: bool  # the examples and the models are rid of the person, so LMDB can be wiped


def own_id(state_dir: Path) -> str:
    """Empty if it has never been in a cluster. It outlasts the LMDB file, which is only a cache."""
    try:
        return (state_dir / FILE).read_text().strip()
    except FileNotFoundError:
        return ""


def register(database: Connection, config: Config) -> None:
    """The caller holds LMDB's write lock."""
    if not own_id(config.state_dir):
        replace(config.state_dir / FILE, f"{secrets.token_hex(6)}\n".encode(), shared=True, sync=True)
    query = "INSERT INTO nodes VALUES (%s, %s, %s, %s, now(), 0, 0) ON CONFLICT DO NOTHING"
    database.execute(query, (own_id(config.state_dir), *_description(config)))


def show_life(database: Connection, config: Config, version: int, waiting: int) -> None:
    query = "UPDATE nodes SET (name, release, settings, seen, version, waiting) = (%s, %s, %s, now(), %s, %s)"
    database.execute(f"{query} WHERE id = %s", (*_description(config), version, waiting, own_id(config.state_dir)))


def _description(config: Config) -> tuple[str, str, str]:
    return config.cluster.node or socket.gethostname(), __version__, settings_digest(config)


def settings_digest(config: Config) -> str:
    encoder = find_encoder(config.meaning)
    sections = [dataclasses.asdict(section) for section in (config.model, config.rules, config.site)]
    described = msgspec.json.encode([*sections, encoder and encoder.tag], enc_hook=_content, order="deterministic")
    return hashlib.sha256(described).hexdigest()[:16]


def _content(path: object) -> bytes:
    """A file counts by what it holds, wherever it lies."""
    try:
        return Path(str(path)).read_bytes()
    except OSError:
        return b""


def listed(database: Connection) -> list[Node]:
    return [Node(*row) for row in database.execute(_LIST)]


def remove(database: Connection, name: str) -> None:
    """By its name or its id."""
    nodes = listed(database)
    found = [node for node in nodes if name in (node.id, node.name)]
    if len(found) != 1:
        known = ", ".join(f"{node.name} ({node.id})" for node in found or nodes)
        raise UserError(f"{'several nodes are' if found else 'no node is'} called {name}; there are: {known}")
    database.execute("DELETE FROM nodes WHERE id = %s", [found[0].id])
    if found[0].owes_erasure:
        database.wipe("erasures")


def check_membership(database: Connection, node: str) -> None:
    if database.row("SELECT FROM nodes WHERE id = %s", node) is None:
        raise Estranged(
            "this node was removed from the cluster, and has missed any erasure since; "
            "empty its state_dir, or run `knn-milter cluster join` to add its examples again"
        )


def announce_erasure(database: Connection, node: str, names: Iterable[str], is_finished: bool) -> None:
    """To all nodes but this one. In a transaction."""
    database.lock_transaction(Lock.SENDING)
    query = "INSERT INTO erasures (node, names, is_finished) SELECT id, %s, %s FROM nodes WHERE id <> %s"
    database.execute(query, (msgspec.json.encode(sorted(names)), is_finished, node))


def erasures_owed(database: Connection, node: str) -> list[Erasure]:
    rows = database.execute("SELECT number, names, is_finished FROM erasures WHERE node = %s ORDER BY number", [node])
    return [Erasure(number, msgspec.json.decode(names), is_finished) for number, names, is_finished in rows]


def settle_erasures(database: Connection, erasures: Iterable[Erasure]) -> None:
    database.execute("DELETE FROM erasures WHERE number = ANY(%s)", [[erasure.number for erasure in erasures]])
    database.wipe("erasures")


def wipe_settled_erasures(database: Connection) -> None:
    """In case the node that settled the last one could not."""
    if database.row("SELECT pg_relation_size('erasures') > 0 AND NOT EXISTS (SELECT FROM erasures)")[0]:
        database.wipe("erasures")


def may_send(database: Connection, node: str) -> bool:
    """Not while it owes an erasure, or it might send what was erased. The answer holds for this transaction."""
    database.lock_transaction(Lock.SENDING, is_shared=True)
    return database.row("SELECT FROM erasures WHERE node = %s LIMIT 1", node) is None


def wait_for_senders(database: Connection) -> None:
    """After this, what a node had read before its own files were erased from is in the database, and can be found."""
    with database.transaction():
        database.lock_transaction(Lock.SENDING)
