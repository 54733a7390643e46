"""A message in Postfix's hold queue or Sendmail's quarantine, and sending it on with other headers.

Neither has a command that changes a queued header. Postfix's queue files are private to it, so the message is submitted
again. Sendmail's are documented text, so its file is rewritten.
"""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from knn_milter.errors import UserError
from knn_milter.mta.programs import locate, run

Edit = Callable[[bytes], bytes]  # from one header field, with its line end, to what takes its place

_FIELD = re.compile(rb"[^\n]*+\n(?>[ \t][^\n]*+\n)*+")
_SENDMAIL_HEADER = re.compile(rb"H(?:\?[^?\n]*\?)?")


class Held(NamedTuple):
    raw: bytes
    send_on: Callable[[Edit], None]


def held(queue_id: str) -> Held:
    if not re.fullmatch(r"[0-9A-Za-z]{6,30}", queue_id):
        raise UserError(f"{queue_id!r} is no queue id; `history --action hold` lists them")
    if os.geteuid():
        raise UserError("only root can read the mail queue; run this with sudo")
    if locate("postconf"):
        return _in_postfix(queue_id)
    if locate("sendmail"):
        return _in_sendmail(queue_id)
    raise UserError("neither Postfix nor Sendmail is installed here")


def _not_held(queue_id: str) -> UserError:
    return UserError(f"{queue_id} is not held; `mailq` lists the queue. If it was delivered, use `learn --ham`")


def _in_postfix(queue_id: str) -> Held:
    settings = run("postconf", "-xh", "queue_directory", "sendmail_path")
    queue, sendmail = os.fsdecode(settings).splitlines()
    path = next(Path(queue, "hold").glob(f"**/{queue_id}"), None)
    if not path:
        raise _not_held(queue_id)
    raw = run("postcat", "-bh", str(path))
    sender, recipients = _postfix_envelope(run("postcat", "-e", str(path)))

    def send_on(edit: Edit) -> None:
        head, blank, body = raw.partition(b"\n\n")
        edited = b"".join(map(edit, _FIELD.findall(head + b"\n"))) + blank[1:] + body
        run(sendmail, "-G", "-i", "-f", sender or b"<>", "--", *recipients, given=edited)
        try:
            run("postsuper", "-d", queue_id, "hold")
        except UserError as error:
            raise UserError(f"{queue_id} was sent on, but is still held too: {error}") from None

    return Held(raw, send_on)


def _postfix_envelope(records: bytes) -> tuple[bytes, list[bytes]]:
    """The recipients as the client named them, since aliases are expanded again."""
    sender, original, recipients = b"", b"", []
    for line in records.split(b"\n"):
        name, _, value = line.partition(b": ")
        if name == b"sender":
            sender = value
        elif name == b"original_recipient":
            original = value
        elif name in (b"recipient", b"done_recipient", b"canceled_recipient"):
            recipients += [original or value] if name == b"recipient" else []
            original = b""
    return _quoted(sender), list(map(_quoted, dict.fromkeys(recipients)))


def _quoted(address: bytes) -> bytes:
    """The queue has an address unquoted, and `sendmail` would take `a,b@example.com` for two."""
    local, at, domain = address.rpartition(b"@")
    if not at or not re.search(rb'[\s()<>\[\],;:@\\"]', local) or re.fullmatch(rb'"(?:[^"\\]|\\.)*"', local):
        return address
    return b'"%b"@%b' % (re.sub(rb'["\\]', rb"\\\g<0>", local), domain)


def _in_sendmail(queue_id: str) -> Held:
    listing = os.fsdecode(run("sendmail", "-bp", "-qQ", f"-qI{queue_id}"))
    folders = re.findall(r"^\s*(/\S+) \(\d+ requests?\)", listing, re.MULTILINE)
    path = next((path for folder in folders if (path := Path(folder, f"hf{queue_id}")).exists()), None)
    if not path:
        raise _not_held(queue_id)
    lines = _FIELD.findall(path.read_bytes())
    head = b"".join(line[mark.end() :] for line in lines if (mark := _SENDMAIL_HEADER.match(line)))
    data = path.with_name(f"df{queue_id}")
    body = (data if data.exists() else path.parent.with_name("df") / data.name).read_bytes()

    def edited(line: bytes, edit: Edit) -> bytes:
        if mark := _SENDMAIL_HEADER.match(line):
            field = edit(line[mark.end() :])
            return field and mark[0] + field
        return line

    def send_on(edit: Edit) -> None:
        draft, status = path.with_name(f"tf{queue_id}"), path.stat()
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, 0o600), "wb") as file:
            os.fchown(file.fileno(), status.st_uid, status.st_gid)
            os.fchmod(file.fileno(), status.st_mode)
            file.writelines(edited(line, edit) for line in lines)
            file.flush()
            os.fsync(file.fileno())
            draft.replace(path)
        run("sendmail", "-qQ", f"-qI{queue_id}", "-Q")
        run("sendmail", f"-qI{queue_id}")

    return Held(head + b"\n" + body, send_on)
