"""The administrator's say: lists, thresholds and actions, for the site and for each recipient."""

from knn_milter.policy.ruling import Action, Policy, Ruling

__all__ = ["Action", "Policy", "Ruling"]
