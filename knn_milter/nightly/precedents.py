"""The precedents of a new generation: its stored examples, and the reports that near copies follow."""

from collections.abc import Mapping, Sequence

import numpy as np

from knn_milter.config import Config
from knn_milter.example import Example, user_key
from knn_milter.extract.likeness import LIKENESS, Likenesses
from knn_milter.extract.mime import read_content
from knn_milter.knn.arrays import Floats
from knn_milter.model.precedents import HAM, PRECEDENT, SPAM, Rows
from knn_milter.model.reports import Reports, followed_claims, within_limit
from knn_milter.nightly.extraction import Fetch
from knn_milter.nightly.vetting import Vetting
from knn_milter.parallel import batches
from knn_milter.store import message_in

_BATCH = 500


def stored_rows(examples: Sequence[Example], likenesses: Likenesses, margins: Floats) -> Rows:
    rows = np.zeros(len(examples), PRECEDENT)
    for name in LIKENESS.names or ():
        rows[name] = likenesses[name]
    rows["id"] = [example.id for example in examples]
    rows["label"] = [SPAM if example.spam else HAM for example in examples]
    rows["user"] = [user_key(example.teacher) for example in examples]
    rows["margin"] = margins[: len(examples)]
    return rows


def reported_rows(
    config: Config, examples: Sequence[Example], fetch: Fetch, margins: Mapping[str, float], vetting: Vetting
) -> Rows:
    """Also the reports that the fit left out, since they still decide for their users."""
    reports = Reports(np.zeros(0, PRECEDENT), np.zeros(0, PRECEDENT), config.authserv_ids)
    claimed = []
    for example in sorted(examples, key=lambda example: example.change):
        margin = vetting.margins.get(example.id, margins.get(example.id, 0.0))
        plain = vetting.plain if example.id in vetting.margins else None
        if claims := followed_claims(example, margin, plain):
            claimed.append((example, claims, margin))
    for batch in batches(claimed, _BATCH):
        for (example, claims, margin), copy in zip(batch, fetch([each[0].id for each in batch]), strict=True):
            if copy:
                message = message_in(copy)
                reports.add_reports(example, claims, message, read_content(message, config.authserv_ids), margin)
    return within_limit(reports.reports.rows)
