"""Whether the mail server's settings send its mail through the milter."""

import os
import pwd
import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from knn_milter.config.entries import parse_socket
from knn_milter.mta.programs import locate, run

_SENDMAIL_CF = Path("/etc/mail/sendmail.cf")
_FOR_STRANGERS = ("smtp", "25", "smtpd")  # services of master.cf. The last is behind postscreen.
_THIS_HOST = ("localhost", "127.0.0.1", "::1", "0.0.0.0", "::")

Place = str | tuple[str, int]


class Fault(NamedTuple):
    problem: str
    cure: str


class NotHere(Exception):
    """Why a check does not apply."""


def of_postfix(socket: str) -> Iterator[Fault]:
    if not locate("postconf"):
        raise NotHere("it is not installed")
    names = ("smtpd_milters", "milter_default_action", "queue_directory", "mail_owner")
    milters, action, queue, owner = os.fsdecode(run("postconf", "-xh", *names)).split("\n")[: len(names)]
    services = [line.split() for line in os.fsdecode(run("postconf", "-Mx")).splitlines()]
    servers = [words for words in services if words[7:8] == ["smtpd"]]
    servers = [words for words in servers if words[0].rpartition(":")[2] in _FOR_STRANGERS] or servers
    ours, is_chrooted = parse_socket(socket), any(words[4] == "y" for words in servers)
    overrides = [word.partition("=")[2] for words in servers for word in words if word.startswith("smtpd_milters=")]
    entries = re.findall(r"\{[^}]*\}|[^\s,{}]+", " ".join(overrides) if overrides else milters)
    entry = next((each for each in entries if _is_same(_postfix_place(each, queue, is_chrooted), ours)), None)
    if isinstance(ours, str) and is_chrooted and not Path(ours).is_relative_to(queue):
        cure = f"Set milter.socket to unix:{queue}/knn-milter/milter.sock, restart knn-milter, and run `doctor` again."
        yield Fault(f"smtpd is chrooted to {queue}, and cannot reach {ours}.", cure)
    elif entry is None and overrides:
        cure = f"Add {_for_postfix(ours, queue)} to that `-o smtpd_milters=`, and run `postfix reload`."
        yield Fault("master.cf gives smtpd other milters than this one.", cure)
    elif entry is None:
        command = f"postconf -e 'smtpd_milters = {f'{milters} {_for_postfix(ours, queue)}'.strip()}'"
        yield Fault(f"smtpd_milters does not lead to {socket}.", f"Run `{command}` and `postfix reload`.")
    if isinstance(ours, str) and os.path.exists(ours) and (barrier := _barrier(owner, Path(ours))):
        cure = f"Give it to the group of {owner}: set milter.socket_group, or run `make install` again."
        yield Fault(f"The user {owner} is kept out by the permissions of {barrier}.", cure)
    if action != "accept" and not re.search(r"default_action\s*=\s*accept", entry or ""):
        cure = "Run `postconf -e 'milter_default_action = accept'` and `postfix reload`."
        yield Fault(f"While the milter is down, mail does not pass: milter_default_action is {action}.", cure)


def _postfix_place(entry: str, queue: str, is_chrooted: bool) -> Place | None:
    address = re.split(r"[\s,]+", entry.strip("{} "))[0]
    kind, _, path = address.partition(":")
    if kind in ("unix", "local"):
        return os.path.join(queue, path.lstrip("/") if is_chrooted else path)
    try:
        return parse_socket(address)
    except ValueError:
        return None


def _for_postfix(place: Place, queue: str) -> str:
    if isinstance(place, str):
        return f"unix:{os.path.relpath(place, queue) if Path(place).is_relative_to(queue) else place}"
    host, port = place
    return f"inet:[{host}]:{port}" if ":" in host else f"inet:{host}:{port}"


def _is_same(theirs: Place | None, ours: Place) -> bool:
    if isinstance(theirs, str) and isinstance(ours, str):
        return os.path.realpath(theirs) == os.path.realpath(ours)
    if isinstance(theirs, tuple) and isinstance(ours, tuple):
        return theirs == ours or (theirs[1] == ours[1] and theirs[0] in _THIS_HOST and ours[0] in _THIS_HOST)
    return False


def _barrier(user: str, socket: Path) -> Path | None:
    """The first folder, or the socket, that the user may not use."""
    account = pwd.getpwnam(user)
    groups = os.getgrouplist(user, account.pw_gid)
    for path in [*reversed(socket.parents), socket]:
        status, for_others = path.stat(), stat.S_IWOTH if path == socket else stat.S_IXOTH
        shift = 6 if status.st_uid == account.pw_uid else 3 if status.st_gid in groups else 0
        if not status.st_mode & for_others << shift:
            return path
    return None


def of_sendmail(socket: str) -> Iterator[Fault]:
    if locate("postconf") or not _SENDMAIL_CF.exists():
        raise NotHere("it is not installed")
    filters = re.findall(r"^X.*\bS=([^,\s]+)(.*)", _SENDMAIL_CF.read_text(errors="replace"), re.MULTILINE)
    ours = parse_socket(socket)
    flags = next((rest for address, rest in filters if _is_same(_sendmail_place(address), ours)), None)
    rebuild = "in sendmail.mc, run `make -C /etc/mail`, and restart Sendmail."
    if flags is None:
        address = f"unix:{ours}" if isinstance(ours, str) else f"inet:{ours[1]}@{ours[0]}"
        line = f"INPUT_MAIL_FILTER(`knn-milter', `S={address}, T=S:30s;R:30s;E:2m')"
        yield Fault(f"{_SENDMAIL_CF} has no filter on {socket}.", f"Put {line} {rebuild}")
    elif re.search(r"\bF=\w", flags):
        yield Fault("While the milter is down, mail does not pass.", f"Remove the filter's F= flag {rebuild}")


def _sendmail_place(address: str) -> Place | None:
    try:
        return parse_socket(address)
    except ValueError:
        return None
