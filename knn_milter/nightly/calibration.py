"""Theta for a new generation, from the examples that are a fair sample of the site's mail.

In service, the new examples are the filter's mistakes. Taken for a sample, each would raise theta.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from knn_milter.config import Config
from knn_milter.model.example import Example
from knn_milter.model.generation import Generation
from knn_milter.native.arrays import Flags, Floats, Integers

_NEWEST = 0.25  # of the sample's ham


class HeldOut(NamedTuple):
    """What models that had not seen them said of the fitted examples."""

    margins: Floats
    forward: Floats  # of the newest ham, by a model with none of that; NaN for the rest
    spam: Flags
    folds: Integers
    is_typical: Flags  # no one user could have picked it
    is_sample: Flags  # nor did the filter's mistakes

    @property
    def is_newest_ham(self) -> Flags:
        return ~np.isnan(self.forward)


def fair_sample(config: Config, examples: Sequence[Example], is_typical: Flags) -> Flags:
    """For each class the imports. Where those are too few, reports must serve: of spam only the first ones."""
    spam, least = np.array([example.spam for example in examples]), config.model.min_examples
    is_imported = np.array([_is_imported(example) for example in examples])
    sample = np.zeros(len(examples), np.bool_)
    for members, most_reports in ((spam, 2 * least), (~spam, len(examples))):
        usable = members & is_typical if np.count_nonzero(members & is_typical) >= least else members
        sample |= usable & is_imported
        if np.count_nonzero(usable & is_imported) < least:
            sample[np.flatnonzero(usable & ~is_imported)[:most_reports]] = True
    return sample


def _is_imported(example: Example) -> bool:
    return any(not claim.is_report and claim.spam == example.spam for claim in example.claims)


def newest_ham(spam: Flags, is_sample: Flags) -> Flags:
    """The examples are in order of arrival."""
    rows, newest = np.flatnonzero(is_sample & ~spam), np.zeros(len(spam), np.bool_)
    newest[rows[-max(int(len(rows) * _NEWEST), 1) :]] = True
    return newest


def threshold_for(generation: Generation, held_out: HeldOut) -> float:
    margins, spam, is_sample = held_out.margins, held_out.spam, held_out.is_sample
    return generation.classifier.threshold(
        margins[is_sample & ~spam], margins[is_sample & spam], held_out.forward[held_out.is_newest_ham],
        generation.false_positive_rate,
    )  # fmt: skip
