"""From the prior and the neighbours to one margin, for either classifier."""

from knn_milter.knn.vote import Integers, Labels, plain_vote, vote_with_prior
from knn_milter.model.scale import to_margin

REACH = 12000.0
STRENGTH = 0.3


def voted(paper: bool, prior: float, distances: Integers, rows: Integers, labels: Labels, query: int = 0) -> float:
    if paper:
        return to_margin(plain_vote(distances, rows, labels, query))
    return vote_with_prior(distances, rows, labels, query, prior, REACH, STRENGTH)
