"""Chromium as the judge of what a page shows. The tests and benchmarks/visible.py share it.

It parses, styles and lays out each page in a frame that may run no script and load nothing, and no host name resolves.
browser.js then asks it where each run of text lies and how it is painted.
"""

import html
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

from knn_milter.mail.html.css.colors import LEAST_CONTRAST, LEAST_DIFFERENCE
from knn_milter.mail.html.css.shapes import LEAST_PIXELS
from knn_milter.mail.html.css.sheet import SCREEN_HEIGHTS, SCREEN_WIDTHS

_FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update "
    "disable-sync no-proxy-server hide-scrollbars dump-dom"
)
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'nonce-judge'; form-action 'none'"
_PAGES_A_RUN = 100  # it slows down with each frame


def shown_texts(pages):
    """For each page, the text that is legible on a desktop or on a phone."""
    return [text for at in range(0, len(pages), _PAGES_A_RUN) for text in _judged(pages[at : at + _PAGES_A_RUN])]


def _judged(pages):
    job = {
        "pages": pages,
        "screens": list(zip(SCREEN_WIDTHS, SCREEN_HEIGHTS, strict=True)),
        "leastPixels": LEAST_PIXELS,
        "leastContrast": LEAST_CONTRAST,
        "leastDifference": LEAST_DIFFERENCE,
    }
    script = "const job = " + json.dumps(job).replace("<", "\\u003c") + ";\n"
    script += Path(__file__).with_suffix(".js").read_text()
    with tempfile.TemporaryDirectory() as folder:
        host = Path(folder, "host.html")
        host.write_text(
            f'<!doctype html><meta charset=utf-8><meta http-equiv=Content-Security-Policy content="{_POLICY}">'
            f"<pre></pre><script nonce=judge>{script}</script>"
        )
        flags = [*_FLAGS.split(), "host-resolver-rules=MAP * ~NOTFOUND", f"user-data-dir={folder}/profile"]
        flags += ["no-sandbox"] if os.geteuid() == 0 else []
        command = ["chromium", *(f"--{flag}" for flag in flags), host.as_uri()]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=True)
    return json.loads(html.unescape(re.search("<pre>(.*?)</pre>", done.stdout, re.S)[1]))
