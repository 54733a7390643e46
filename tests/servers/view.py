"""A command's own view of the file system, in a mount namespace. The machine's view does not change."""

import shlex
import subprocess
import sys
from pathlib import Path

import knn_milter


def can_mount() -> bool:
    return subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode == 0


def with_private_view(scratch: Path, overlay: Path | None = None) -> list[str]:
    """A prefix for a command that will run knn-milter as an ordinary user. `scratch` is an empty folder.

    Python and the checkout are often under a home folder that others cannot enter. In this view such a folder holds
    only them. The files in `overlay` appear in /usr.
    """
    steps: list[list] = []
    if overlay:
        steps.append(["mount", "-t", "overlay", "-o", f"lowerdir={overlay}:/usr", "overlay", "/usr"])
    covered: dict[Path, Path] = {}
    for needed in {Path(path).resolve() for path in (sys.base_prefix, sys.prefix, *knn_milter.__path__)}:
        if closed := next((folder for folder in reversed(needed.parents) if not folder.stat().st_mode & 1), None):
            if closed not in covered:
                covered[closed] = scratch / str(len(covered))
                steps.append(["mount", "--rbind", "--mkdir", closed, covered[closed]])
                steps.append(["mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", closed])
            steps.append(["mount", "--rbind", "--mkdir", covered[closed] / needed.relative_to(closed), needed])
    script = "".join(shlex.join(map(str, step)) + " && " for step in steps)
    return ["unshare", "--mount", "sh", "-c", f'(umask 022 && {script}true) && exec "$@"', "view"]
