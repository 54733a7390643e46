"""The precedents of a new generation: its stored examples, and the reports that near copies follow."""

from collections.abc import Mapping, Sequence

import numpy as np

from knn_milter.config import Config
from knn_milter.extract.likeness import LIKENESS, Likenesses
from knn_milter.mail.mime import read_content
from knn_milter.model.describing import followed_claims, report_rows, within_limit
from knn_milter.model.example import Example, user_key
from knn_milter.model.precedents import HAM, PRECEDENT, SPAM, Precedents
from knn_milter.native.arrays import Flags, Floats
from knn_milter.native.growing import Growing
from knn_milter.nightly.extraction import Fetch
from knn_milter.nightly.vetting import Vetting
from knn_milter.store import message_in


def stored_precedents(
    examples: Sequence[Example], likenesses: Likenesses, margins: Floats, believed: Flags
) -> Precedents:
    """A lone user's report is not among them, or it could outweigh another's own."""
    rows = np.zeros(len(examples), PRECEDENT)
    for name in LIKENESS.names or ():
        rows[name] = likenesses[name]
    rows["id"] = [example.id for example in examples]
    rows["label"] = [SPAM if example.spam else HAM for example in examples]
    rows["user"] = [user_key(example.teacher) for example in examples]
    rows["margin"] = margins
    is_lone_report = np.array([example.is_reported and example.rests_on_few for example in examples])
    return Precedents.of(rows[believed & ~is_lone_report])


def reported_precedents(
    config: Config, examples: Sequence[Example], fetch: Fetch, priors: Mapping[str, float], vetting: Vetting
) -> Precedents:
    """Also the reports that the fit left out, since they still decide for their users."""
    claimed = [example for example in examples if example.is_reported or example.backers or len(example.claims) > 1]
    rows = Growing(np.zeros(0, PRECEDENT))
    for example in sorted(claimed, key=lambda example: example.change):
        margin = vetting.margins.get(example.id, priors.get(example.id, 0.0))
        strikes = followed_claims(example, margin, vetting.plain if example.id in vetting.margins else None)
        if strikes and (copy := fetch([example.id])[0]):
            message = message_in(copy)
            content = read_content(message, config.authserv_ids)
            rows.extend(report_rows(example, strikes, message, content, margin, config.authserv_ids))
    return Precedents.of(within_limit(rows.rows))
