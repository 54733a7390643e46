"""Checking an installation. Each check gives its faults, and changes nothing."""

import asyncio
import contextlib
import os
import re
import socket
import stat
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from knn_milter.config import Config
from knn_milter.config.entries import parse_socket
from knn_milter.errors import UserError
from knn_milter.extract.rules import load_rules
from knn_milter.mta import wiring
from knn_milter.mta.programs import locate, run
from knn_milter.mta.wiring import Fault, NotHere
from knn_milter.policy import Policy
from knn_milter.service.attention import concerns
from knn_milter.service.cluster_status import cluster_status, faults_of
from knn_milter.service.suspects import set_aside
from knn_milter.signals.block_lists import BlockLists
from knn_milter.signals.health import Trouble
from knn_milter.signals.lookups import Lookups
from knn_milter.signals.resolver import Kind, Resolver
from knn_milter.store import Store
from knn_milter.store.password import password_hash

_CONNECT_SECONDS = 5
_LONGEST_WAIT = 600  # seconds, of a report in Dovecot's queue
_SYSTEMD, _CRON = Path("/run/systemd/system"), Path("/etc/cron.d/knn-milter")
_FOLLOWER = Path("/etc/systemd/system/multi-user.target.wants/knn-milter-follow.service")  # if it is enabled
_TIMER = "knn-milter-maintain.timer"


class Checked(NamedTuple):
    name: str
    faults: list[Fault]
    skipped: str = ""  # why it does not apply


def examine(config: Config) -> Iterator[Checked]:
    checks: dict[str, Callable[[Config], Iterator[Fault]]] = {
        "settings": _settings,
        "socket": _milter,
        "Postfix": lambda config: wiring.of_postfix(config.milter.socket),
        "Sendmail": lambda config: wiring.of_sendmail(config.milter.socket),
        "DNS": _dns,
        "Dovecot": _dovecot,
        "timer": _timer,
        "store": _store,
        "cluster": _cluster,
        "model": _model,
        "console": _console,
    }
    for name, check in checks.items():
        faults: list[Fault] = []
        try:
            faults.extend(check(config))
        except NotHere as why:
            yield Checked(name, [], str(why))
            continue
        except (UserError, OSError) as error:
            cure = "Run `doctor` with sudo, which may be all it takes." if os.geteuid() else "Mend that."
            faults.append(Fault(f"{error}.", cure))
        yield Checked(name, faults)


def _settings(config: Config) -> Iterator[Fault]:
    try:
        Policy(config), load_rules(config.rules)
    except UserError as error:
        yield Fault(f"{error}.", "Correct that file, and run `systemctl reload knn-milter`.")


def _skip_if_it_only_follows(config: Config) -> None:
    if config.cluster.database and _FOLLOWER.is_symlink():
        raise NotHere("this server only follows its cluster")


def _refusal(address: str) -> str:
    """Why nothing answers there, if it does not."""
    place = parse_socket(address)
    try:
        if isinstance(place, str):
            with socket.socket(socket.AF_UNIX) as probe:
                probe.settimeout(_CONNECT_SECONDS)
                probe.connect(place)
        else:
            socket.create_connection(place, _CONNECT_SECONDS).close()
    except PermissionError:
        raise
    except OSError as error:
        return f"Nothing answers on {address}: {error.strerror or error}."
    return ""


def _milter(config: Config) -> Iterator[Fault]:
    _skip_if_it_only_follows(config)
    if refusal := _refusal(config.milter.socket):
        yield Fault(refusal, "Run `systemctl restart knn-milter`. If that fails, `journalctl -u knn-milter` says why.")


def _console(config: Config) -> Iterator[Fault]:
    if not config.web.socket:
        raise NotHere("web.socket is not set")
    if refusal := _refusal(config.web.socket):
        yield Fault(
            refusal, "Run `systemctl reload knn-milter`. `journalctl -u knn-milter` says why it does not start."
        )
    if not password_hash(config.state_dir):
        yield Fault("It has no password, so no one can log in.", "Run `knn-milter password`.")


def _dns(config: Config) -> Iterator[Fault]:
    if not config.dns.enabled:
        raise NotHere("dns.enabled is off")
    yield from asyncio.run(_ask_dns(config))


