"""The console's password, as a salted scrypt hash in `state_dir`."""

from pathlib import Path

from knn_milter.errors import UserError
from knn_milter.files import replace

FILE = "web.password"
SHORTEST = 10


def set_password(state_dir: Path, password: str) -> None:
    from werkzeug.security import generate_password_hash

    if len(password) < SHORTEST:
        raise UserError(f"the password must have at least {SHORTEST} characters")
    state_dir.mkdir(0o770, parents=True, exist_ok=True)
    replace(state_dir / FILE, generate_password_hash(password, "scrypt").encode(), shared=True, sync=True)


def password_hash(state_dir: Path) -> str:
    """Empty if none is set."""
    try:
        return (state_dir / FILE).read_text(errors="replace").strip()
    except FileNotFoundError:
        return ""
