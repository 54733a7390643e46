"""The report: one HTML page that runs no script and loads nothing."""

import base64
import hashlib
import time
from collections import Counter
from importlib import resources

import jinja2

from knn_milter import __version__
from knn_milter.config import Config
from knn_milter.model.summary import Summary
from knn_milter.service.trial import Trial
from knn_milter.store.traffic import KEPT_HOURS, Bucket
from knn_milter.text import plain, when
from knn_milter.web import error_charts, model_charts, traffic_charts

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters.update(plain=plain, when=when, formatted=format, grouped="{:,}".format)
_TEMPLATES.globals.update(error_charts=error_charts, model_charts=model_charts, traffic_charts=traffic_charts)


def render(
    config: Config, traffic: Counter[Bucket], counts: tuple[int, int], summary: Summary, trial: Trial, index: str | None
) -> str:
    """`counts` are of the stored spam and ham. The trial was on the mail of `index`, or else on the examples."""
    style = resources.files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    verdicts: Counter[str] = Counter()
    for bucket, count in traffic.items():
        verdicts[bucket.verdict] += count
    return _TEMPLATES.get_template("page.html").render(
        style=style,
        style_digest=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        now=time.time(),
        version=__version__,
        config=config,
        traffic=traffic,
        verdicts=verdicts,
        kept_days=KEPT_HOURS // 24,
        counts=counts,
        summary=summary,
        trial=trial,
        index=index,
    )
