import json
import random
import re

import pytest

from knn_milter.errors import UserError
from knn_milter.extract.rules import RuleSet
from knn_milter.extract.rules.scanner import scanners
from knn_milter.extract.rules.sections import BODY, confine
from tests.extract.mail import content

ATOMS = [*"ab :,.", "A", r"\s", r"\S", r"\w", r"\W", r"\d", r"\D", "[^a]", "[ab]", r"[\s,]", r"[\s\S]", r"[^\s]"]
ATOMS += [r"[\x00-b]", r"[\W_]", "[^-a]", "[^]a]", r"[^^\s]", r"\x01", r"\x02"]
PLACES = {"header: {X: %s}": "X", "body: %s": "text", "link: %s": "links", "attachment: %s": "attachments"}


def random_pattern(rng, atoms, depth=0):
    def item():
        atom = f"({random_pattern(rng, atoms, 1)})" if not depth and rng.random() < 0.2 else rng.choice(atoms)
        return atom + rng.choice(["", "", "", "+", "*", "?", "{2}"])

    def branch():
        middle = [item() for _ in range(rng.randrange(3))]
        middle.insert(rng.randint(0, len(middle)), rng.choice(atoms))
        if depth:
            return "".join(middle)
        return rng.choice(["", "", "^", "(^|b)", r"\b"]) + "".join(middle) + rng.choice(["", "", "$", "(a|$)"])

    return "|".join(branch() for _ in range(rng.randint(1, 2)))


@pytest.mark.parametrize("seed", range(4))
def test_a_pattern_matches_as_it_would_on_each_line_of_its_section_alone(own_rules, seed):
    rng = random.Random(seed)
    cases = [(random_pattern(rng, ATOMS), rng.choice(list(PLACES))) for _ in range(40)]
    rules = RuleSet(own_rules("".join(f"R{n}:\n  {at % json.dumps(text)}\n" for n, (text, at) in enumerate(cases))))

    def lines(most):
        words = ["a", "b", "B", " ", "1", ",", "X: ", "\x01", "\x02", "\x03"]
        return ["".join(rng.choices(words, k=rng.randint(1, 5))) for _ in range(rng.randint(0, most))]

    for _ in range(300):
        mail = {"X": lines(2), "Y": lines(2), "text": lines(1) or [""], "links": lines(2), "attachments": lines(2)}
        head = "".join(f"{name}: {value}\n" for name in rng.sample("XY", 2) for value in mail[name])
        sections = ["".join(f"{line}\n" for line in mail[name]) for name in ("links", "attachments")]
        expected = tuple(
            f"R{n}"
            for n, (text, at) in enumerate(cases)
            if any(re.search(text, line, re.I | re.A) for line in mail[PLACES[at]])
        )
        assert rules.match(content(head, mail["text"][0], *sections)) == expected, mail


@pytest.mark.parametrize(
    ("pattern", "hit", "miss"),
    [
        ("(?-i)FREE|WIN", "WIN", "free win"),
        ("a(?-i:B)c", "ABC", "abc"),
        ("größe", "GRÖßE", "grosse"),
        ("^[а-я]{3}$", "Мир", "мира"),
        (r"a[é\s]b", "aÉb", "aèb"),
        (r"\€5|\\é", "\\é", "é5"),
        (r"\Aone\z", "one", "one two"),
        (r"\^\(\[", "^([", "(["),
    ],
)
def test_case_and_characters_beyond_ascii(own_rules, pattern, hit, miss):
    rules = RuleSet(own_rules(f"R: {{body: '{pattern}'}}"))
    assert (rules.match(content(text=hit)), rules.match(content(text=miss))) == (("R",), ())


def test_a_header_is_named_whole_and_in_any_case_and_may_be_empty(own_rules):
    rules = RuleSet(own_rules("ANY: {header: {x.tag: '^'}}\nEMPTY: {header: {x.tag: '^$'}}"))
    assert rules.match(content("X.TAG: a\n")) == ("ANY",)
    assert rules.match(content("X.Tag:\nTo: a\n")) == ("ANY", "EMPTY")
    assert rules.match(content("X-Tag: a\nOld-X.Tag: a\nX.Tags: a\nTo: X.Tag: a\n", "a\n\x01X.Tag: a")) == ()


def test_a_pattern_reports_once_however_often_it_matches():
    calls = []
    scanners([[(0, confine("a", BODY)), (0, confine("b", BODY))]])[0].scan(b"ab" * 50_000, lambda *_: calls.append(1))
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("a(?=b)", "look-around"),
        ("(?s)a.b", "not supported"),
        (r"(a)\1", "back-reference"),
        (r"a\nb", "line end"),
        (r"a[\n]", "line end"),
        (r"a\Rb", "not supported"),
        ("a)|(b", "no `(`"),
        ("(a", "no `)`"),
        ("\u2018a\u2019", "curly"),
        ("[a", "unfinished"),
        ("a(^b)", "after its start"),
        ("[[:space:]]", "POSIX"),
        ("a|", "matches all mail"),
        ("x*", "matches all mail"),
        ("a{5,2}", "Hyperscan refuses it: Invalid repeat"),
        ("[z-a]", "Hyperscan refuses it: Range out of order"),
        ("a++b", "Hyperscan refuses it: Possessive"),
        ("*a", "Hyperscan refuses it"),
        ("^*a", "repeats"),
        ("(^a)+b", "repeats"),
        ("a\\", "unfinished"),
    ],
)
def test_a_bad_pattern_is_an_error_that_names_file_rule_and_cause(own_rules, pattern, cause):
    with pytest.raises(UserError) as error:
        own_rules(f"GOOD: {{body: fine}}\nBAD: {{body: [fine, '{pattern}']}}")
    assert f"local.yaml: BAD: pattern '{pattern}': " in str(error.value)
    assert cause in str(error.value)
