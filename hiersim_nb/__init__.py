"""Image classification that makes better mistakes, and image tagging.

The `__init__.py` files list the public names and are written by hand. Every other module is
exported from a notebook in `nbs/`.
"""

from .comparison import compare
from .datasets import read_dataset
from .decision import HierarchicalClassifier, TreeSoftmaxClassifier, predict_node
from .errors import InputError
from .images import DenseSiftBow, PretrainedFeatures
from .similarity import SemanticEmbedding, SimilarityClassifier
from .store import load, save
from .tagging import JointSVM
from .taxonomy import Taxonomy

__version__ = "0.1.0"

__all__ = [
    "DenseSiftBow",
    "HierarchicalClassifier",
    "InputError",
    "JointSVM",
    "PretrainedFeatures",
    "SemanticEmbedding",
    "SimilarityClassifier",
    "Taxonomy",
    "TreeSoftmaxClassifier",
    "compare",
    "load",
    "predict_node",
    "read_dataset",
    "save",
]
