"""Running another program's commands."""

import os
import shutil
import subprocess

from knn_milter.errors import UserError

_SECONDS = 120


def locate(name: str) -> str | None:
    """Also where an ordinary user's PATH does not look."""
    return shutil.which(name) or shutil.which(name, path="/usr/sbin:/usr/local/sbin:/sbin")


def run(name: str, *arguments: str | bytes, given: bytes = b"") -> bytes:
    """Its output. A failure is a UserError with the program's own words."""
    command = [locate(name) or name, *arguments]
    try:
        done = subprocess.run(command, input=given, capture_output=True, timeout=_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UserError(f"cannot run {name}: {getattr(error, 'strerror', 'it does not end')}") from None
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split())[:500]
        raise UserError(f"{os.path.basename(name)} failed: {said or f'exit status {done.returncode}'}")
    return done.stdout
