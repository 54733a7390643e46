import os
import pty
import re
import shutil
import stat
import subprocess
import time
from collections import Counter
from html.parser import HTMLParser

import pytest

from knn_milter.cli.report import DEFAULT_FILE
from knn_milter.model.example import Claim, Example
from knn_milter.nightly.encoding import MemoryShelf
from knn_milter.service.corpus import Corpus
from knn_milter.store.traffic import HOUR, Bucket, add_traffic
from knn_milter.web import traffic_charts
from knn_milter.web.charts import decades, linear
from tests.samples import START, samples
from tests.servers.serve import COMMAND

MARKUP = """</bdi><script>document.title='run'</script><img src=x onerror="document.title='run'"><b>&amp; `x` <!--"""
CHARTS = [
    "Verdicts over time",
    "Scores",
    "Errors against θ",
    "Errors against k",
    "Information gain against cost",
    "Value of each rule",
    "Condensation",
]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.elements, self.texts, self.charts = [], {}, []  # texts by element; charts by their card's heading
        self.feed(text)
        self.text = " ".join(word for texts in self.texts.values() for text in texts for word in text.split())

    def handle_starttag(self, name, attributes):
        self.elements.append((name, dict(attributes)))
        if name == "svg":
            self.charts.append(self.texts["h2"][-1])

    def handle_data(self, data):
        if self.elements:
            self.texts.setdefault(self.elements[-1][0], []).append(data)


class Site:
    def __init__(self, folder):
        self.folder, self.state_dir = folder, folder / "state"
        (folder / "config.yaml").write_text(f"state_dir: {self.state_dir}\n")

    def run(self, *arguments, status=0, stdout=subprocess.PIPE):
        command = [*COMMAND, "-c", "config.yaml", *arguments]
        done = subprocess.run(command, cwd=self.folder, stdout=stdout, stderr=subprocess.PIPE, text=True)
        assert done.returncode == status, done.stderr
        return done

    def report(self, *arguments):
        return Page(self.run("report", *arguments).stdout)

    def index(self, spam, ham):
        lines = []
        for label, mail in (("spam", spam), ("ham", ham)):
            for number, raw in enumerate(mail):
                (self.folder / f"{label}-{number}").write_bytes(raw)
                lines.append(f"{label} {label}-{number}\n")
        (self.folder / "index").write_text("".join(lines))
        return "index"


def misfiled(subject, seed):
    return re.sub(rb"(?m)^Subject: .*", lambda _: b"Subject: " + subject.encode(), samples(True, 3, seed)[-1])


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """The page of a site with traffic, a maintained model and two spam filed as ham."""
    site = Site(tmp_path_factory.mktemp("site"))
    ham = [*samples(False, 300), misfiled(MARKUP, 1), misfiled("bell\x07 " + "w" * 500, 2)]
    site.run("learn", "--index", site.index(samples(True, 300), ham))
    site.run("maintain")
    add_traffic(site.state_dir, Counter({Bucket(START, "ham", -3): 30, Bucket(START + HOUR, "spam", 12): 10}))
    site.run("report", "-o", "page.html")
    return site.folder / "page.html"


def test_a_working_site_gets_every_chart(written):
    page = Page(written.read_text())
    assert page.charts == CHARTS
    assert {"40", "25.0% spam, 0.0% unsure", "300 spam, 302 ham"} <= set(page.texts["dd"])
    assert "earlier mail only" in page.text


def test_marks_lie_inside_their_charts(written):
    values = [value for _, attributes in Page(written.read_text()).elements for value in attributes.values()]
    places = [float(value[:-1]) for value in values if re.fullmatch(r"\S+%", value or "")]
    assert len(places) > 500
    assert all(0 <= place <= 100 for place in places)


def test_the_page_runs_and_loads_nothing(written):
    elements = Page(written.read_text()).elements
    (policy,) = (attributes["content"] for _, attributes in elements if "http-equiv" in attributes)
    assert policy.startswith("default-src 'none';")
    assert "unsafe" not in policy
    assert not {"src", "href", "style"} & {name for _, attributes in elements for name in attributes}


