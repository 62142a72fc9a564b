"""Image classification that makes better mistakes.

The `__init__.py` files list the public names and are written by hand. Every other module is
exported from a notebook in `nbs/`.
"""

from .datasets import read_dataset
from .errors import InputError
from .images import DenseSiftBow
from .similarity import SemanticEmbedding, SimilarityClassifier
from .store import load, save
from .taxonomy import Taxonomy

__version__ = "0.1.0"

__all__ = [
    "DenseSiftBow",
    "InputError",
    "SemanticEmbedding",
    "SimilarityClassifier",
    "Taxonomy",
    "load",
    "read_dataset",
    "save",
]
