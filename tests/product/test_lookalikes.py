"""A report of an imitation stops the imitation, and not the real thing."""

import pytest

from benchmarks.campaign import changed_copy
from tests.product.lookalikes import FOOTER, alert, bounce, code, note, real_bounce
from tests.samples import samples
from tests.site import letter

REPORTERS = pytest.mark.parametrize("reporter", [(), ("--user", "desk@example.com")], ids=["administrator", "user"])
OTHER = "--user", "other@example.com"
VERIFIED = "Authentication-Results: mx.example.com; dmarc=pass header.from=%s\n"


def import_ham(site, ham):
    site.run("learn", "--ham", site.folder_of(ham))
    site.run("maintain")


def check_report(site, reporter, spam, real, is_shared=True):
    """At once and after the night, for the reporter and for others."""
    before = sum(site.flagged(real))
    copies = [changed_copy(spam, seed) for seed in range(10)]
    site.learn([spam], [], *reporter)
    for is_after_night in (False, True):
        if is_after_night:
            site.attempt("maintain")
        for recipient in {reporter, OTHER}:
            if is_shared or recipient == reporter:
                assert all(site.flagged(copies, *recipient))
            assert sum(site.flagged(real, *recipient)) <= before


@REPORTERS
@pytest.mark.parametrize(
    "lure",
    [
        "If this was not you, confirm your card now at http://bank-help.test/confirm to avoid a block.",
        "If this was not you, call our fraud desk at once and read the code to the agent.",
        "http://bank-help.test/confirm",
    ],
)
def test_a_phish_with_the_forged_sender_of_stored_ham(trained, reporter, lure):
    import_ham(trained, [code(number) for number in range(300)])
    check_report(trained, reporter, code(999, lure), [code(number) for number in range(1000, 1050)])


@REPORTERS
@pytest.mark.parametrize("is_stored", [False, True])
@pytest.mark.parametrize("is_mime", [False, True])
def test_backscatter_and_real_bounces(trained, reporter, is_stored, is_mime):
    if is_stored:
        import_ham(trained, [real_bounce(number, is_mime) for number in range(100)])
    backscatter = bounce(999, "Watches", "Cheap watches, order today while stocks last", is_mime)
    real = [real_bounce(number, is_mime) for number in range(1000, 1050)]
    check_report(trained, reporter, backscatter, real, is_shared=not (reporter and is_stored and is_mime))


@REPORTERS
@pytest.mark.parametrize("kind", ["site", "trained"])
def test_a_phish_and_an_alert_that_was_never_stored(request, kind, reporter):
    phish = alert(999, "alert@lure.test", "http://192.0.2.7/login")
    real = [alert(number, "no-reply@accounts.example.org", "https://www.example.org/activity") for number in range(20)]
    check_report(request.getfixturevalue(kind), reporter, phish, real)


@REPORTERS
def test_a_verified_sender_of_stored_ham_is_known_to_be_good(trained, reporter):
    trained.configure(authserv_ids=["mx.example.com"])
    sender, link = "codes@bank.example", "https://click.mailer.example/1"
    import_ham(trained, [code(number, sender=sender) for number in range(5)])
    real = [alert(number, sender, link, VERIFIED % "bank.example") for number in range(20)]
    check_report(trained, reporter, alert(999, sender, link), real)


@REPORTERS
@pytest.mark.parametrize("place", ["before", "after"])
@pytest.mark.parametrize("is_stored", [False, True])
def test_a_shared_footer_or_banner_makes_no_near_copy(trained, reporter, place, is_stored):
    if is_stored:
        import_ham(trained, [note(number, **{place: FOOTER}) for number in range(50)])
    pitch = "Our orchard leases beehives to patient savers, so write back soon."
    spam = letter("Hives", f"{FOOTER}\n{pitch}" if place == "before" else f"{pitch}\n{FOOTER}", "desk@hives.example")
    check_report(trained, reporter, spam, [note(number, **{place: FOOTER}) for number in range(100, 200)])


def test_stored_ham_gives_way_to_several_users_or_the_administrator_but_not_to_one_user(trained):
    import_ham(trained, [code(number) for number in range(100)])
    later = [code(number) for number in range(1000, 1020)]
    for number, user in enumerate("abc"):
        assert not any(trained.flagged(later, *OTHER))
        trained.learn([code(500 + number)], [], "--user", f"{user}@example.com")
        assert all(trained.flagged(later, "--user", f"{user}@example.com"))
    assert all(trained.flagged(later, *OTHER))
    trained.run("forget", "--since", "2000-01-01")
    assert not any(trained.flagged(later, *OTHER))
    trained.learn([code(600)])
    assert all(trained.flagged(later, *OTHER))


def test_a_reply_that_quotes_reported_spam_does_not_follow_it(trained):
    pitch = "Our orchard cooperative quietly leases beehives and walnut groves to patient savers. " * 2
    pitch += "They collect honey dividends every autumn, so reserve your own hive well before the first frost."
    trained.learn([letter("Hives", pitch, "desk@hives.example")])
    head = samples(False, 2)[1].partition(b"Content-Type")[0]
    reply = head + b"\nHi all, I have read the notes. Is this one of ours? Thanks\n\n" + pitch.encode()
    explained = trained.json("explain", *trained.files([reply]))
    assert explained["verdict"] == "ham" and [report["followed"] for report in explained["reports"]] == [False]