def test_a_subject_is_cut_short_and_has_no_controls(written):
    (subject,) = (text for text in Page(written.read_text()).texts["bdi"] if text.startswith("bell"))
    assert subject.isprintable()
    assert subject.endswith("w…")


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_in_a_browser_a_subject_full_of_markup_stays_text(written, tmp_path):
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync enable-logging=stderr dump-dom" + " no-sandbox" * (os.geteuid() == 0)
    command = ["chromium", *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path}", written.as_uri()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    page = Page(done.stdout)
    assert MARKUP in page.texts["bdi"]
    assert page.texts["title"][0] == "knn-milter report"
    assert not {"script", "img", "b"} & {name for name, _ in page.elements}
    assert "Content Security Policy" not in done.stderr  # the page's own style is let through


def test_without_a_store_the_page_says_what_to_do(site):
    page = site.report()
    assert page.charts == []
    assert "untrained" in page.texts["dd"]
    assert "knn-milter learn" in page.texts["code"]
    assert not site.state_dir.exists()


def test_an_untrained_site_sees_its_traffic(site):
    site.run("learn", "--index", site.index(samples(True, 3), []))
    add_traffic(site.state_dir, Counter({Bucket(START, "ham", 0): 1}))
    assert site.report().charts == CHARTS[:2]


def test_a_first_model_has_too_few_examples_to_hold_out_and_untimed_rules(site):
    site.run("learn", "--index", site.index(samples(True, 21), samples(False, 21)))
    page = site.report()
    assert page.charts == ["Condensation"]
    assert "not been timed" in page.text


def test_an_index_sorted_by_class_is_cross_validated(site):
    page = site.report("--index", site.index(samples(True, 60), samples(False, 60)))
    assert page.charts == CHARTS[2:4]
    assert "60 spam and 60 ham of the 120 messages in index, scored by cross-validation" in page.text


def test_only_the_owner_can_read_the_file_even_if_it_was_there(site):
    path = site.folder / "page.html"
    path.write_text("old" * 100_000)
    path.chmod(0o666)
    assert site.run("report", "-o", path).stdout == ""
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert path.read_text().endswith("</html>\n")


def test_at_a_terminal_it_writes_a_file_and_names_it(site):
    screen, terminal = pty.openpty()
    with open(screen, "rb", 0) as shown, open(terminal, "wb") as stdout:
        site.run("report", stdout=stdout)
        assert DEFAULT_FILE.encode() in shown.read(1000)
    assert stat.S_IMODE((site.folder / DEFAULT_FILE).stat().st_mode) == 0o600


def test_a_file_that_cannot_be_written_is_named(site):
    assert "cannot write missing/page.html" in site.run("report", "-o", "missing/page.html", status=2).stderr


def test_a_big_corpus_is_cut_to_its_newest_but_keeps_a_scarce_class():
    examples = [Example(str(at), at, at, (Claim("", at < 30, 0, False),)) for at in range(1000)]
    corpus = Corpus(examples, [example.id for example in examples], list, MemoryShelf()).newest(100)
    assert corpus.sources == [str(at) for at in (*range(20, 30), *range(910, 1000))]
    assert [example.id for example in corpus.examples] == corpus.sources


@pytest.mark.parametrize(("hours", "form"), [(48, "%Y-%m-%d %H:%M"), (240, "%Y-%m-%d")])
def test_traffic_is_shown_by_hour_and_then_by_day(hours, form):
    moments = [START + at * HOUR for at in range(hours)]
    chart = traffic_charts.over_time(Counter(Bucket(moment, "spam", 7) for moment in moments))
    expected = Counter(time.strftime(form, time.localtime(moment)) for moment in moments)
    assert [shape.tip for shape in chart.plot.shapes if shape.tip] == [
        f"{name}: {count} spam" for name, count in expected.items()
    ]


def test_axes_have_round_ticks():
    assert list(linear("", 0, 2600).ticks.values()) == ["0", "1k", "2k", "3k"]
    assert list(linear("", 0, 1, least_step=1).ticks.values()) == ["0", "1"]
    axis = decades("", [-1, 0.05], 0.01)
    assert list(axis.ticks.values()) == ["−1", "−0.1", "−0.01", "0", "0.01", "0.1"]
    assert [axis.place(value) for value in (-1, 0, 0.1)] == pytest.approx([0, 0.6, 1])
