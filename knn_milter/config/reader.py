"""YAML to typed values, with errors that name the file, the line and the key.

The declared type decides what a scalar means, not YAML's guess. So `0660` stays four digits, `no` is false only
where a truth value is wanted, and `1e-9` is a number. Where text is wanted, `null` is none.
"""

import dataclasses
import difflib
import math
import os.path
import types
import typing
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, NoReturn

import yaml

from knn_milter.config.schema import Invalid
from knn_milter.errors import UserError

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_WANTED = {int: "a whole number", float: "a number", bool: "true or false"}
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def read_file[T](path: Path, kind: type[T]) -> T:
    """The file's content as `kind`: a dataclass, or a tuple or dict of such. Paths in it are relative to it."""
    try:
        root = yaml.compose(path.read_bytes(), _LOADER)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "indent with spaces, not tabs, and quote a value that starts with punctuation or holds ': '"
        raise UserError(f"{path}:{line}: not valid YAML: {error.problem} ({hint})") from None
    except yaml.YAMLError as error:
        raise UserError(f"{path}: not valid YAML; save it as UTF-8 ({str(error).splitlines()[0]})") from None
    return kind() if root is None else _Reader(path).value(root, kind, "")


def nearest(word: str, known: Iterable[str]) -> str:
    """The known word that looks most like `word`."""
    return difflib.get_close_matches(word, list(known), n=1, cutoff=0)[0]


def _is_null(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.style and node.value.lower() in ("", "~", "null")


def _join(section: str, key: str) -> str:
    return f"{section}.{key}" if section else key


@dataclasses.dataclass(frozen=True)
class _Reader:
    path: Path

    def fail(self, node: yaml.Node, key: str, problem: str) -> NoReturn:
        raise UserError(f"{self.path}:{node.start_mark.line + 1}: {key + ': ' if key else ''}{problem}")

    def value(self, node: yaml.Node, kind: Any, key: str) -> Any:
        origin, inner = typing.get_origin(kind), typing.get_args(kind)
        if origin in (types.UnionType, typing.Union):  # only ever `X | None`
            return None if _is_null(node) else self.value(node, inner[0], key)
        if dataclasses.is_dataclass(kind):
            return self.section(node, kind, key)
        if origin is dict:
            return {name: self.value(item, inner[1], _join(key, name)) for name, _, item in self.entries(node, key)}
        if origin is tuple:
            items = node.value if isinstance(node, yaml.SequenceNode) else [node]
            return tuple(self.value(item, inner[0], key) for item in items if not _is_null(item))
        if not isinstance(node, yaml.ScalarNode):
            self.fail(node, key, "must be a single value; quote it if it starts with [ or {")
        return self.scalar(node, kind, key)

    def scalar(self, node: yaml.ScalarNode, kind: Any, key: str) -> Any:
        text: str = node.value
        if kind is str:
            return "" if _is_null(node) else text
        word = text.strip().lower()
        if kind is Path:
            path = os.path.expanduser(text)
            if not word or _is_null(node) or path.startswith("~"):
                self.fail(node, key, f"must be a path, not {text!r}")
            return self.path.absolute().parent / path
        if typing.get_origin(kind) is Literal:
            choices = typing.get_args(kind)
            if word not in choices:
                guess = nearest(word, choices)
                self.fail(node, key, f"{text!r} is not one of {', '.join(choices)}; did you mean {guess!r}?")
            return word
        try:
            value = _TRUTH[word] if kind is bool else kind(word)
            is_valid = math.isfinite(value)
        except KeyError, ValueError, OverflowError:
            is_valid = False
        if not is_valid:
            self.fail(node, key, f"must be {_WANTED[kind]}, not {text!r}")
        return value

    def entries(self, node: yaml.Node, key: str) -> Iterator[tuple[str, yaml.Node, yaml.Node]]:
        if _is_null(node):
            return
        if not isinstance(node, yaml.MappingNode):
            self.fail(node, key, "must hold `key: value` lines, with a space after each colon")
        seen = set()
        for name, item in node.value:
            text = name.value if _is_null(name) else self.value(name, str, key)  # a rule may be named NULL
            if text.lower() in seen:
                self.fail(name, _join(key, text), "is given twice")
            seen.add(text.lower())
            yield text, name, item

    def section(self, node: yaml.Node, kind: Any, key: str) -> Any:
        fields = {field.name: field for field in dataclasses.fields(kind) if field.init}
        values, nodes = {}, {}
        for text, name_node, item in self.entries(node, key):
            name = text.lower()
            if name not in fields:
                self.fail(name_node, _join(key, text), f"unknown key; did you mean {_guess(name, kind, key)}?")
            values[name], nodes[name] = self.value(item, fields[name].type, _join(key, name)), item
            self.check_range(item, _join(key, name), values[name], fields[name])
        for name, field in fields.items():
            if name not in values and field.default is field.default_factory is dataclasses.MISSING:
                self.fail(node, _join(key, name), "is required")
        try:
            return kind(**values)
        except Invalid as error:
            self.fail(nodes.get(error.key, node), _join(key, error.key), error.problem)

    def check_range(self, node: yaml.Node, key: str, value: Any, field: dataclasses.Field[Any]) -> None:
        low, high = field.metadata.get("low"), field.metadata.get("high")
        for number in value if isinstance(value, tuple) else () if value is None else (value,):
            if low is not None and number < low:
                self.fail(node, key, f"must be at least {low}, not {number}")
            if high is not None and number > high:
                self.fail(node, key, f"must be at most {high}, not {number}")


def _guess(name: str, kind: Any, key: str) -> str:
    """The nearest key of this section or of one inside it, since a key is often just short of its indent."""
    known: dict[str, str] = {}
    for field in dataclasses.fields(kind):
        if dataclasses.is_dataclass(field.type):
            known = {inner.name: f"{field.name}.{inner.name}" for inner in dataclasses.fields(field.type)} | known
        known[field.name] = field.name
    return _join(key, known[nearest(name, known)])
