"""Files in `state_dir`, which root, the service and the members of its group all use."""

import contextlib
import os
from pathlib import Path


def create_shared(path: Path) -> int:
    """Open a new file for the folder's owner and group, whoever runs this and with whatever umask."""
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
