"""A running service with its console, and mail for it."""

import contextlib
import json
import os
import shutil

from playwright.sync_api import sync_playwright

from knn_milter.mail.envelope import Envelope
from knn_milter.mail.message import read_message
from knn_milter.mail.mime import read_content
from knn_milter.mail.signals import Signals
from knn_milter.service.remembering import Rememberer
from knn_milter.service.scan import Scanner
from knn_milter.store import Store
from tests.samples import samples
from tests.servers.process import accepts, free_port, wait_for
from tests.servers.serve import Serve
from tests.site import letter

PASSWORD = "a long pass phrase ü"
MARKUP = (
    """</bdi></a></td><script>document.title='run'</script><img src=/x onerror="document.title='run'">{{7*7}}<!--"""
)
PITCH = " ".join(read_content(read_message(raw)).text.decode() for raw in samples(True, 4))


def invoice(number, sender="billing@supplier.example"):
    """Honest mail that reads like spam."""
    headers = "X-Priority: 1\nReply-To: <claims28@notice-81.test>\n"
    return letter(f"Invoice {number}: URGENT", f"{PITCH} Reference {number}.", f"Billing <{sender}>", headers)


def scanned(site, mail, sender="bounce@out.example", recipients=("staff@example.com",), queue_id="QUEUE"):
    """Put messages into the site's history as a worker does. Returns their ids."""
    with Store(site.state, readonly=True) as store:
        scanner = Scanner.of_store(site.config, store)
    site.state.mkdir(exist_ok=True)
    rememberer, ids = Rememberer(site.config), []
    for number, raw in enumerate(mail):
        message, envelope = read_message(raw), Envelope("192.0.2.1", "mail.example.org", sender, tuple(recipients))
        message.signals = Signals(envelope=envelope)
        rememberer.judged(f"{queue_id}{number}", message, envelope, scanner.scan(message, envelope))
        rememberer.scanned(message)
        ids.append(message.id)
    rememberer.close(wait=60)
    return ids


class Office(Serve):
    def __init__(self, state=None, **settings):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        web = {"socket": f"inet:127.0.0.1:{self.port}"} | settings.pop("web", {})
        milter = {"workers": 1} | settings.pop("milter", {})
        super().__init__({"web": web, "milter": milter} | settings | ({"state_dir": str(state)} if state else {}))

    def start(self):
        super().start()
        wait_for(lambda: accepts(self.port), "the console")

    def set_password(self, password=PASSWORD):
        self.run("password", input=f"{password}\n".encode())

    def history(self, *words):
        return list(map(json.loads, self.run("history", "--json", *words).stdout.splitlines()))

    def entry(self, queue_id):
        return wait_for(lambda: self.history(queue_id), "its entry")[0]

    @contextlib.contextmanager
    def reloading(self):
        before = self.log().count("reloaded:")
        yield
        wait_for(lambda: self.log().count("reloaded:") > before, "the reload")


@contextlib.contextmanager
def chromium():
    """No host's name resolves in it."""
    flags = ["--disable-quic", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        path = shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=path, args=flags, chromium_sandbox=os.geteuid() != 0)
        with contextlib.closing(browser):
            yield browser


def log_in(page, office):
    page.goto(office.url)
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    page.get_by_role("link", name="History").wait_for()
