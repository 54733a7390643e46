"""From the prior and the neighbours to one margin, for either classifier."""

from knn_milter.knn.arrays import Integers, Vectors
from knn_milter.knn.vote import plain_vote, vote_with_prior
from knn_milter.model.scale import to_margin

REACH = 12000.0
STRENGTH = 0.3


def voted(paper: bool, prior: float, distances: Integers, rows: Integers, labels: Vectors) -> float:
    if paper:
        return to_margin(plain_vote(distances, rows, labels))
    return vote_with_prior(distances, rows, labels, prior, REACH, STRENGTH)
