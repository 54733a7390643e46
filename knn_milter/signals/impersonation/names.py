"""Whether a display name is that of one of the site's people."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from knn_milter.signals.impersonation.spelling import latin, outline, plain
from knn_milter.text import word_set

_MOST_WORDS = 60  # of a display name
_LONGEST_RUN = 5  # of words that make one name
_PHRASE_END = re.compile(r"[()\[\]<>|/:;@·•\u2013\u2014]|\s-|-\s")
_WORD = re.compile(r"[^\W_]+")
_APOSTROPHES = re.compile("['`\u2019]")
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "å": "aa", "ø": "oe"})
_RIGHT_TO_LEFT = "\u202e"

_TITLES = word_set("""
    mr mrs ms miss mx dr prof professor sir dame rev revd fr hon jr sr ii iii phd md mba cpa esq herr frau dipl ing
    mme mlle sra dra dott sig
""")
# Beside a name, these say what the person is or writes from. Any other word may make it someone else's name.
_ROLES = word_set("""
    ceo cfo coo cto cio vp president chair chairman chairwoman director managing manager executive chief officer head
    founder owner partner principal dean pastor treasurer secretary finance accounts hr sales office desk from of on
    via at private personal home work mobile phone iphone ipad mail email urgent inc ltd llc gmbh corp group
    geschaftsfuhrer geschaftsfuhrerin vorstand directeur directrice pdg directora presidente diretor gerente
""")


class Names(NamedTuple):
    """Each is the outline of some words, joined."""

    full: frozenset[str] = frozenset()  # they count anywhere in a display name
    short: frozenset[str] = frozenset()  # a single word, or an initial and a family name: only as all of it
    without_middle: frozenset[str] = frozenset()  # given and family name of those who list no middle name


def _words(text: str) -> list[str]:
    words = _WORD.findall(_APOSTROPHES.sub("", text))[:_MOST_WORDS]
    return [word for word in words if word not in _TITLES] or words


def _key(words: Iterable[str]) -> str:
    return outline("".join(words))


def _listed_words(name: str) -> list[str]:
    """Given name first, and without what follows the name, such as a role."""
    phrase = next((phrase for phrase in _PHRASE_END.split(re.sub(r"\(.*?\)", " ", name)) if _words(phrase)), name)
    if ";" in name and len(_words(phrase)) == 1:  # two columns
        phrase = name.replace(";", ",")
    first, *others = [_words(cell) for cell in phrase.split(",")]
    given = next((words for words in others if not (_ROLES | _TITLES).issuperset(words)), [])
    return given + first


def index_names(names: Iterable[str]) -> Names:
    full, short, without_middle = set[str](), set[str](), set[str]()
    for name in names:
        for spelling in {plain(name), latin(name), plain(name.lower().translate(_UMLAUTS))}:
            words = _listed_words(spelling)
            if len(words) < 2:
                short.add(_key(words))
                continue
            given, *middle, family = words
            initials = [word[0] for word in middle]
            for forenames in ([given], [given, *middle], [given, *initials]):
                full |= {_key([*forenames, family]), _key([family, *forenames])}
            if middle:  # a family name of two words, which may come first or lose its second
                full |= {_key([*middle, family, given]), *([_key([given, *middle])] if len(middle[0]) > 3 else [])}
            else:
                without_middle.add(_key(words))
            if not _ROLES.issuperset(words):
                for forenames in ([given[0]], [given[0], *initials]):
                    short.add(f"{_key(forenames)} {_key([family])}")
    return Names(frozenset(full), frozenset(short - {""}), frozenset(without_middle))


def _runs(words: Sequence[str]) -> Iterator[Sequence[str]]:
    for start in range(len(words)):
        for end in range(start + 2, min(start + _LONGEST_RUN, len(words)) + 1):
            yield words[start:end]


def _is_full(words: Sequence[str], names: Names) -> bool:
    return _key(words) in names.full or (len(words) == 3 and _key(words[::2]) in names.without_middle)


def _is_short(words: Sequence[str], names: Names) -> bool:
    initials, others = [word for word in words if len(word) == 1], [word for word in words if len(word) > 1]
    return _key(words) in names.short or f"{_key(initials)} {_key(others)}" in names.short


def _holds_name(text: str, names: Names, own_words: frozenset[str]) -> bool:
    words = _words(text)
    is_aside = [word in _ROLES or word in own_words or word.isdigit() for word in words]
    if _is_short(words, names) or _is_short([w for w, aside in zip(words, is_aside, strict=True) if not aside], names):
        return True
    if any(is_aside):
        return _is_full(words, names) or any(_is_full(run, names) for run in _runs(words))
    phrases = [_words(phrase) for phrase in _PHRASE_END.split(text, _MOST_WORDS)]
    phrases += [_words(phrase) for phrase in text.split(",", _MOST_WORDS)] if "," in text else []
    return _is_full(words, names) or any(_is_full(phrase, names) for phrase in phrases if phrase != words)


def is_listed_name(shown: str, names: Names, own_words: frozenset[str]) -> bool:
    """`own_words` are the names of the site's domains, which may stand beside a person's."""
    before, _, turned = shown.partition(_RIGHT_TO_LEFT)
    shown = before + turned[::-1]
    return any(_holds_name(spelling, names, own_words) for spelling in {plain(shown), latin(shown)})
