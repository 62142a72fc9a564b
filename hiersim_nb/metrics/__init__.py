"""Measures of predictions."""

# ruff: noqa: F403, F405
from .classification import *
from .tagging import tag_scores

__all__ = [
    "accuracy",
    "accuracy_by_level",
    "accuracy_by_rank",
    "class_table",
    "classification_scores",
    "correctness_specificity_curve",
    "hierarchical_loss",
    "hierarchical_precision_at_k",
    "hierarchical_prf",
    "make_scorers",
    "mistake_height",
    "node_accuracy",
    "ranking_precision",
    "specificity",
    "tag_scores",
    "top_k_accuracy",
    "top_k_distance",
    "top_k_hierarchical_loss",
]
