"""Tagging: Joint SVM, its rivals, and a choice among them."""

from .auto import AutoTagger
from .dual import DualSolution, solve_joint_dual
from .joint_svm import JointSVM
from .rivals import IndependentSVMs, KernelRidgeTagger

__all__ = [
    "AutoTagger",
    "DualSolution",
    "IndependentSVMs",
    "JointSVM",
    "KernelRidgeTagger",
    "solve_joint_dual",
]
