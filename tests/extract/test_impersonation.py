"""The people here are named by their roles and by placeholders."""

# ruff: noqa: SIM905

import base64
import pickle

import pytest

from knn_milter.config import load
from knn_milter.config.site import Site
from knn_milter.errors import UserError
from knn_milter.mail.message import read_message
from knn_milter.signals.impersonation import impersonation, read_identity

SITE = Site(
    domains=(
        "example.com",
        "https://www.Tool-Works.example/",
        "lamp.example",
        "bücherei.example",
        "cs.college.example",
    ),
    people=(
        "Given Family <own@mailbox.example>",
        "Dr. Prénom M. Müller",
        "Surname, Forename",
        "Managing Director",
        "Payroll",
        "Имя Фамилия",
        "姓氏 名字",
    ),
    partners=("toolworks.test", "forms@host.example"),
)
IDENTITY = pickle.loads(pickle.dumps(read_identity(SITE)))


def found(sender, more=""):
    return impersonation(read_message(f"From: {sender}\n{more}\n\nText\n".encode()), IDENTITY)


def test_the_settings_are_a_plain_value():
    assert hash(IDENTITY) == hash(read_identity(SITE))
    assert impersonation(read_message(b"From: a@example.com\n\n"), read_identity(Site())) == frozenset()


@pytest.mark.parametrize(
    "sender",
    [
        "Given Family <a@example.com>",
        "a@Mail.EXAMPLE.com.",
        "a@xn--bcherei-n2a.example",
        "a@x.test\nfrom: a@example.com",
    ],
)
def test_own_domain(sender):
    assert found(sender) == {"FROM_OWN_DOMAIN"}


@pytest.mark.parametrize(
    "name",
    [
        "Given Family", "GIVEN  FAMILY", '"Family, Given"', "Family Given", "Given.Family", "GivenFamily", "G. Family",
        '"Family, G."', "Mr Given Q. Family Jr.", "Given Middle Family", "Given Family (CEO)", "CEO Given Family",
        "Given Family - Anything", '"Given Family, Anything"', "Given Family Example", "Given Family Some Firm Ltd",
        "Giv\u0435n F\u0430mily", "Gi\u200bven Fam\u00adily", "Gívèn Fämily", "GIVEN FAM1LY", "Given Farnily",
        "G i v e n F a m i l y", "\uff27iven Family", "\u202eylimaF neviG", f'"{" " * 900}Given Family"',
        f"=?utf-8?b?{base64.b64encode(b'Given Family').decode()}?=", "=?latin1?q?Pr=E9nom_?= =?latin1?q?M=FCller?=",
        "Prenom Mueller", "Prenom M Muller", "Forename Surname", "Office of the Managing Director",
        "payroll", "Example Payroll", "ИМЯ ФАМИЛИЯ", "姓氏名字", '"ceo@example.com"', "ceo@example.com",
        "Example.com Support", "=?utf-8?q?it=40example=2Ecom?=", "Given Family via iPhone",
    ],
)  # fmt: skip
def test_a_stranger_uses_a_name(name):
    assert found(f"{name} <a@stranger.test>") == {"FROM_OWN_NAME"}


@pytest.mark.parametrize(
    "host",
    """examp1e.com exarnple.com exampIe.com exmaple.com exampple.com exmple.com examples.com exanple.net example.co
    ex-ample.com example-billing.test secure-example.com example-com.test examplegroup.com example.com.evil.test
    mail.example.com.evil.test example-com.evil.test exam.ple.com \u0435xample.com xn--xample-2of.com xn--xample-2of.org
    exämple.com toolworks.example tool-works.test 1amp.example lamp-hr.example bucherei.example""".split(),
)
def test_a_domain_imitates_ours(host):
    assert found(f"a@{host}") == {"FROM_LOOKALIKE_DOMAIN"}
    assert found("a@stranger.test", f"Reply-To: a@{host}") == {"FROM_LOOKALIKE_DOMAIN"}


