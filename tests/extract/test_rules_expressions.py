import itertools
import random

import pytest

from knn_milter.extract.rules.expression import evaluate, names, parse


def random_expression(rng, depth):
    """The same expression in our syntax and in Python's, with brackets only here and there."""
    kind = rng.choice(["name", "not", "and", "or", "brackets", "of"]) if depth else "name"
    if kind == "name":
        name = rng.choice("ABCD")
        return rng.choice([name, name.lower()]), name
    ours, python = zip(*(random_expression(rng, depth - 1) for _ in range(rng.randint(2, 3))), strict=True)
    if kind == "not":
        return rng.choice(["not ", "!", "NOT "]) + ours[0], f"not {python[0]}"
    if kind == "brackets":
        return f"({ours[0]})", f"({python[0]})"
    if kind == "of":
        least = rng.randint(1, len(ours))
        return f"{least} of ({', '.join(ours)})", f"(sum([{', '.join(python)}]) >= {least})"
    return rng.choice([f" {kind} ", f"\n{kind.upper()}\t", "&&" if kind == "and" else "||"]).join(
        ours
    ), f" {kind} ".join(python)


def test_expressions_agree_with_python():
    rng = random.Random(1)
    for _ in range(400):
        ours, python = random_expression(rng, 4)
        parsed, code = parse(ours), compile(python, "", "eval")
        assert set(names(parsed)) == set(python) & set("ABCD")
        for values in itertools.product([False, True], repeat=4):
            fired = set(itertools.compress("ABCD", values))
            assert evaluate(parsed, fired) == eval(code, dict(zip("ABCD", values, strict=True))), ours


def test_any_text_parses_or_raises_value_error():
    rng = random.Random(2)
    tokens = ["A", "and", "or", "not", "of", "(", ")", ",", "2", "0", "&", "!", "²", "é", ""]
    parsed = 0
    for _ in range(20_000):
        try:
            expression = parse(" ".join(rng.choices(tokens, k=rng.randrange(7))))
        except ValueError:
            continue
        parsed += 1
        assert set(names(expression)) == {"A"}
    assert parsed > 100


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("A and", "found the end"),
        ("A B", "found 'B'"),
        ("A & B", "found '&'"),
        ("(A or B", r"`\)`"),
        ("3 of (A, B)", "from 1 to 2"),
        ("(" * 1000 + "A" + ")" * 1000, "nested"),
        ("!" * 1000 + "A", "nested"),
        ("A or " * 1000 + "A", "longer"),
    ],
)
def test_errors_name_the_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse(text)
