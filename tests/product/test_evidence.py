"""Each piece of evidence, as a taught site finds it."""

import pytest

from knn_milter.mail.envelope import Envelope
from knn_milter.mail.message import read_message
from knn_milter.mail.mime import read_content
from knn_milter.model.decision import followed_report
from knn_milter.model.describing import report_rows, stored_row
from knn_milter.model.example import Claim, Example
from knn_milter.model.precedents import Precedents
from knn_milter.model.reporters import STRIKE
from knn_milter.model.reports import Reports
from knn_milter.model.standing import PLAUSIBLE
from knn_milter.service.scan import Scanner
from knn_milter.store import Store
from tests.product.lookalikes import alert, code, note
from tests.product.test_learning import PITCH
from tests.product.test_padding import STRANGE, text_of
from tests.samples import samples
from tests.site import letter


def evidence(site, raw):
    with Store(site.state, readonly=True) as store:
        return Scanner.of_store(site.config, store).scan(read_message(raw), Envelope()).evidence


def user(name):
    return "--user", f"{name}@example.com"


def html(markup):
    return letter("", markup).replace(b"text/plain", b"text/html")


def test_a_stretch_counts_for_more_beside_plain_ham(trained):
    spam, ham = text_of(samples(True, 3, seed=1)), text_of(samples(False, 8, seed=1))
    alone, padded = (
        evidence(trained, letter("", text)).worst_stretch for text in (f"{spam} {STRANGE}", f"{spam} {ham}")
    )
    assert padded > alone + 0.3


def test_hidden_text_adds_to_the_spam_evidence_and_never_to_the_ham(trained):
    spam, ham = text_of(samples(True, 3, seed=1)), text_of(samples(False, 8, seed=1))

    def hiding(hidden, shown):
        return evidence(trained, html(f"<div hidden>{hidden}</div>{shown}"))

    assert hiding(spam, ham).worst_stretch > hiding(ham, ham).worst_stretch + 0.5
    assert hiding(ham, spam).axes["text 4-grams"] == hiding(spam, spam).axes["text 4-grams"]


def test_the_administrators_examples_move_the_weights_at_once_and_a_users_do_not(trained):
    before = evidence(trained, PITCH).prior
    trained.learn([PITCH], [], *user("desk"))
    assert evidence(trained, PITCH).prior == before
    trained.learn([PITCH])
    assert evidence(trained, PITCH).prior > before + 0.1


def test_rescued_ham_becomes_a_reference_at_once(trained):
    (path,) = trained.files(samples(True, 1, seed=7))
    trained.run("learn", "--ham", path)
    explained = trained.json("explain", path)
    assert (explained["id"], "ham") in [(each["id"], each["label"]) for each in explained["neighbours"]]


def test_copies_follow_an_import_that_the_model_had_wrong(trained):
    trained.run("learn", "--spam", trained.folder_of([PITCH]))
    assert followed_report(evidence(trained, PITCH), "").is_import


@pytest.mark.parametrize(
    ("spam", "strike", "sender", "can_act_alone"),
    [
        (True, STRIKE, "desk1@partner.example", False),
        (True, STRIKE, "stranger@lure.test", True),
        (True, PLAUSIBLE, "desk1@partner.example", True),
        (False, STRIKE, "stranger@lure.test", False),
        (False, PLAUSIBLE, "stranger@lure.test", True),
    ],
)
def test_a_slip_acts_for_its_user_alone(spam, strike, sender, can_act_alone):
    def example(raw, claim):
        message = read_message(raw)
        return Example(message.id, 0, 0, (claim,)), message, read_content(message)

    stored = stored_row(*example(note(1), Claim("", False, 0, is_report=False)), 0)
    claim = Claim("desk@example.com", spam, 0, is_report=True)
    reported, message, content = example(code(1, sender=sender), claim)
    rows = report_rows(reported, {claim: strike}, message, content, 0, ())
    (match,) = Reports(Precedents.of(rows), Precedents.of(stored)).resemblance(message, content).matches
    assert match.can_act_alone == can_act_alone


def test_a_report_that_is_outvoted_or_overruled_does_not_act_for_others(trained):
    for name, label in (("a", "--ham"), ("b", "--spam"), ("c", "--spam")):
        trained.run("learn", label, *trained.files([PITCH]), *user(name))
    assert [match.is_shared for match in evidence(trained, PITCH).resemblance.matches] == [True, True, False]
    trained.run("learn", "--ham", *trained.files([PITCH]))
    assert not any(match.spam for match in evidence(trained, PITCH).resemblance.matches)


def test_mail_of_a_user_who_is_set_aside_speaks_against_no_report(site):
    site.train(1100, 1100)
    site.run("learn", "--ham", site.folder_of([code(number) for number in range(201)]), *user("careless"))
    site.learn([code(999)], [], *user("desk"))
    assert evidence(site, code(1000)).resemblance.nearest_ham == 1
    site.learn(samples(False, 150, seed=5), [], *user("careless"))
    assert evidence(site, code(1000)).resemblance.nearest_ham == 0


def test_being_verified_does_not_make_a_stranger_good(trained):
    trained.configure(authserv_ids=["mx.example.com"])
    verified = "Authentication-Results: mx.example.com; dmarc=pass header.from=lure.test\n"
    first, second = (alert(number, "desk@lure.test", "https://lure.test/", verified) for number in range(2))
    trained.learn([first], [], *user("desk"))
    assert trained.flagged([second], *user("other")) == [True]


def test_ten_times_the_reports_from_one_user_pull_little_further(trained):
    def pitch(number):
        return note(number, after="Our orchard leases beehives and lavender fields.")

    def pull(numbers):
        trained.learn([], [*map(pitch, numbers)], *user("desk"))
        trained.run("maintain")
        return before - evidence(trained, pitch(999)).prior

    trained.run("maintain")
    before = evidence(trained, pitch(999)).prior
    of_one, of_ten = pull(range(1)), pull(range(1, 10))
    assert 0 < of_ten < 1.5 * of_one
