"""Settings that say who the site is, so that those who pose as it can be told."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from knn_milter.config.entries import parse_name
from knn_milter.config.schema import Invalid, setting
from knn_milter.config.text_files import COMMENT, decode, read_bytes
from knn_milter.errors import UserError
from knn_milter.text import word_set

_LONGEST_NAME = 200
_ADDRESS = re.compile(r"<?(?:mailto:)?([^\s<>()\",;]+@[^\s<>()\",;]+)>?")
_LETTER = re.compile(r"[^\W\d_]")
# The headings of a table's columns, in lower case and with only their letters.
_WHOLE_NAME = word_set("name names fullname displayname person people cn nom nombre nome naam")
_GIVEN_NAME = word_set("first firstname givenname forename vorname prénom voornaam nombre nome")
_FAMILY_NAME = word_set("last lastname familyname surname sn nachname name nom achternaam apellidos cognome")
_HEADING_LINES = 10  # a title may stand above them


class Person(NamedTuple):
    name: str
    addresses: tuple[str, ...] = ()


def parse_domain(text: str) -> str:
    """Also from a web address, as people paste it."""
    name = parse_name(re.sub(r"(?i)^https?://(www\.)?|/$", "", text.strip()))
    if "@" in name or "." not in name:
        raise ValueError(f"{text!r} is not a domain such as example.com")
    return name


def parse_person(text: str) -> Person:
    """A name, and any addresses."""
    if len(text) > _LONGEST_NAME * 10:
        raise ValueError(f"{text[:40]!r}... is too long; give one person a line")
    name = " ".join(_ADDRESS.sub(" ", text).replace('"', " ").split()).strip(" ,;:()")
    if not _LETTER.search(name):
        raise ValueError(f"{text!r} holds no name; write one such as Managing Director <director@example.org>")
    if len(name) > _LONGEST_NAME or re.search(r">[\s,;]*+[^<>@]*\w[^<>@]*<", text):
        raise ValueError(f"{text!r} seems to be several people; give each an entry of their own")
    return Person(name, tuple(parse_name(address) for address in _ADDRESS.findall(text)))


@dataclass(frozen=True)
class Site:
    domains: tuple[str, ...] = setting((), "Your domains. Each includes its subdomains.")
    people: tuple[str, ...] = setting(
        (), "Names that a stranger must not use, each with any outside addresses: `Given Family <own@example.org>`."
    )
    people_files: tuple[Path, ...] = setting((), "Files of such entries, one a line, or CSV tables with headings.")
    partners: tuple[str, ...] = setting(
        (), "Other domains and addresses that may resemble your domains, or write in your people's names."
    )

    def __post_init__(self) -> None:
        parsers: dict[str, Callable[[str], object]] = {
            "domains": parse_domain,
            "people": parse_person,
            "partners": parse_name,
        }
        for key, parse in parsers.items():
            for entry in getattr(self, key):
                try:
                    parse(entry)
                except ValueError as error:
                    raise Invalid(key, str(error)) from None

    def read_people(self) -> Iterator[Person]:
        yield from map(parse_person, self.people)
        for path in self.people_files:
            lines = [COMMENT.sub("", line).strip(" ") for line in decode(path, read_bytes(path)).splitlines()]
            for number, entry in _table_entries(lines) or enumerate(lines, 1):
                try:
                    if entry.strip('\t ,;"'):
                        yield parse_person(entry)
                except ValueError as error:
                    raise UserError(f"{path}:{number}: {error}") from None


def _table_entries(lines: Sequence[str]) -> list[tuple[int, str]]:
    """If the lines are a table with headings: each row's line number and entry, from its columns of names."""
    for at, line in enumerate(lines[:_HEADING_LINES]):
        delimiter = max(",;\t|", key=line.count)
        headings = ["".join(_LETTER.findall(cell.lower())) for cell in line.split(delimiter)]
        columns = _name_columns(headings)
        if columns and "@" not in line:
            rows = [_cells(row, delimiter) for row in lines[at + 1 :]]
            entries = [(number, _entry(row, columns)) for number, row in enumerate(rows, at + 2)]
            return [(at + 1, ""), *entries]
    return []


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return [line]


def _name_columns(headings: Sequence[str]) -> list[int]:
    """Those of the given and the family name, or else that of the whole name."""

    def find(known: Iterable[str]) -> list[int]:
        return [at for at, heading in enumerate(headings) if heading in known]

    given, family = find(_GIVEN_NAME), find(_FAMILY_NAME)
    if given and family:
        return [given[0], min(family, key=lambda at: headings[at] in _WHOLE_NAME)]
    return find(_WHOLE_NAME)[:1]


def _entry(row: Sequence[str], columns: Sequence[int]) -> str:
    """Empty for a row with no name, such as a shared mailbox's."""
    name = " ".join(row[at] for at in columns if at < len(row))
    others = " ".join(cell for at, cell in enumerate(row) if at not in columns)
    return " ".join([name, *_ADDRESS.findall(others)]) if _LETTER.search(_ADDRESS.sub("", name)) else ""
