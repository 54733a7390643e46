import pytest
import yaml

from knn_milter import config as settings
from knn_milter.config import entries
from knn_milter.errors import UserError
from knn_milter.mail.envelope import Envelope
from knn_milter.mail.message import read_message
from knn_milter.model.decision import decide
from knn_milter.policy import Action, Policy
from knn_milter.service.learn import learn
from knn_milter.service.live import LiveModel
from knn_milter.service.scan import Scanner
from knn_milter.store import Store
from tests.milter.mail import GTUBE, HAM, SPAM, note
from tests.samples import samples

SIGNED = b"Authentication-Results: mx.example.com; dkim=pass header.d=example.org\n"


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    config = settings.Config(state_dir=tmp_path_factory.mktemp("state"))
    with Store(config.state_dir) as store:
        learn(config, store, [(read_message(raw), spam) for spam in (True, False) for raw in samples(spam, 150)])
        yield LiveModel(config, store)


@pytest.fixture
def policy(tmp_path):
    def load(**values):
        path = tmp_path / "config.yaml"
        path.write_text(yaml.safe_dump({"authserv_ids": ["mx.example.com"]} | values))
        return Policy(settings.load(path))

    return load


@pytest.fixture
def judge(live):
    def scan(policy, raw, **envelope):
        scanner = Scanner(settings.Config(), policy, live.model(), live.extractor)
        return scanner.scan(read_message(raw), Envelope(**envelope)).ruling

    return scan


@pytest.fixture
def listed(judge):
    """Which list decided, if any."""

    def ask(policy, raw=None, **envelope):
        name, _, kind = judge(policy, raw or note(), **envelope).verdict.reason.partition("-")
        return name if kind == "list" else None

    return ask


def test_by_default_the_verdict_stands_and_nothing_is_done(policy, judge, live):
    for raw in (SPAM[0], HAM[0], note(body=GTUBE)):
        ((_, evidence),) = live.model().weigh(live.extractor.extract([read_message(raw)]))
        assert judge(policy(), raw) == (decide(evidence), Action.ACCEPT, "")


@pytest.mark.parametrize(
    ("entry", "author", "blocked"),
    [
        ("Desk@Example.org", b"A Desk <DESK@example.ORG>", True),
        ("desk@example.org", b"desk+news@example.org", True),
        ("desk@example.org", b"other@example.org", False),
        ("example.org", b"desk@mail.example.org", True),
        ("*@example.org", b"desk@example.org", True),
        ("@example.org", b"desk@myexample.org", False),
        ("example.org", b"desk@example.org.other.example", False),
        ("bücher.example", b"desk@xn--bcher-kva.example", True),
        ("bücher.example", "desk@bücher.example".encode(), True),
        ("bücher.example", "desk@BÜCHER。example".encode(), True),
        ("straße.example", b"desk@xn--strae-oqa.example", True),
        ("straße.example", b"desk@strasse.example", False),
        ("भारत.example", "desk@भारत.example".encode(), True),
        ("desk@example.org", b'"desk"@example.org', True),
        ("example.org", b'"a b"@example.org', True),
        ("example.org", b"(a (b) c) desk@example.org.", True),
        ("example.org", b"Team: a@other.example, desk@example.org;", True),
        ("example.org", b"a@other.example\nFrom: desk@example.org", True),
        pytest.param("example.org", b"(%b) desk@example.org" % (b"a " * 40_000), True, id="a long comment"),
        ("example.org", b'"desk@example.org"@other.example', False),
        ("example.org", b"desk@example.org <a@other.example>", False),
    ],
)
def test_addresses_and_domains(policy, listed, entry, author, blocked):
    assert (listed(policy(block={"senders": [entry]}), note(author=author)) == "block") == blocked


def test_the_envelope_sender_can_block_but_not_allow(policy, listed):
    assert listed(policy(block={"senders": ["other.example"]}), sender="A@Other.example") == "block"
    assert listed(policy(allow={"senders": ["other.example unverified"]}), sender="a@other.example") is None


def test_quotes_do_not_hide_the_envelope_sender(policy, listed):
    assert listed(policy(block={"senders": ["a@other.example"]}), sender='"a"@other.example') == "block"


