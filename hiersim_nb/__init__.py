"""Image classification that makes better mistakes, and image tagging.

The `__init__.py` files list the public names and are written by hand. Every other module is
exported from a notebook in `nbs/`.
"""

from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:  # what editors and type checkers see; a test holds it to the table below
    from . import baselines as baselines
    from . import comparison as comparison
    from . import datasets as datasets
    from . import decision as decision
    from . import errors as errors
    from . import images as images
    from . import metrics as metrics
    from . import paper as paper
    from . import similarity as similarity
    from . import store as store
    from . import tagging as tagging
    from . import taxonomy as taxonomy
    from . import workflow as workflow
    from .comparison import compare as compare
    from .datasets import read_dataset as read_dataset
    from .decision import HierarchicalClassifier as HierarchicalClassifier
    from .decision import TreeSoftmaxClassifier as TreeSoftmaxClassifier
    from .decision import predict_node as predict_node
    from .errors import InputError as InputError
    from .errors import SolverError as SolverError
    from .images import DenseSiftBow as DenseSiftBow
    from .images import PretrainedFeatures as PretrainedFeatures
    from .similarity import SemanticEmbedding as SemanticEmbedding
    from .similarity import SimilarityClassifier as SimilarityClassifier
    from .store import load as load
    from .store import save as save
    from .tagging import JointSVM as JointSVM
    from .taxonomy import Taxonomy as Taxonomy
    from .workflow import audit as audit
    from .workflow import evaluate as evaluate
    from .workflow import predict_table as predict_table
    from .workflow import train as train
else:  # each name is imported on first use, so that the command starts quickly
    from importlib import import_module as _import_module

    _MODULES = {
        "baselines": [],
        "comparison": ["compare"],
        "datasets": ["read_dataset"],
        "decision": ["HierarchicalClassifier", "TreeSoftmaxClassifier", "predict_node"],
        "errors": ["InputError", "SolverError"],
        "images": ["DenseSiftBow", "PretrainedFeatures"],
        "metrics": [],
        "paper": [],
        "similarity": ["SemanticEmbedding", "SimilarityClassifier"],
        "store": ["load", "save"],
        "tagging": ["JointSVM"],
        "taxonomy": ["Taxonomy"],
        "workflow": ["audit", "evaluate", "predict_table", "train"],
    }
    _HOME = {name: module for module, names in _MODULES.items() for name in names}
    __all__ = sorted(_HOME)

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return _import_module(f".{name}", __name__)
        if name in _HOME:
            return getattr(__getattr__(_HOME[name]), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *_MODULES, *_HOME})