@pytest.mark.parametrize(
    "sender",
    [
        *"""a@example.org a@sample.com a@counterexample.com a@example.helpdesk.test a@lamp.test a@camp.example
        a@lamb.example a@lamps.example a@lamp-shades.example a@math.college.example a@mail.toolworks.test <> @ a@
        given.family@stranger.test""".split(),
        "Given Family <Own+lists@mailbox.example>",
        "Given Family <a@toolworks.test>",
        "example.com <forms@host.example>",
        "Given <a@stranger.test>",
        "Other Family <a@stranger.test>",
        "Other Given Family <a@stranger.test>",
        "Given Family Foundation <a@stranger.test>",
        "Prénom X. Müller <a@stranger.test>",
        "M. Director <a@stranger.test>",
        "Payroll Weekly <a@stranger.test>",
        "notexample.com <a@stranger.test>",
        "Given Family <notifications@github.com>\nReply-To: project <reply+1@reply.github.com>",
        '"Given Family (via Google Docs)" <noreply@google.com>\nReply-To: Given Family <a@example.com>',
        "Given Family via Tool-users <tool-users@lists.test>\nReply-To: Given Family <a@example.com>",
        "Given Family via Tool-users <tool-users@lists.test>\nReply-To: tool-users@lists.test",
    ],
)
def test_honest_senders_pass(sender):
    assert found(sender) == set()


@pytest.mark.parametrize(
    "sender",
    [
        "a@stranger.test (Given Family)",
        "Given Family",
        "Given Family <other@mailbox.example>",
        "Office <a@stranger.test>\nFrom: Given Family <b@stranger.test>",
        "Given Family via Tool-users <tool-users@lists.test>\nReply-To: a@stranger.test",
        '"Given Family (via Google Docs)" <noreply@google.com>\nReply-To: a@stranger.test',
        "a@example.com\nReply-To: Given Family <a@stranger.test>",
    ],
)
def test_a_name_is_found_wherever_the_reader_would_see_it(sender):
    assert "FROM_OWN_NAME" in found(sender)


@pytest.mark.parametrize("piece", ["a ", "a.", "a@", "-", "<", '"', "é,", "com-", "via "])
def test_a_huge_header_is_judged(piece):
    assert found(piece * 50_000 + f"@{piece * 5000}.test") == set()


PEOPLE = "Given Family <own@mailbox.example>\nPrénom Müller\n"


@pytest.mark.parametrize(
    "saved",
    [
        PEOPLE.encode("utf-8-sig"),
        PEOPLE.replace("\n", "\r\n").encode("utf-16"),
        "# staff\n\n  Given  Family   OWN@mailbox.example  # at home\nDr Prénom Müller (Finance)",
        '"Family, Given" <mailto:own@mailbox.example>;\n"Müller, Prénom";\n',
        "Given Family,own@mailbox.example\nPrénom Müller, CFO\n,\n",
        "Family;Given;own@mailbox.example\nMüller;Prénom;\n",
        "Given\tFamily\town@mailbox.example\nPrénom\tMüller\n",
        'Staff list\n\nTeam,"Display Name",E-mail\nBoard,"Family, Given",own@mailbox.example\nShop,Prénom Müller,\n',
        'First Name [Required],Last Name,Notes,Mail\nGiven,Family,"Room #4\nTop floor",own@mailbox.example\n'
        "Prénom,Müller\n",
        "sep=;\nName;Vorname;Mail;Tel\nFamily;Given;own@mailbox.example;12\nMüller;Prénom;;\n;;all@example.com;\n",
    ],
)
def test_a_file_as_people_save_it_lists_the_same_people(tmp_path, saved):
    path = tmp_path / "people.txt"
    path.write_bytes(saved if isinstance(saved, bytes) else saved.encode())
    assert read_identity(Site(people_files=(path,))) == read_identity(Site(people=tuple(PEOPLE.splitlines())))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("domains: [a@example.com]", "site.domains: .* not a domain"),
        ("domains: example.com, example.org", "site.domains: .* not one"),
        ("people: [a@example.com]", "site.people: .* holds no name"),
        ("people: One <a@example.org>, Two <b@example.org>", "several people"),
        ("people_files: table.csv", "table.csv:1: no column is headed Name"),
        ("people_files: missing.txt", "cannot read .*missing.txt"),
        ("people_files: people.txt", "people.txt:2: .* holds no name"),
    ],
)
def test_bad_settings_are_errors(tmp_path, settings, message):
    (tmp_path / "people.txt").write_text("Given Family\n12345\n")
    (tmp_path / "table.csv").write_text("Email,Team\na@example.com,Board\n")
    (tmp_path / "config.yaml").write_text(f"site:\n  {settings}\n")
    with pytest.raises(UserError, match=message):
        read_identity(load(tmp_path / "config.yaml").site)
