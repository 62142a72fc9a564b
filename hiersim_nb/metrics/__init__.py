"""Measures of predictions."""

from .classification import (
    accuracy,
    classification_scores,
    hierarchical_loss,
    make_scorers,
    ranking_precision,
    top_k_accuracy,
    top_k_hierarchical_loss,
)
from .tagging import tag_scores

__all__ = [
    "accuracy",
    "classification_scores",
    "hierarchical_loss",
    "make_scorers",
    "ranking_precision",
    "tag_scores",
    "top_k_accuracy",
    "top_k_hierarchical_loss",
]
