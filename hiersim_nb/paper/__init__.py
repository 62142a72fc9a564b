"""The two papers' methods in plain functions, as part 1 of the book builds them."""

from .classifier import classify, held_out_costs, train_classifier
from .cost import cost_matrix, mean_cost
from .dual import solve_dual
from .embedding import embed, train_svms
from .features import describe, learn_vocabulary
from .sdp import objective, solve_sdp
from .subgradient import project_psd, solve_subgradient
from .tagger import output_kernel, predict_tags, train_tagger

__all__ = [
    "classify",
    "cost_matrix",
    "describe",
    "embed",
    "held_out_costs",
    "learn_vocabulary",
    "mean_cost",
    "objective",
    "output_kernel",
    "predict_tags",
    "project_psd",
    "solve_dual",
    "solve_sdp",
    "solve_subgradient",
    "train_classifier",
    "train_svms",
    "train_tagger",
]
