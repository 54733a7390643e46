"""Rule files to checked rules."""

import dataclasses
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from graphlib import CycleError
from pathlib import Path

from knn_milter.config.learning import Rules
from knn_milter.config.reader import nearest, read_file
from knn_milter.config.schema import Invalid, setting
from knn_milter.errors import UserError
from knn_milter.extract.rules import expression, sections
from knn_milter.extract.rules.rule import GTUBE, NO_RULES_FIRED, Rule, with_operands
from knn_milter.extract.rules.scanner import refusal
from knn_milter.extract.rules.search import searches
from knn_milter.mail.content import Fact
from knn_milter.mail.signals import Signal

BUILT_IN = Path(__file__).parent
MAX_NAME = 40
MAX_POINTS = 1000

_NEEDS_TEST = "needs either patterns (header, body, link, attachment), or a fact, a signal or a meta"


@dataclass(frozen=True)
class _Entry:
    """A rule as it is written."""

    description: str = ""
    ham: bool = False
    start: float | None = setting(None, "Points that the site's examples refine.", -MAX_POINTS, MAX_POINTS)
    score: float | None = setting(None, "Points that are added as written.", -MAX_POINTS, MAX_POINTS)
    header: dict[str, tuple[str, ...]] = field(default_factory=dict)
    body: tuple[str, ...] = ()
    link: tuple[str, ...] = ()
    attachment: tuple[str, ...] = ()
    fact: str | None = None
    signal: str | None = None
    meta: str | None = None

    def __post_init__(self) -> None:
        for name, patterns in self.header.items():
            if not patterns:
                raise Invalid("header", f"{name} needs a pattern; '^' matches whenever the header is present")
        if self.start is not None and self.score is not None:
            raise Invalid("score", "is fixed, while `start` is refined by your mail; give only one of them")
        if self.ham and self.points > 0:
            key = "start" if self.score is None else "score"
            raise Invalid(key, f"would count towards spam, but the rule says `ham`; write {key}: -{self.points:g}")
        if self.tests > 1 or (not self.tests and self.start is None and self.score is None):
            raise Invalid("", _NEEDS_TEST)

    @property
    def points(self) -> float:
        return self.score or self.start or 0.0

    @property
    def tests(self) -> int:
        """How many kinds of test it has. With none, it only gives a built-in rule other points."""
        kinds = [self.header or self.body or self.link or self.attachment, self.fact, self.signal, self.meta]
        return sum(map(bool, kinds))

    def patterns(self) -> Iterator[tuple[str, str]]:
        """Each pattern and its section."""
        groups = [(patterns, sections.header(name)) for name, patterns in self.header.items()]
        groups += (self.body, sections.BODY), (self.link, sections.LINK), (self.attachment, sections.ATTACHMENT)
        return ((pattern.rstrip("\n"), section) for patterns, section in groups for pattern in patterns)


def load_rules(settings: Rules) -> tuple[Rule, ...]:
    """The built-in rules and the site's, less the disabled ones. A site's rule replaces a built-in of its name."""
    rules: dict[str, Rule] = {}
    origins: dict[str, Path] = {}
    for paths in (sorted(BUILT_IN.glob("*.yaml")), dict.fromkeys(settings.files)):
        found: dict[str, Path] = {}
        for path in paths:
            for rule in _read(path, rules):
                if rule.name in found:
                    raise UserError(f"{path}: {rule.name}: is also in {found[rule.name]}; rename one of them")
                rules[rule.name], found[rule.name] = rule, path
        origins |= found
    _check_operands(rules, origins)
    rules[NO_RULES_FIRED] = Rule(NO_RULES_FIRED, "No spam rule fired.", ham=True)

    disabled = {_known(name, rules, "rules.disabled") for name in settings.disabled}
    pinned = {_known(name, rules, "rules.pinned") for name in settings.pinned}
    if both := disabled & pinned:
        raise UserError(f"rules.pinned: {min(both)} is also in rules.disabled; remove it from one of them")
    return tuple(
        dataclasses.replace(
            rule,
            pinned=name in pinned or name == GTUBE or rule.score is not None,
            operands=tuple(operand for operand in rule.operands if operand not in disabled),
        )
        for name, rule in rules.items()
        if name not in disabled
    )


def _known(written: str, known: Collection[str], where: str) -> str:
    name = written.strip().upper()
    if name not in known:
        raise UserError(f"{where}: {written!r} is unknown; did you mean {nearest(name, known)}?")
    return name


