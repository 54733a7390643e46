"""Settings: one YAML file, read into frozen dataclasses."""

from pathlib import Path

from knn_milter.config.reader import read_file
from knn_milter.config.settings import Config

__all__ = ["DEFAULT_PATH", "Config", "load"]

DEFAULT_PATH = Path("/etc/knn-milter/config.yaml")


def load(path: Path | None = None) -> Config:
    """The settings in `path`; without one, those in the system's file if it exists, else the defaults."""
    if path is None and not DEFAULT_PATH.exists():
        return Config()
    return read_file(path or DEFAULT_PATH, Config)
