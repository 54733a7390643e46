"""Erasing a person: their mail and their reports, from all that is kept, to the last byte."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from knn_milter.config import Config
from knn_milter.config.site import parse_domain
from knn_milter.errors import TooFewExamples
from knn_milter.mail.message import read_message
from knn_milter.mail.person import Person
from knn_milter.model.example import ADMINISTRATOR, Claims, Example, ranked
from knn_milter.policy import console_lists
from knn_milter.progress import progress
from knn_milter.store import Store
from knn_milter.store.history import Kept, open_history
from knn_milter.store.recent import open_recent


class Plan(NamedTuple):
    person: Person  # with the login names that are plainly theirs
    removed: list[Example]  # these name them, or were only theirs
    shared: list[Example]  # others have these too, so only their name and their word go
    naming: set[str]  # the ids of those that name them
    other_logins: dict[str, int]  # like an address of theirs, but perhaps someone else's; with its examples


class Erased(NamedTuple):
    examples: Plan
    history: int
    recent: int
    list_entries: int
    generations: int


class _Seen(NamedTuple):
    example: Example
    holders: set[str]  # whose mailbox it was in, and who reported it
    names_them: bool


def _plan(config: Config, store: Store, names: Sequence[str]) -> Plan:
    person = Person(names)
    seen = list(_look_through(store, person))
    logins = {name.partition("@")[0]: name for name in person.names if "@" in name}
    held = Counter(login for each in seen for login in each.holders & logins.keys() - person.names)
    proven = Counter(
        login for each in seen if each.names_them or each.holders & person.names for login in each.holders & held.keys()
    )
    own_domains = set(map(parse_domain, config.site.domains))
    theirs = [name for name in held if logins[name].partition("@")[2] in own_domains or proven[name] > held[name] / 2]
    person = Person([*names, *theirs])
    removed: list[Example] = []
    shared: list[Example] = []
    for example, holders, names_them in seen:
        if names_them or any(map(person.is_called, holders)):
            is_shared = not names_them and not all(map(person.is_called, holders)) and _without(person, example)
            (shared if is_shared else removed).append(example)
    naming = {each.example.id for each in seen if each.names_them}
    return Plan(person, removed, shared, naming, {name: count for name, count in held.items() if name not in theirs})


def _look_through(store: Store, person: Person) -> Iterator[_Seen]:
    (_, examples), owners = store.snapshot(), store.owners()
    with progress("searching the examples", len(examples)) as advance:
        for example in examples:
            if message := store.message(example.id):
                holders = {*owners.get(example.id, ()), *(claim.user for claim in example.claims)} - {ADMINISTRATOR}
                yield _Seen(example, holders, person.is_named_by(message))
            advance(1)


def _without(person: Person, example: Example) -> Claims:
    left = [claim for claim in example.claims if not person.is_called(claim.user)]
    return example.claims if len(left) == len(example.claims) else ranked(left)


def erase(config: Config, store: Store, names: Sequence[str], dry_run: bool) -> Erased:
    """Mail is scanned and reports are stored meanwhile. A run that was killed can be repeated."""
    with contextlib.nullcontext() if dry_run else store.modelling():
        if not dry_run:  # so that no node delivers a waiting report behind the search
            store.tell_of_erasure(names, is_finished=False)
        found, generations = _plan(config, store, names), len(store.generations())
        person = found.person
        listed = [each for each in console_lists.entries(config.state_dir) if person.is_in(each.text)]
        if not dry_run:
            _remove_examples(store, found)
            with store.changing_lists():
                for each in listed:
                    console_lists.remove(config.state_dir, each)
            _replace_models(config, store)
            store.tell_of_erasure(person.names, is_finished=True)
            store.wipe()
    with contextlib.closing(open_history(config)) as history:
        entries = history.erase(lambda kept: is_theirs(person, kept), dry_run)
    with contextlib.closing(open_recent(config)) as recent:
        remembered = recent.erase(person, dry_run)
    return Erased(found, entries, remembered, len(listed), generations)


def _remove_examples(store: Store, found: Plan) -> None:
    removed = {example.id: example for example in found.removed}
    ids = [*removed, *(example.id for example in found.shared)]

    def left(example: Example) -> Claims:
        """What someone else has reported since the search stays, unless it names the person."""
        is_gone = example.id in found.naming or example == removed.get(example.id)
        return () if is_gone else _without(found.person, example)

    store.revise(ids, left)
    store.disown(ids, found.person.is_called)


def _replace_models(config: Config, store: Store) -> None:
    """Even if no example was found: a kept model may hold one that has expired or been forgotten."""
    from knn_milter.service import maintain

    if store.generations() or store.head().checkpoint:
        try:
            maintain.refit(config, store, replaces_all=True)
        except TooFewExamples:
            maintain.start_afresh(config, store)


def is_theirs(person: Person, kept: Kept) -> bool:
    entry = kept.entry
    addresses = (entry.envelope.sender, entry.author_address, *entry.envelope.recipients)
    if any(map(person.is_called, addresses)) or person.is_in(" ".join((entry.author, entry.subject, *addresses))):
        return True
    return kept.copy is not None and person.is_named_by(read_message(kept.copy))
