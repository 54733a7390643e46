"""How a setting is declared: its default, its documentation and its range, in one place."""

import dataclasses
from typing import Any


def setting(default: Any, doc: str, low: float | None = None, high: float | None = None) -> Any:
    """A dataclass field. `low` and `high` are inclusive."""
    metadata = {"doc": doc, "low": low, "high": high}
    if isinstance(default, dict):
        return dataclasses.field(default_factory=default.copy, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


class Invalid(ValueError):
    """Raised by a section's `__post_init__`. The reader adds the file, the line and the key's full name."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key}: {problem}")
        self.key, self.problem = key, problem
