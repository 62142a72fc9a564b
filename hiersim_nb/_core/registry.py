"""The names of all methods and features, and where each is defined."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

CLASSIFIERS = {
    "svm": "baselines:FlatSVM",
    "ridge": "baselines:FlatRidge",
    "hps": "baselines:HPS",
    "svmtax": "baselines:SVMtax",
    "ssvmtax": "baselines:SSVMtax",
    "taxem": "baselines:Taxem",
    "dist-learning": "baselines:DistLearning",
    "prior-similarity": "similarity:SimilarityClassifier",
    "flat-similarity": "similarity:SimilarityClassifier",
    "similarity": "similarity:SimilarityClassifier",
    "tree-softmax": "decision:TreeSoftmaxClassifier",
    "auto": "decision:HierarchicalClassifier",
    "whitened-ridge": "decision:WhitenedKernelRidge",
}
TAGGERS = {
    "joint-svm": "tagging:JointSVM",
    "kernel-ridge": "tagging:KernelRidgeTagger",
    "independent-svms": "tagging:IndependentSVMs",
    "auto": "tagging:AutoTagger",
}
PRESETS: dict[str, dict[str, Any]] = {
    "prior-similarity": {"mu": 0},
    "flat-similarity": {"taxonomy": None},
    "paper-sift": {"step": 10},
}
COMPARED_BY_DEFAULT = ("svm", "flat-similarity", "similarity", "auto")

DEFAULT_NETWORK, TEXT_NETWORK = "facebook/dinov2-small", "google/siglip-base-patch16-224"
FEATURES = {
    "sift": "images:DenseSiftBow",
    "paper-sift": "images:DenseSiftBow",
    "llc": "images:DenseSiftLlc",
    "color": "images:ColorHistogram",
}
UNNAMED = [  # what else a model file may hold
    "images:PretrainedFeatures",
    "images:CenteredNormalizer",
    "decision._blockwise:Discriminant",
    "decision._names:NameClassifier",
    "similarity:SemanticEmbedding",
    "similarity:SimilaritySearch",
]
PICKS = ["informative", "random", "all"]
TREE_FORMATS = ["parent-child", "child-parent", "ranks", "paths", "outline", "newick", "json"]


def import_class(source: str) -> Any:
    return resolve_name(f"hiersim_nb.{source}")


def set_known_params(estimator: Any, /, **options: Any) -> Any:
    """Set those of the `options` that the estimator has."""
    known = estimator.get_params(deep=False)
    return estimator.set_params(**{key: options[key] for key in options if key in known})


def build(listing: Mapping[str, str], name: str, **options: Any) -> Any:
    """Return the unfitted estimator that has this `name` in one of the lists."""
    return set_known_params(import_class(listing[name])(), **options | PRESETS.get(name, {}))
