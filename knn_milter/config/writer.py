"""Settings back to YAML that the reader accepts. `python -m knn_milter.config.writer` prints etc/config.yaml."""

import dataclasses
import json
import textwrap
from collections.abc import Iterator
from typing import Any

from knn_milter.config.settings import Config

_PREFACE = "# Every setting of knn-milter, at its default. Relative paths start from this file's folder.\n"


def to_yaml(config: Config, comments: bool = False) -> str:
    return (_PREFACE if comments else "") + "".join(f"{line}\n" for line in _lines(config, "", comments))


def _lines(section: Any, indent: str, comments: bool) -> Iterator[str]:
    for field in dataclasses.fields(section):
        if comments:
            if not indent:
                yield ""
            for paragraph in field.metadata["doc"].splitlines():
                yield from (f"{indent}# {line}" for line in textwrap.wrap(paragraph, 110 - len(indent)))
        value = getattr(section, field.name)
        if dataclasses.is_dataclass(value):
            yield f"{indent}{field.name}:"
            yield from _lines(value, indent + "  ", comments)
        else:
            yield f"{indent}{field.name}: {json.dumps(value, default=_plain, ensure_ascii=False)}"


def _plain(value: Any) -> Any:
    return dataclasses.asdict(value) if dataclasses.is_dataclass(type(value)) else str(value)


if __name__ == "__main__":
    print(to_yaml(Config(), comments=True), end="")
