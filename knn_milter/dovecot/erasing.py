"""Removing a person's mail from the queue."""

from pathlib import Path

from knn_milter.config import Config
from knn_milter.dovecot import queue
from knn_milter.mail.person import Person

_OVERFLOW = Path("/run/knn-milter/reports")  # of the installed service


def erase(config: Config, person: Person, dry_run: bool) -> int:
    """Returns how many reports were theirs or named them."""
    folders = [queue.home(config.state_dir), *([_OVERFLOW] if config.state_dir == Config().state_dir else [])]
    with queue.locked(config.state_dir):
        paths = [
            path for folder in folders for kind in ("report", "failed", "draft") for path in folder.glob(f"*.{kind}")
        ]
        theirs = [path for path in paths if _is_theirs(config, person, path)]
        for path in [] if dry_run else theirs:
            path.unlink(missing_ok=True)
    return len(theirs)


def _is_theirs(config: Config, person: Person, path: Path) -> bool:
    try:
        if path.is_symlink() or not path.is_file():
            return False
        if person.is_in(path.read_bytes()):
            return True
        report = queue.read(path, config.subject_tags)
    except FileNotFoundError, ValueError:
        return False
    return person.is_called(report.user) or person.is_named_by(report.message)
