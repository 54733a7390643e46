import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

from knn_milter.config.learning import Rules
from knn_milter.errors import UserError
from knn_milter.extract.rules import RuleSet, load_rules, rule_costs, scanner
from knn_milter.mail.content import Fact
from tests.extract.mail import content

FILE = """\
BOTH:
  description: Café and tea.
  meta: CAFE and not KNOWN and (TEA or FORMED)
CAFE:
  body: café
TEA:
  header:
    Subject: [tea, chai]
KNOWN:
  ham: true
  link: '^https://example\\.com/'
FORMED:
  fact: FORM
"""
MAIL = content("Subject: Chai\n", "Le café")
GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"


def test_names_come_in_the_order_of_the_file(own_rules):
    rules = RuleSet(pickle.loads(pickle.dumps(own_rules(FILE))))
    assert rules.match(MAIL) == ("BOTH", "CAFE", "TEA")
    assert rules.match(MAIL._replace(links=b"https://example.com/ x\n")) == ("CAFE", "TEA", "KNOWN")
    assert rules.match(content(text="café", facts=Fact.FORM | Fact.HTML)) == ("BOTH", "CAFE", "FORMED")


def test_a_retired_rule_never_shows_but_serves_a_live_meta_rule(own_rules):
    rules = own_rules(FILE)
    assert RuleSet(rules, frozenset({"CAFE", "TEA", "GONE"})).match(MAIL) == ("BOTH",)
    assert RuleSet(rules, frozenset({"BOTH", "CAFE"})).match(MAIL) == ("TEA",)
    assert RuleSet(rules, frozenset(rule.name for rule in rules)).match(MAIL) == ()


def test_a_retired_rule_is_not_compiled(own_rules, monkeypatch):
    rules, compiled, real = own_rules(FILE), [], scanner._compile
    monkeypatch.setattr(scanner, "_compile", lambda patterns: compiled.extend(patterns) or real(patterns))
    RuleSet(rules, frozenset({"BOTH", "CAFE", "TEA"}))
    assert [text for _, text in compiled] == list(rules[3].patterns)


def test_gtube_and_pinned_rules_never_retire():
    rules = load_rules(Rules(pinned=("html_form",)))
    found = RuleSet(rules, frozenset(rule.name for rule in rules)).match(content(text=GTUBE, facts=Fact.FORM))
    assert set(found) == {"GTUBE", "HTML_FORM"}


def test_no_rules_fired_ignores_ham_rules_and_retired_ones():
    rules, mail = load_rules(Rules()), content("List-Id: <a.example.org>\n", facts=Fact.FORM)
    assert RuleSet(rules).match(mail) == ("LIST_ID", "HTML_FORM")
    assert RuleSet(rules, frozenset({"HTML_FORM"})).match(mail) == ("LIST_ID", "X_NO_RULES_FIRED")


def test_a_disabled_operand_is_false(own_rules):
    rules = RuleSet(own_rules(FILE, disabled=("known",)))
    assert rules.match(MAIL._replace(links=b"https://example.com/\n")) == ("BOTH", "CAFE", "TEA")


def test_a_site_rule_replaces_the_built_in_of_its_name(own_rules):
    assert RuleSet(own_rules("LURE_PARCEL: {body: colis}")).match(content(text="votre colis")) == ("LURE_PARCEL",)


def test_a_long_chain_of_meta_rules_needs_no_recursion(own_rules):
    rules = own_rules("".join(f"R{n}: {{meta: R{n + 1}}}\n" for n in range(1500)) + "R1500: {body: café}")
    assert len(RuleSet(rules).match(MAIL)) == 1501


def test_threads_may_take_turns(own_rules):
    rules = RuleSet(own_rules(FILE))
    with ThreadPoolExecutor(1) as other:
        assert other.submit(rules.match, MAIL).result() == rules.match(MAIL) != ()


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + FILE.encode(),
        FILE.replace("\n", "\r\n").encode(),
        FILE.encode("utf-16"),
        "---\n# ours\n" + FILE.replace("\n", "  \n\n  # note\n").rstrip(),
        FILE.replace("CAFE", "Cafe").replace("body", "Body").replace("true", "Yes").replace(": FORM\n", ": form\n"),
        FILE.replace("body: café", "body: |\n    café").replace("meta: ", "meta: >\n    "),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_rules(own_rules, saved):
    assert own_rules(saved) == own_rules(FILE)


