"""Making files: those that several users share, and those that must never be seen half written."""

import contextlib
import os
import threading
from pathlib import Path


def create_shared(path: Path) -> int:
    """Open a new file in `state_dir` for the folder's owner and group, whoever runs this and with whatever umask."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o660)
    try:
        folder = path.parent.stat()
        os.fchmod(descriptor, 0o660)
        with contextlib.suppress(PermissionError):  # the folder's group may not be one of this user's
            os.fchown(descriptor, folder.st_uid if os.geteuid() == 0 else -1, folder.st_gid)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def replace(path: Path, content: bytes, shared: bool = False, sync: bool = False) -> None:
    """Write the file whole or not at all."""
    draft = path.with_suffix(f".{os.getpid()}.{threading.get_ident()}.tmp")
    try:
        draft.unlink(missing_ok=True)
        with open(create_shared(draft) if shared else draft, "wb") as file:
            file.write(content)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