def test_a_file_that_many_recipients_share_is_parsed_once_and_again_when_it_changes(
    policy, listed, tmp_path, monkeypatch
):
    parsed, parse = [], entries.parse_sender
    monkeypatch.setattr(entries, "parse_sender", lambda text, allowing: parsed.append(text) or parse(text, allowing))
    shared = tmp_path / "shared.txt"
    recipients = {f"u{number}@example.com": {"block": {"sender_files": [str(shared)]}} for number in range(200)}
    shared.write_text("example.org\n")
    before = policy(recipients=recipients)
    shared.write_text("example.net\n")
    after = policy(recipients=recipients)
    assert parsed == ["example.org", "example.net"]
    assert [listed(each, recipients=["u7@example.com"]) for each in (before, after)] == ["block", None]


def test_networks_and_the_smallest_of_them(policy, listed):
    site = policy(allow={"senders": ["192.0.2.7"]}, block={"senders": ["192.0.2.0/24", "2001:db8::/32"]})
    clients = ["192.0.2.7", "192.0.2.8", "::ffff:192.0.2.8", "2001:db8::1", "192.0.3.1", "", "unknown"]
    assert [listed(site, client_ip=client) for client in clients] == ["allow", *["block"] * 3, *[None] * 3]


def test_allowing_needs_proof_unless_the_entry_says_otherwise(policy, listed):
    plain, via, unverified = (
        policy(allow={"senders": [f"example.org{suffix}"]}) for suffix in ("", " via 192.0.2.0/24", " unverified")
    )
    assert (listed(plain), listed(plain, note(SIGNED))) == (None, "allow")
    assert (listed(via, client_ip="192.0.3.1"), listed(via, client_ip="192.0.2.1")) == (None, "allow")
    assert listed(unverified) == "allow"
    assert (plain.uses_client, via.uses_client) == (False, True)


def test_an_entry_that_can_never_match_is_a_warning(policy, caplog):
    allow, off = {"allow": {"senders": ["example.org", "a@example.net"]}}, {"dns": {"enabled": False}}
    policy(**allow, **off)
    policy(**allow, authserv_ids=[])
    policy(allow={"senders": ["a.example unverified", "b.example via ::1", "192.0.2.1"]}, authserv_ids=[], **off)
    assert not caplog.messages
    policy(recipients={"example.com": allow}, authserv_ids=[], **off)
    assert "can never match a@example.net and 1 more" in caplog.text


def test_an_entry_that_lacks_proof_is_logged_once(policy, listed, caplog):
    caplog.set_level("INFO")
    site = policy(allow={"senders": ["example.org"]})
    assert listed(site) is listed(site) is None
    assert caplog.text.count("entry example.org did not apply") == 1


@pytest.mark.parametrize(
    "author",
    [
        b'"desk@example.org" <x@other.example>',
        b"desk@example.org <x@other.example>",
        b"x@other.example (desk@example.org)",
        b"desk@example.org, x@other.example",
        b"desk@example.org\nFrom: x@other.example",
    ],
)
def test_only_a_sole_real_address_is_allowed(policy, listed, author):
    assert listed(policy(allow={"senders": ["example.org"]}), note(SIGNED, author=author)) is None


def test_the_most_specific_sender_wins_and_then_allowing(policy, listed):
    for allow, block, winner in [
        ("example.org", "desk@example.org", "block"),
        ("desk@example.org", "example.org", "allow"),
        ("example.org", "example.org", "allow"),
        ("192.0.2.1", "example.org", "block"),
    ]:
        site = policy(allow={"senders": [allow]}, block={"senders": [block]})
        assert listed(site, note(SIGNED), client_ip="192.0.2.1") == winner


@pytest.mark.parametrize(
    ("phrase", "body", "found"),
    [
        ("wire transfer", "A WIRE\n  transfer, today", True),
        ("wire transfer", "wire <b>trans</b>fer", True),
        ("wire", "wi\u200bre", True),
        ("wire", "wireless", False),
        ("wire transfer", "transfer the wire", False),
        ("Výhra", "velká VÝHRA!", True),
        ("приз", "Ваш ПРИЗ", True),
        ("发票", "代开发票服务", True),
        ("minutes", "only in the subject", True),
    ],
)
def test_phrases_match_whole_words_as_they_are_seen(policy, listed, phrase, body, found):
    raw = note(b"Subject: Minutes\nContent-Type: text/html; charset=utf-8\n", body.encode())
    assert (listed(policy(block={"phrases": [phrase]}), raw) == "block") == found