async def _ask_dns(config: Config) -> list[Fault]:
    troubles: list[Trouble] = []
    with contextlib.closing(Resolver(config.dns, lambda trouble: None)) as resolver:
        lookups = Lookups(resolver, config.dns.timeout)
        if await lookups.ask("example.com", Kind.A) is None:
            servers = ", ".join(config.dns.servers) or "the resolvers of /etc/resolv.conf"
            cure = "Name a resolver that works in dns.servers, or turn dns.enabled off."
            return [Fault(f"No answer came from {servers}, so senders go unchecked.", cure)]
        lookups.start_clock(time.monotonic())
        await asyncio.gather(
            BlockLists(config.dns.client_lists, "clients", troubles.append).try_all(lookups),
            BlockLists(config.dns.link_lists, "links", troubles.append).try_all(lookups),
        )
    cure = "Mend that, or take it out of dns.client_lists or dns.link_lists."
    return [Fault(f"{each.text[0].upper()}{each.text[1:]}.", cure) for each in dict.fromkeys(troubles)]


def _dovecot(config: Config) -> Iterator[Fault]:
    if not locate("doveconf"):
        raise NotHere("it is not installed")
    settings, see = run("doveconf", "-n").decode(errors="replace"), "Follow docs/dovecot.md, under Connect it."
    if not re.search(r"knn-milter-receive|report-spam\.sieve", settings):
        yield Fault("Users' moves into and out of Junk are not reported.", see)
    elif "file-spam.sieve" not in settings:
        yield Fault("It does not run file-spam.sieve, so spam may stay in the inbox.", see)
    numbers = [int(path.stem) for path in config.state_dir.glob("reports/*.report") if path.stem.isdecimal()]
    if numbers and min(numbers) / 1e9 < time.time() - _LONGEST_WAIT:
        yield Fault(f"{len(numbers)} reports wait in its queue.", "Run `knn-milter dovecot drain`, which says why.")


def _timer(config: Config) -> Iterator[Fault]:
    _skip_if_it_only_follows(config)
    if not _SYSTEMD.is_dir():
        if not _CRON.exists():
            yield Fault("Nothing runs the nightly job.", "Run `make install`, or have cron run `knn-milter maintain`.")
        elif not (locate("cron") or locate("crond")):
            yield Fault("Nothing runs the nightly job: this machine has neither systemd nor cron.", "Install cron.")
        return
    if run("systemctl", "show", "--value", "-p", "ActiveState", _TIMER).strip() != b"active":
        yield Fault("The nightly job's timer is not running.", f"Run `systemctl enable --now {_TIMER}`.")
    if run("systemctl", "show", "--value", "-p", "ActiveState", "knn-milter-maintain.service").strip() == b"failed":
        yield Fault("The last nightly job failed.", "`journalctl -u knn-milter-maintain` says why.")


def _store(config: Config) -> Iterator[Fault]:
    """Files that were copied in by root are the usual fault."""
    folder = config.state_dir
    if not folder.is_dir():
        yield Fault(f"There is no {folder}.", "Run `make install`, or correct state_dir.")
        return
    owner = folder.stat()
    for path in sorted(folder.iterdir()):
        with contextlib.suppress(FileNotFoundError):
            status = path.stat()
            is_groups = status.st_gid == owner.st_gid and status.st_mode & stat.S_IWGRP
            if status.st_uid != owner.st_uid and not is_groups and path.name != "lost+found":
                cure = f"Run `chown -R --reference={folder} {folder}`."
                yield Fault(f"The folder's owner cannot write to {path}.", cure)
                return


def _cluster(config: Config) -> Iterator[Fault]:
    with Store(config.state_dir, readonly=True) as store:
        cluster, is_member = cluster_status(config, store), store.is_in_cluster()
    if cluster:
        yield from faults_of(cluster)
    elif is_member:
        cure = "Set cluster.database, or run `knn-milter cluster leave --force`."
        yield Fault("The store belongs to a cluster, but none is set, so nothing can be learned.", cure)
    else:
        raise NotHere("cluster.database is not set")


def _model(config: Config) -> Iterator[Fault]:
    with Store(config.state_dir, readonly=True) as store:
        yield from (
            Fault(each.problem, each.cure)
            for each in concerns(config, store, set_aside(config, store))
            if each.topic not in ("DNS", "cluster")
        )
