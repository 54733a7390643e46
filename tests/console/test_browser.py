"""An administrator's jobs in Chromium, on a service behind Postfix."""

import base64
import re
import shutil

import pytest
from playwright.sync_api import expect

from tests.console.office import MARKUP, PASSWORD, Office, chromium, invoice, log_in
from tests.samples import samples
from tests.servers.postfix import Postfix
from tests.servers.process import wait_for
from tests.site import letter

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="this needs Chromium")
expect.set_options(timeout=30_000)
PAGES = ("/", "/history", "/reports", "/audit", "/models", "/lists", "/check")


@pytest.fixture(scope="module")
def office(root, trained_state, tmp_path_factory):
    state = shutil.copytree(trained_state, tmp_path_factory.mktemp("office") / "state")
    with Office(state) as office:
        office.set_password()
        yield office


@pytest.fixture(scope="module")
def postfix(office):
    with Postfix(office.socket) as postfix:
        yield postfix


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, office):
    """Logged in. No test may make it ask for anything but the console's pages, or break the content policy."""
    page, strays = browser.new_page(), []
    page.set_default_timeout(30_000)
    page.on("request", lambda asked: asked.url.startswith(office.url) and "/x" not in asked.url or strays.append(asked))
    page.on("console", lambda said: "Content Security Policy" in said.text and strays.append(said.text))
    log_in(page, office)
    yield page
    page.close()
    assert strays == []


def is_flagged(postfix, raw, **envelope):
    return b"\nX-Spam-Flag: YES" in postfix.deliver(raw, **envelope)


def open_message(page, office, words):
    page.goto(office.url)
    page.get_by_role("searchbox").fill(words)
    page.keyboard.press("Enter")
    page.wait_for_url(re.compile(r"/history\?"))
    wait_for(lambda: page.reload() and page.locator("tbody a").count(), "its entry")
    page.locator("tbody a").first.click()
    expect(page.get_by_role("heading", name="As it came")).to_be_visible()


def press(page, name, news, within=None):
    (within or page).get_by_role("button", name=name, exact=True).first.click()
    expect(page.get_by_role("status")).to_contain_text(news)


def test_a_false_positive_is_found_explained_corrected_and_undone(page, office, postfix):
    assert is_flagged(postfix, invoice(1), recipients=["clerk@example.com"])
    page.goto(f"{office.url}/history")
    page.get_by_text("Filters").click()
    page.get_by_label("From").fill("Billing@Supplier.example")
    page.get_by_label("To", exact=True).fill("clerk@example.com")
    page.get_by_label("Verdict").select_option("spam")
    page.get_by_role("button", name="Search").click()
    page.wait_for_url(re.compile(r"/history\?"))
    wait_for(lambda: page.reload() and page.locator("tbody a").count(), "its entry")
    page.get_by_role("link", name="Invoice 1").click()
    (entry,) = office.history("--to", "clerk@example.com")
    expect(page.get_by_role("row", name=re.compile("^score"))).to_contain_text(f"{entry['score']:+.2f}")
    expect(page.locator("main")).to_contain_text("Reference 1.")
    expect(page.locator("main")).to_contain_text("Nearest examples")

    press(page, "Learn as ham", "Learned as ham")
    expect(page.get_by_role("row", name="the administrator ham report")).to_be_visible()
    wait_for(lambda: not is_flagged(postfix, invoice(2)), "the changed verdict")
    open_message(page, office, "invoice 2")
    expect(page.locator("main")).to_contain_text("Followed: ham report by the administrator")

    page.get_by_role("link", name="Reports").click()
    press(page, "Undo", "undone", page.get_by_role("row", name="Invoice 1"))
    wait_for(lambda: is_flagged(postfix, invoice(3)), "the first verdict")


def test_block_and_allow_act_on_the_next_message(page, office, postfix):
    note = letter("Lunch", "Shall we move the meeting to Friday? Thanks.", "pest@nuisance.example")
    assert not is_flagged(postfix, note)
    open_message(page, office, "pest@nuisance.example")
    expect(page.locator("main")).to_contain_text("The history kept no copy")
    with office.reloading():
        press(page, "Block", "pest@nuisance.example is now blocked")
    assert b"reason=block-list" in postfix.deliver(note)
    with office.reloading():
        press(page, "Allow", "pest@nuisance.example via 127.0.0.1 is now allowed")
    assert b"reason=allow-list" in postfix.deliver(note)
    with postfix.connect("203.0.113.9") as forger:
        assert b"-list" not in postfix.deliver(note, smtp=forger)
    page.get_by_role("link", name="Lists").click()
    with office.reloading():
        press(page, "Remove", "no longer allowed")
    assert b"-list" not in postfix.deliver(note)


