"""The axes of the model's space. Each is the margin of a linear model on one family of features."""

from typing import NamedTuple

import numpy as np

from knn_milter.extract import tokens


class Axis(NamedTuple):
    name: str
    family: int
    share: float  # of the prior. Fixed, because a blend fitted to the past trusts what the next campaign will avoid.
    softness: float = 0.03  # 1 / 2C of the squared hinge


HEADER_TOKENS = Axis("header tokens", tokens.HEADER_TOKENS, 0.28)
BODY_TOKENS = Axis("body tokens", tokens.BODY_TOKENS, 0.23)
HEADER_GRAMS = Axis("header 4-grams", tokens.HEADER_GRAMS, 0.15)
TEXT_GRAMS = Axis("text 4-grams", tokens.TEXT_GRAMS, 0.3)
RULES = Axis("rules and attributes", tokens.RULES, 0.04, softness=5)  # rules alone cannot separate mail
AXES = (HEADER_TOKENS, BODY_TOKENS, HEADER_GRAMS, TEXT_GRAMS, RULES)

# The same for kernels, which know an axis by its family's number.
_BY_FAMILY = sorted(AXES, key=lambda axis: axis.family)
NAMES = tuple(axis.name for axis in _BY_FAMILY)
BLEND = np.array([axis.share for axis in _BY_FAMILY], np.float32)
SOFTNESS = np.array([axis.softness for axis in _BY_FAMILY])
