"""When the service last met each kind of trouble with DNS: one small file, which the supervisor writes."""

import time
from pathlib import Path

import msgspec

from knn_milter.files import replace

FILE = "troubles.json"
_KEPT_SECONDS = 3600


def read_troubles(state_dir: Path) -> dict[str, float]:
    """Those of the last hour. A missing or damaged file holds none."""
    try:
        found = msgspec.json.decode((state_dir / FILE).read_bytes(), type=dict[str, float])
    except OSError, msgspec.DecodeError:
        return {}
    return {text: at for text, at in found.items() if at > time.time() - _KEPT_SECONDS}


def note_trouble(state_dir: Path, text: str) -> None:
    replace(state_dir / FILE, msgspec.json.encode(read_troubles(state_dir) | {text: time.time()}), shared=True)
