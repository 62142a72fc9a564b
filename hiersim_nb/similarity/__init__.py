"""Chang and Lee's method: the SVM embedding, the learned similarity and its solvers."""

from .admm import solve_admm
from .classifier import SimilarityClassifier
from .embedding import SemanticEmbedding
from .problem import Checkpoint, Solution, objective, project_psd, solve_sdp, solve_subgradient
from .retrieval import SimilaritySearch

__all__ = [
    "Checkpoint",
    "SemanticEmbedding",
    "SimilarityClassifier",
    "SimilaritySearch",
    "Solution",
    "objective",
    "project_psd",
    "solve_admm",
    "solve_sdp",
    "solve_subgradient",
]