def test_an_allowed_phrase_beats_a_blocked_one_but_not_a_blocked_sender(policy, listed):
    assert listed(policy(allow={"phrases": ["minutes"]}, block={"phrases": ["follow"]})) == "allow"
    assert listed(policy(allow={"phrases": ["minutes"]}, block={"senders": ["example.org"]})) == "block"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_list_files_as_people_save_them(policy, listed, tmp_path, encoding):
    (tmp_path / "senders").write_bytes("  EXAMPLE.org  # noisy\r\n\r\n# done\r\n".encode(encoding))
    (tmp_path / "phrases").write_bytes('# words\r\n"The Minutes"'.encode(encoding))
    assert listed(policy(block={"sender_files": ["senders"]})) == "block"
    assert listed(policy(block={"phrase_files": ["phrases"]})) == "block"


@pytest.mark.parametrize(
    ("values", "error"),
    [
        ({"block": {"sender_files": ["list"]}}, r"list:2: '192.0.2.0/33' is not a network"),
        ({"block": {"sender_files": ["absent"]}}, "cannot read the list .*absent"),
        ({"block": {"senders": ["example.org unverified"]}}, r"config.yaml:\d+: block.senders: .*nothing after it"),
        ({"block": {"senders": ["a@example.org,b@example.org"]}}, "not one address or domain"),
        ({"block": {"senders": ["192.0.2.*"]}}, "not a network"),
        ({"allow": {"senders": ["example.org always"]}}, "only `unverified` or `via"),
        ({"allow": {"phrases": ["$$$"]}}, "holds no word"),
        ({"actions": {"reject_score": 2}}, "at least 5"),
        ({"actions": {"reject_score": 8, "hold_score": 9}}, "above hold_score"),
        ({"actions": {"subject_tag": "a\nb"}}, "printable ASCII"),
        ({"recipients": {"example.org": {}, "@example.org": {}}}, "twice"),
        ({"recipients": {"example.org": {"theta": 1}}}, r"recipients.example.org.theta"),
        ({"milter": {"socket": "milter.sock"}}, "neither unix:"),
        ({"milter": {"socket": "inet:localhost:99999"}}, "not host:port"),
        ({"milter": {"socket_mode": "rw"}}, "octal"),
    ],
)
def test_bad_settings_name_their_cause(policy, tmp_path, values, error):
    (tmp_path / "list").write_text("example.org\n192.0.2.0/33\n")
    with pytest.raises(UserError, match=error):
        policy(**values)


def test_actions_follow_the_score(policy, judge):
    score = judge(policy(), SPAM[0]).verdict.score
    for actions, expected in [
        ({"hold_score": score + 1}, (Action.ACCEPT, "[S]")),
        ({"hold_score": score, "reject_score": score + 1}, (Action.HOLD, "[S]")),
        ({"hold_score": 5, "reject_score": score}, (Action.REJECT, "[S]")),
    ]:
        site = policy(actions=actions | {"subject_tag": "[S] "})
        assert judge(site, SPAM[0])[1:] == expected
        assert judge(site, HAM[0])[1:] == (Action.ACCEPT, "")


def test_recipients_inherit_and_the_most_lenient_wins(policy, judge):
    site = policy(
        actions={"reject_score": 5},
        block={"phrases": ["minutes"]},
        recipients={
            "example.com": {"actions": {"hold_score": 5}},
            "sales@example.com": {"theta": 0.9},
            "abuse@example.com": {"actions": {}},
            "clerk@example.com": {"allow": {"phrases": ["minutes"]}},
        },
    )

    def outcome(*recipients):
        ruling = judge(site, note(), recipients=recipients)
        return ruling.verdict.verdict, ruling.action

    assert outcome() == outcome("user@example.net") == ("spam", Action.REJECT)
    assert outcome("user@sub.example.com") == outcome("sales@example.com") == ("spam", Action.HOLD)
    assert outcome("user@example.net", "user@example.com") == ("spam", Action.HOLD)
    assert outcome("user@example.net", "Abuse+report@Example.com") == ("spam", Action.ACCEPT)
    assert outcome("clerk@example.com", "user@example.net") == ("ham", Action.ACCEPT)


def test_a_recipient_has_a_theta_of_its_own(policy, judge):
    site = policy(recipients={"strict.example": {"theta": 0.2}, "lax.example": {"theta": 0.99}})
    strict, lax, both = (
        judge(site, SPAM[0], recipients=[f"user@{name}.example" for name in names]).verdict
        for names in (["strict"], ["lax"], ["strict", "lax"])
    )
    assert (strict.theta, lax.theta) == (0.2, 0.99)
    assert both == lax
    assert lax.score < strict.score