def _read(path: Path, earlier: Mapping[str, Rule]) -> list[Rule]:
    entries = read_file(path, dict[str, _Entry])
    rules = {name: _rule(name, entry, f"{path}: {name}") for name, entry in entries.items()}
    if path.parent != BUILT_IN:
        _check_patterns(path, entries, list(rules.values()))
    return [rule if entries[name].tests else _rescored(rule, earlier, path) for name, rule in rules.items()]


def _rescored(written: Rule, earlier: Mapping[str, Rule], path: Path) -> Rule:
    """The built-in rule of that name, with the points that were written."""
    if written.name not in earlier:
        guess = nearest(written.name, earlier)
        raise UserError(f"{path}: {written.name}: {_NEEDS_TEST}, unless it is a built-in rule; did you mean {guess}?")
    rule = earlier[written.name]
    return dataclasses.replace(
        rule,
        description=written.description or rule.description,
        ham=written.ham if written.score or written.start else rule.ham,
        start=written.start,
        score=written.score,
    )


def _rule(written: str, entry: _Entry, where: str) -> Rule:
    name = written.upper()
    if not re.fullmatch(rf"[A-Za-z]\w{{0,{MAX_NAME - 1}}}", written, re.ASCII):
        raise UserError(f"{where}: a name is a letter, then letters, digits and _, at most {MAX_NAME} in all")
    if "YES" in name:
        raise UserError(f'{where}: a name may not hold YES, or Sieve\'s `:contains "yes"` would take ham for spam')
    if name in expression.KEYWORDS or name == NO_RULES_FIRED:
        raise UserError(f"{where}: the name is reserved; choose another")
    try:
        meta = expression.parse(entry.meta) if entry.meta else None
    except ValueError as error:
        raise UserError(f"{where}: meta: {error}") from None
    patterns, subject = [], "header"
    try:
        for pattern, section in entry.patterns():
            subject = f"pattern '{pattern}'"
            patterns.append(sections.confine(pattern, section))
    except ValueError as error:
        raise UserError(f"{where}: {subject}: {error}") from None
    return Rule(
        name,
        " ".join(entry.description.split()),
        entry.ham or entry.points < 0,
        start=entry.start or 0.0,
        score=entry.score,
        patterns=tuple(patterns),
        fact=int(Fact[_known(entry.fact, Fact.__members__, f"{where}: fact")]) if entry.fact else 0,
        signal=_known(entry.signal, Signal.__members__, f"{where}: signal") if entry.signal else "",
        meta=meta,
        operands=tuple(dict.fromkeys(expression.names(meta))) if meta else (),
    )


def _check_patterns(path: Path, entries: dict[str, _Entry], rules: list[Rule]) -> None:
    """Compile a site's patterns now, so that a bad one is found while its file is known."""
    written = [(name, pattern) for name, entry in entries.items() for pattern, _ in entry.patterns()]
    confined = [pattern for rule in rules for pattern in rule.patterns]
    for name, pattern in written:
        if sections.matches_everything(pattern):
            raise UserError(f"{path}: {name}: pattern '{pattern}': matches all mail; look for a stray `|`, `?` or `*`")
    if not confined:
        return
    try:
        searches([list(enumerate(confined))])
    except ValueError as error:
        for (name, pattern), rewritten in zip(written, confined, strict=True):
            if cause := refusal(rewritten):
                raise UserError(f"{path}: {name}: pattern '{pattern}': Hyperscan refuses it: {cause}") from None
        raise UserError(f"{path}: the patterns do not compile together: {error}; simplify or remove some") from None


def _check_operands(rules: dict[str, Rule], origins: dict[str, Path]) -> None:
    for name, rule in rules.items():
        for operand in rule.operands:
            if operand == NO_RULES_FIRED:
                raise UserError(f"{origins[name]}: {name}: meta: {operand} depends on all rules, so none can use it")
            _known(operand, rules, f"{origins[name]}: {name}: meta")
    try:
        with_operands(rules.values(), rules.values())
    except CycleError as error:
        cycle = error.args[1][::-1]
        name = next((name for name in cycle if origins[name].parent != BUILT_IN), cycle[0])
        raise UserError(f"{origins[name]}: {name}: meta: depends on itself: {' -> '.join(cycle)}") from None
