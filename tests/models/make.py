"""Writes a small model of each kind in the present format, with its answers.

Run it when the format's version is raised, or a kind is added. It never replaces a file: those that
are here stand for the files that users have, and test_saved_models.py checks that they still open.
"""

import json
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline

import hiersim_nb as hs
from hiersim_nb import baselines, tagging
from hiersim_nb.datasets import load_sample
from hiersim_nb.decision import WhitenedKernelRidge, hierarchical
from hiersim_nb.images import make_features
from hiersim_nb.similarity import SimilaritySearch
from hiersim_nb.store._archive import VERSION


def answers(model: Any, X: Any) -> dict[str, Any]:
    """Return what each of a model's methods says, as plain lists."""
    found = {}
    answering = ["predict", "predict_node", "predict_unknown", "search"]
    for method in [*answering, "decision_function", "predict_proba"]:
        if hasattr(model, method) and (method != "predict_unknown" or model.novelties_ is not None):
            result = getattr(model, method)(X)
            found[method] = result if isinstance(result, list) else np.asarray(result).tolist()
    return found or {"transform": model.transform(X).tolist()}


def fitted_names(model: Any) -> set[str]:
    """Return the fitted attributes of a model and of its steps. `_saved` must list them all."""
    parts = [part for part in [model, *model.get_params().values()] if hasattr(part, "fit")]
    return {f"{type(p).__name__}.{key}" for p in parts for key in vars(p) if key.endswith("_")}


def main() -> None:
    folder = Path(__file__).parent / f"format-{VERSION}"
    folder.mkdir(exist_ok=True)
    tree = hs.Taxonomy.from_dict({"pet": ["cat", "dog"], "vehicle": ["bus", "car"]})
    rng, codes = np.random.default_rng(0), np.arange(48) % 4
    X, y = 3 * np.eye(4)[codes] + rng.normal(size=(48, 4)), np.array(tree.leaves)[codes]
    tags = [[tag for tag, on in zip("abcd", row > 1, strict=True) if on] for row in X]
    sample = load_sample()
    images, labels = sample.train_images[:60], sample.train_labels[:60]
    if not (folder / "inputs.npz").exists():
        np.savez_compressed(folder / "inputs.npz", features=X[:4] + 0.1, images=images[:3])

    def photo_model(features: str, last: Any) -> Any:
        return make_pipeline(make_features(features, n_words=8), last)

    many = np.arange(400) % 4
    cost = pd.DataFrame(1 - np.eye(4) + np.eye(4, k=1))
    names = pd.DataFrame(5 * np.eye(4), tree.leaves)
    frozen = FrozenEstimator(baselines.FlatRidge().fit(X, y))
    jobs = {name: (getattr(baselines, name)(tree), X, y) for name in baselines.__all__}
    jobs |= {
        "SemanticEmbedding": (hs.SemanticEmbedding(), X, y),
        "SimilarityClassifier": (hs.SimilarityClassifier(tree), X, y),
        "SimilarityClassifier-cost": (hs.SimilarityClassifier(cost=cost), X, codes),
        "SimilaritySearch": (SimilaritySearch(), X, y),
        "TreeSoftmaxClassifier": (hs.TreeSoftmaxClassifier(tree), X, y),
        "TreeSoftmaxClassifier-rbf": (hs.TreeSoftmaxClassifier(tree, kernel="rbf"), X, y),
        "HierarchicalClassifier": (
            hs.HierarchicalClassifier(tree.with_names({"cat": "chat"})),
            X,
            y,
        ),
        "HierarchicalClassifier-frozen": (hs.HierarchicalClassifier(tree, frozen), X, y),
        "HierarchicalClassifier-large": (
            hs.HierarchicalClassifier(tree),
            3 * np.eye(4)[many] + rng.normal(size=(len(many), 4)),
            y[many],
        ),
        "HierarchicalClassifier-names": (
            hs.HierarchicalClassifier(tree, prototypes=names),
            X[:0],
            [],
        ),
        "AutoTagger-names": (tagging.AutoTagger(prototypes=names.set_axis(list("abcd"))), X, tags),
        "WhitenedKernelRidge-names": (WhitenedKernelRidge(tree, prototypes=names), X, y),
        "WhitenedKernelRidge": (WhitenedKernelRidge(tree), X, y),
        "JointSVM": (hs.JointSVM(), X, tags),
        "JointSVM-rbf-matrix": (hs.JointSVM(output_kernel="rbf", decoder="threshold"), X, X > 1),
        "JointSVM-mahalanobis": (hs.JointSVM(output_kernel="mahalanobis"), X, tags),
        "JointSVM-landmarks": (hs.JointSVM(n_components=10, decoder="top_k", k=2), X, tags),
        "KernelRidgeTagger": (tagging.KernelRidgeTagger(), X, tags),
        "KernelRidgeTagger-landmarks": (tagging.KernelRidgeTagger(n_components=10), X, tags),
        "IndependentSVMs": (tagging.IndependentSVMs(), X, tags),
        "AutoTagger": (tagging.AutoTagger(["joint-svm"]), X, tags),
        "photos-sift": (
            photo_model("sift", hs.HierarchicalClassifier(sample.taxonomy)),
            images,
            labels,
        ),
        "photos-llc": (photo_model("llc", baselines.FlatRidge()), images, labels),
        "photos-sift-color": (photo_model("sift+color", hs.JointSVM()), images[:6], tags[:6]),
        "photos-network": (
            photo_model("facebook/dinov2-small", hs.JointSVM()),
            images[:6],
            tags[:6],
        ),
    }
    with np.load(folder / "inputs.npz") as inputs:
        for name, (model, rows, truth) in jobs.items():
            if not (path := folder / f"{name}.hiersim").exists():
                with patch.object(hierarchical, "is_large", return_value=name.endswith("large")):
                    hs.save(model.fit(rows, truth), path)  # by blocks, but in a small file
                assert not (lost := fitted_names(model) - fitted_names(hs.load(path))), lost
                new = inputs["images" if name.startswith("photos") else "features"]
                path.with_suffix(".json").write_text(json.dumps(answers(model, new)) + "\n")


if __name__ == "__main__":
    main()
