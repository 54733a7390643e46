import random
import re
import select
import shutil
import socket

import pytest

from tests.extract.browser import shown_texts
from tests.extract.mail import html
from tests.extract.pages import random_page

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")


def words(text):
    return re.findall(r"\bw\d+\b", text)


def test_the_words_read_are_those_that_chromium_shows_and_in_its_order():
    pages = [random_page(random.Random(seed)) for seed in range(100)]
    shown = [words(text) for text in shown_texts(pages)]
    share = sum(map(len, shown)) / sum(len(words(page)) for page in pages)
    assert 0.3 < share < 0.7, "the pages should hide about half of their words"
    for page, expected in zip(pages, shown, strict=True):
        assert words(html(page).text.decode()) == expected, page


def test_the_browser_loads_nothing_and_runs_nothing():
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/"
        page = (
            f"w1 <img src={address}><link rel=stylesheet href={address}><link rel=preconnect href={address}>"
            f"<iframe src={address}></iframe><style>@import '{address}';*{{background:url({address})}}</style>"
            f"<meta http-equiv=refresh content='0;url={address}'><script>document.write('w' + 2)</script>"
        )
        assert words(shown_texts([page])[0]) == ["w1"]
        assert select.select([server], [], [], 0)[0] == []