def test_missed_spam_is_uploaded_and_learned(page, office, postfix):
    text = "We went through the notes on the garden society and its seed swap on Monday, and the second table {}."
    first, second = (letter("Seed swap", text.format(end) * 3, "swap@seeds.example") for end in ("is good", "is fine"))
    assert not is_flagged(postfix, first)
    page.goto(f"{office.url}/check")
    page.get_by_label("Paste").fill("only some words")
    page.get_by_role("button", name="Check").click()
    expect(page.get_by_role("alert")).to_contain_text("not mail")
    page.get_by_label("Paste").fill("\n" + invoice(7, "other@else.example").decode())
    page.get_by_role("button", name="Check").click()
    expect(page.locator(".verdict strong")).to_have_text("spam")
    page.goto(f"{office.url}/check")
    page.get_by_label("upload").set_input_files({"name": "a.eml", "mimeType": "message/rfc822", "buffer": first})
    page.get_by_role("button", name="Check").click()
    press(page, "Learn as spam", "Learned as spam")
    wait_for(lambda: is_flagged(postfix, second), "the changed verdict")


def test_hostile_mail_stays_text_and_in_its_place(page, office, postfix):
    def encoded(text):
        return f"=?utf-8?b?{base64.b64encode(text.encode()).decode()}?="

    html = f'<a href="http://127.0.0.1:{office.port}/x">XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X</a>'
    raw = (
        f'From: {encoded(MARKUP)} <"\'><b>"@hostile.example>\nSubject: {encoded(MARKUP + chr(0x202E) + "W" * 400)}\n'
        f"Content-Type: text/html\n\n{html}<img src=/x>&lt;script&gt;{'W' * 900}\n"
    ).encode()
    postfix.deliver(raw, recipients=['"x&amp;y"@example.com'])
    office.run("learn", "--spam", "-", "--user", "<i>odd</i>@example.com", input=raw)
    open_message(page, office, "hostile.example")
    expect(page.get_by_role("heading", level=1)).to_contain_text(MARKUP + "\\u202e")
    message, example = page.url, f"{office.url}/example/{office.history('hostile')[0]['id']}"
    page.set_viewport_size({"width": 360, "height": 700})
    for url in (message, example, *(office.url + path for path in PAGES)):
        page.goto(url)
        for details in page.locator("details:not([open]) summary").all()[::-1]:
            details.click()
        assert page.title() != "run"
        assert page.locator("script, img, b, i, a[href*='/x'], a:not([href^='/'], [href^='#'])").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, url


def test_a_bad_reporter_is_noticed_and_undone(page, office):
    folder = office.make_folder("wrong")
    for number, raw in enumerate(samples(False, 12, seed=8)):
        (folder / f"{number}.eml").write_bytes(raw)
    office.run("learn", "--spam", *folder.iterdir(), "--user", "vandal@example.com")
    page.goto(office.url)
    page.get_by_role("listitem").filter(has_text="vandal@example.com is set aside").get_by_role("link").click()
    page.get_by_role("link", name="vandal@example.com").first.click()
    page.get_by_text("Undo all of this user's reports").click()
    press(page, "Undo all 12", "All of their reports are undone")
    expect(page.locator("main")).to_contain_text("vandal@example.com has no reports")
    page.goto(office.url)
    expect(page.locator("main")).not_to_contain_text("set aside")


def test_the_audit_finds_a_wrong_label_and_a_model_is_rolled_back(page, office):
    office.run("learn", "--ham", "-", input=samples(True, 1, seed=9)[0])
    page.get_by_role("link", name="Audit").click()
    page.get_by_role("button", name="Run the audit").click()
    expect(page.locator("tbody tr").first).to_be_visible()
    doubtful = page.locator("tbody tr").count()
    press(page, "Learn as spam", "Learned as spam", page.get_by_role("row").filter(has_text="ham report"))
    expect(page.locator("tbody tr")).to_have_count(doubtful - 1)

    office.run("maintain", "--force")
    page.get_by_role("link", name="Models").click()
    press(page, "Put generation 1 in force", "Generation 1 is in force")
    assert b"generation 1 of" in office.run("status").stdout


def test_the_keyboard_is_enough_and_a_logout_ends_the_login(browser, office, postfix):
    queue_id = postfix.send(invoice(9, "keys@board.example"))
    office.entry(queue_id)
    page = browser.new_page()
    page.goto(f"{office.url}/history?q={queue_id}")
    expect(page.get_by_label("Password")).to_be_focused()
    page.keyboard.type(f"{PASSWORD}\n")
    page.wait_for_url(f"{office.url}/history?q={queue_id}")

    def tab_to(text):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent").startswith(text):
                return page.keyboard.press("Enter")
        raise AssertionError(f"{text} cannot be reached")

    tab_to("Invoice 9")
    page.wait_for_url("**/message/*")
    tab_to("Learn as spam")
    expect(page.get_by_role("status")).to_contain_text("Learned as spam")
    page.wait_for_load_state()
    cookies = page.context.cookies()
    tab_to("Log out")
    page.wait_for_url("**/login")
    page.context.add_cookies(cookies)
    page.goto(f"{office.url}/history")
    expect(page.get_by_label("Password")).to_be_visible()
    page.close()