def test_a_file_of_comments_holds_no_rules(own_rules):
    assert own_rules("# none yet\n") == ()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A: {bodi: x}", "did you mean A.body"),
        ("A: {description: x}", "needs either patterns"),
        ("A: {body: x, meta: GTUBE}", "needs either patterns"),
        ("A: {header: {List-Id: }}", "List-Id needs a pattern"),
        ("A: {header: {'Subject:': x}}", "without a colon"),
        ("A: {fact: HTML_ONLI}", "did you mean HTML_ONLY"),
        ("A: {meta: GTUB or A}", "did you mean GTUBE"),
        ("A: {meta: GTUBE or}", "A: meta: expected"),
        ("A: {meta: X_NO_RULES_FIRED}", "depends on all rules"),
        ("A: {meta: B}\nB: {meta: not A}", "A -> B -> A"),
        ("LIST_ID: {meta: LIST_DISCUSSION}", "LIST_ID: meta: depends on itself"),
        ("A: {body: x}\na: {body: y}", "given twice"),
        ("BAYES_99: {body: x}", "may not hold YES"),
        ('"A\\nX-Spam: 1": {body: x}', "a name is a letter"),
        ("A,B: {body: x}", "a name is a letter"),
        ("NOT: {body: x}", "reserved"),
        ("A:\n\tbody: x", "not tabs"),
        ("A: {body: café}".encode("latin-1"), "UTF-8"),
    ],
)
def test_a_bad_file_is_an_error_that_names_it(own_rules, text, message):
    with pytest.raises(UserError, match=f"(?s)local.yaml.*{message}"):
        own_rules(text)


def test_bad_settings_are_errors(tmp_path):
    one, two = tmp_path / "one.yaml", tmp_path / "two.yaml"
    one.write_text(FILE), two.write_text(FILE)
    for settings, message in [
        (Rules(disabled=("HTML_ONLI",)), "rules.disabled.*did you mean HTML_ONLY"),
        (Rules(pinned=("GTUB",)), "rules.pinned.*did you mean GTUBE"),
        (Rules(pinned=("LIST_ID",), disabled=("LIST_ID",)), "also in rules.disabled"),
        (Rules(files=(tmp_path / "missing.yaml",)), "cannot read.*missing.yaml"),
        (Rules(files=(one, two)), "two.yaml: BOTH: is also in .*one.yaml"),
    ]:
        with pytest.raises(UserError, match=message):
            load_rules(settings)


def test_a_warm_cache_needs_no_compilation(own_rules, monkeypatch):
    RuleSet(own_rules(FILE))
    monkeypatch.delattr(scanner, "_compile")
    assert "BOTH" in RuleSet(own_rules(FILE)).match(MAIL)


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:-1] + b"?"])
def test_a_damaged_cache_is_replaced(own_rules, tmp_path, damage):
    rules = own_rules(FILE)
    RuleSet(rules)
    damaged = {path: damage(path.read_bytes()) for path in tmp_path.glob("cache/knn-milter/*")}
    for path, data in damaged.items():
        path.write_bytes(data)
    assert "BOTH" in RuleSet(own_rules(FILE)).match(MAIL)
    assert damaged and all(path.read_bytes() != data for path, data in damaged.items())


def test_an_unusable_cache_folder_is_no_error(own_rules, tmp_path):
    (tmp_path / "cache").write_text("a file")
    assert "BOTH" in RuleSet(own_rules(FILE)).match(MAIL)


def test_the_cache_is_bounded_and_follows_the_content(own_rules, tmp_path):
    for number in range(scanner.CACHE_FILES + 3):
        assert RuleSet(own_rules(f"A: {{body: 'x{number}y'}}")).match(content(text=f"x{number}y")) == ("A",)
    assert len(list(tmp_path.glob("cache/knn-milter/*"))) == scanner.CACHE_FILES


def test_every_rule_gets_a_cost(own_rules):
    rules = own_rules(FILE)
    costs = rule_costs(rules, [content(text="cafe tea " * 5000)] * 3)
    assert list(costs) == [rule.name for rule in rules]
    assert costs["FORMED"] == 0 < min(costs["CAFE"], costs["BOTH"])
    assert set(rule_costs(rules, []).values()) == {0}
