"""The report: one HTML page that runs no script and loads nothing."""

import base64
import hashlib
import time
from collections import Counter
from importlib import resources
from typing import Any

from knn_milter import __version__
from knn_milter.config import Config
from knn_milter.report import page_errors, page_model, page_traffic
from knn_milter.report.page_errors import Trial
from knn_milter.report.page_markup import Markup, note, tag
from knn_milter.traffic import Bucket

_HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>knn-milter report</title>
<style>{style}</style>
"""


def render(
    config: Config, traffic: Counter[Bucket], counts: tuple[int, int], summary: dict[str, Any] | None, trial: Trial
) -> str:
    """`counts` are of the stored spam and ham, and `summary` is of the generation in force."""
    style = resources.files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    head = _HEAD.format(style=style, digest=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode())
    model, least = summary if summary and summary["examples"] else None, config.model.min_examples
    cards = [
        *page_traffic.cards(traffic),
        *page_errors.error_cards(trial, least),
        *page_model.cards(model, config.nightly.prune),
        page_errors.doubtful_card(trial, least),
    ]
    title = tag("header", tag("h1", "knn-milter report"), note(f"{_when(time.time())}, version {__version__}"))
    tiles = tag("dl", *_tiles(traffic, counts, model, trial, least))
    return f"{head}{tag('body', title, tiles, tag('main', *cards))}\n</html>\n"


def _when(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))


def _tile(name: str, figure: str, detail: str) -> Markup:
    return tag("div", tag("dt", name), tag("dd", figure, class_="figure"), tag("dd", detail), class_="card")


def _tiles(
    traffic: Counter[Bucket], counts: tuple[int, int], model: dict[str, Any] | None, trial: Trial, least: int
) -> list[Markup]:
    def share(verdict: str) -> str:
        judged = sum(count for bucket, count in traffic.items() if bucket.verdict == verdict)
        return f"{judged / traffic.total():.1%} {verdict}"

    if figures := trial.figures:
        errors = f"{figures['ham_flagged']:.2f}%", f"and {figures['spam_missed']:.1f}% of spam missed"
    else:
        errors = "–", "too few examples to tell"
    if model:
        state = f"generation {model['generation']}", f"of {_when(model['published'])}"
    else:
        state = "untrained", f"it takes {least} examples of each class"
    shares = f"{share('spam')}, {share('unsure')}" if traffic else "none counted yet"
    return [
        _tile("Messages judged", f"{traffic.total():,}", shares),
        _tile("Held-out ham flagged", *errors),
        _tile("Examples", f"{sum(counts):,}", "{:,} spam, {:,} ham".format(*counts)),
        _tile("Model", *state),
    ]
