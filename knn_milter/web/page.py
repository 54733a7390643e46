"""The report: one HTML page that runs no script and loads nothing."""

import base64
import hashlib
import time
from collections import Counter

from knn_milter.config import Config
from knn_milter.model.summary import Summary
from knn_milter.service.trial import Trial
from knn_milter.store.traffic import KEPT_HOURS, Bucket
from knn_milter.web.templating import TEMPLATES, style_sheet


def render(
    config: Config, traffic: Counter[Bucket], counts: tuple[int, int], summary: Summary, trial: Trial, index: str | None
) -> str:
    """`counts` are of the stored spam and ham. The trial was on the mail of `index`, or else on the examples."""
    style = style_sheet("page.css")
    verdicts: Counter[str] = Counter()
    for bucket, count in traffic.items():
        verdicts[bucket.verdict] += count
    return TEMPLATES.get_template("page.html").render(
        style=style,
        style_digest=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        now=time.time(),
        config=config,
        traffic=traffic,
        verdicts=verdicts,
        kept_days=KEPT_HOURS // 24,
        counts=counts,
        summary=summary,
        trial=trial,
        index=index,
    )
