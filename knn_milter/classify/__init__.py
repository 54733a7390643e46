"""From a message and a model to a verdict with its evidence."""

from knn_milter.classify.classifier import Classifier, Evidence
from knn_milter.classify.live import Live

__all__ = ["Classifier", "Evidence", "Live"]
