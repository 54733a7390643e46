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
_ADDRESS_HEADINGS = word_set("email mail emailaddress")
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
            for number, entry in _entries(path):
                try:
                    if entry.strip('\t ,;"'):
                        yield parse_person(entry)
                except ValueError as error:
                    raise UserError(f"{path}:{number}: {error}") from None


def _entries(path: Path) -> list[tuple[int, str]]:
    """Each with its line's number. They are the lines, or the rows if the file is a table with headings."""
    lines = decode(path, read_bytes(path)).splitlines()
    for at, line in enumerate(lines[:_HEADING_LINES]):
        if "@" in line or line.lstrip().startswith("#"):
            continue
        delimiter = max(",;\t|", key=line.count)
        headings = ["".join(_LETTER.findall(cell.lower().partition("[")[0])) for cell in line.split(delimiter)]
        if columns := _name_columns(headings):
            rows = csv.reader((f"{row}\n" for row in lines[at + 1 :]), delimiter=delimiter, skipinitialspace=True)
            try:
                return [(at + 1 + rows.line_num, _entry(row, columns)) for row in rows if row and row[0][:1] != "#"]
            except csv.Error as error:
                raise UserError(f"{path}:{at + 1 + rows.line_num}: {error}; look for an unclosed quote") from None
        if not _ADDRESS_HEADINGS.isdisjoint(headings):
            raise UserError(f"{path}:{at + 1}: no column is headed Name, or First name and Last name")
    return [(number, COMMENT.sub("", line)) for number, line in enumerate(lines, 1)]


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
