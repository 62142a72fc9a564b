"""Jobs whose peak memory is measured, so each is run in a process of its own."""

from typing import Any

import _generated
import numpy as np
from _data import DATA
from _measuring import peak_gb, timed

from hiersim_nb import (
    DenseSiftBow,
    JointSVM,
    SemanticEmbedding,
    SimilarityClassifier,
    Taxonomy,
    TreeSoftmaxClassifier,
    read_dataset,
)
from hiersim_nb.similarity import solve_admm, solve_subgradient

SIGNAL, PENALTY = 0.38, 0.125


def tree_and_means(every: int = 1) -> tuple[Taxonomy, Any, Any]:
    tree = Taxonomy.read(DATA / "taxonomies" / "imagenet1000-edges.csv")
    means = _generated.class_means(tree, 3000, SIGNAL)
    return tree, np.array(tree.leaves)[::every], means[::every]


def compile_loops() -> None:
    X, y = _generated.classes(np.eye(3, dtype=np.float32), 30, 0)
    SimilarityClassifier(C=1.0).fit(X, y)
    JointSVM().fit(X, X > 0)
    JointSVM(n_components=5).fit(X, X > 0)


def stage(name: str, n: int) -> tuple[float, float]:
    """Return the seconds that one stage takes on `n` images, and the process's peak memory."""
    compile_loops()
    if name == "features":
        paths = read_dataset(DATA / "imagenet100" / "train").paths
        chosen = [paths[i] for i in np.random.default_rng(0).permutation(len(paths))[:n]]
        return timed(lambda: DenseSiftBow().fit_transform(chosen))[1], peak_gb()
    if name.startswith("Joint SVM"):
        tagger = JointSVM(n_components=1000 if name.endswith("landmarks") else None)
        X, Y = _generated.tagged(n, 0)
        return timed(lambda: tagger.fit(X, Y))[1], peak_gb()

    tree, names, means = tree_and_means(every=10)
    X, y = _generated.classes(means, n, 0)
    svms = SemanticEmbedding(PENALTY, rescale=True)
    if name == "embedding":
        return timed(lambda: svms.fit(X, y))[1], peak_gb()
    if name == "tree softmax":
        softmax = TreeSoftmaxClassifier(tree, C=4.0, tree_weight=2, tol=1e-4)
        return timed(lambda: softmax.fit(X, names[y]))[1], peak_gb()
    Z = svms.fit_transform(X, y)
    return timed(lambda: solve_admm(Z, y, tree.cost_matrix(names)))[1], peak_gb()


def many_tags(tagger: Any, n: int) -> dict[str, float]:
    compile_loops()
    (X, Y), (X_test, Y_test) = _generated.tagged(n, 0), _generated.tagged(5000, 1)
    training = timed(lambda: tagger.fit(X, Y))[1]
    f1, tagging = timed(lambda: tagger.score(X_test, Y_test))
    return {"train, s": training, "tag 5,000, s": tagging, "peak GB": peak_gb(), "pooled F1": f1}


def compile_seconds() -> dict[str, float]:
    """Return how much longer the first call of each solver takes than the second."""
    X, y = _generated.classes(np.eye(3, dtype=np.float32), 30, 0)
    calls = {
        "tree softmax": lambda: TreeSoftmaxClassifier(C=1.0).fit(X, y),
        "embedding": lambda: SemanticEmbedding().fit(X, y),
        "ADMM": lambda: solve_admm(X, y, 1 - np.eye(3)),
        "subgradient": lambda: solve_subgradient(X, y, 1 - np.eye(3)),
    }
    return {name: timed(call)[1] - timed(call)[1] for name, call in calls.items()}
