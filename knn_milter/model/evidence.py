"""All that the decision on a message rests on, as plain values."""

from collections.abc import Mapping
from typing import NamedTuple

from knn_milter.model.following import Resemblance
from knn_milter.model.points import NO_POINTS, RulePoints
from knn_milter.model.rewording import Meaning
from knn_milter.native.arrays import Integers


class Evidence(NamedTuple):
    rules: tuple[str, ...]
    axes: Mapping[str, float]  # margins, by name
    prior: float  # their blend
    margin: float  # that and the neighbours' vote
    worst_stretch: float  # a margin
    is_unfamiliar: bool  # the site's examples hold little of its text
    threshold: float | None  # the model's theta as a margin; None if it is untrained
    resemblance: Resemblance | None  # to reported mail
    distances: Integers  # to the neighbours, squared
    rows: Integers  # theirs, among the references
    points: RulePoints = NO_POINTS
    meaning: Meaning | None = None  # only where it could change the verdict
