"""Beyond the paper: probabilities, decisions of least expected cost, and backing off."""

from ._names import name_prototypes
from ._whitened import WhitenedKernelRidge
from .hierarchical import HierarchicalClassifier, predict_node
from .tree_softmax import TreeSoftmaxClassifier

__all__ = [
    "HierarchicalClassifier",
    "TreeSoftmaxClassifier",
    "WhitenedKernelRidge",
    "name_prototypes",
    "predict_node",
]
