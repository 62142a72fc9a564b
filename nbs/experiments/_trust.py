"""Collections with and without bursts, labels that are cut back or made wrong, and cleanlab."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from _data import DATA, features
from _networks import NETWORK, layered
from _problems import Problem, tree_of
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from hiersim_nb import HierarchicalClassifier, PretrainedFeatures, Taxonomy, audit, read_dataset
from hiersim_nb._core.cross_validation import search_scale
from hiersim_nb.metrics import node_accuracy


class OrdinaryFolds(HierarchicalClassifier):
    """The default, with its search for bursts turned off."""

    def fit(self, X: Any, y: Any, groups: Any = None) -> Any:
        return super().fit(X, y, np.arange(len(y)))


@cache
def animals() -> Problem:
    """Every third photograph is for testing."""
    photos = read_dataset(DATA / "animals12" / "images")
    describer = PretrainedFeatures(NETWORK, pooling="layers", precision="auto", batch_size=4)
    X, y = features(describer, photos.paths, photos.paths[:1])[0], np.array(photos.labels)
    test = np.arange(len(y)) % 3 == 0
    return Problem(X[~test], y[~test], X[test], y[test], tree_of("animals12", "images"))


def only(task: Problem, classes: Any, sizes: Any = None) -> Problem:
    """Keep some classes, and of each the first `sizes` photographs, in training and test alike."""
    limits = list(zip(classes, np.resize(sizes or len(task.y), len(classes)), strict=True))
    rows, test = (
        np.concatenate([np.flatnonzero(y == name)[:size] for name, size in limits])
        for y in (task.y, task.y_test)
    )
    return Problem(task.X[rows], task.y[rows], task.X_test[test], task.y_test[test], task.taxonomy)


def together(*tasks: Problem) -> Problem:
    paths = [task.taxonomy.path(name) for task in tasks for name in np.unique(task.y)]
    arrays = (np.concatenate([task[k] for task in tasks]) for k in range(4))
    return Problem(*arrays, Taxonomy.from_paths(paths))


def collections() -> dict[str, Problem]:
    grocery, imagenet = layered("grocery", "auto", None), layered("imagenet100", "auto", 30)
    goods, things = np.unique(grocery.y), np.unique(imagenet.y)
    packages = [name for name in goods if grocery.taxonomy.path(name)[0] == "Packages"]
    apples = [name for name in goods if "Apple" in grocery.taxonomy.path(name)]
    return {
        "grocery": grocery,
        "its five apples": only(grocery, apples),
        "its classes cut to 4, 8, 16 or all": only(grocery, goods, [4, 8, 16, 99]),
        "15 packages and 40 of imagenet100": together(
            only(grocery, packages[:15]), only(imagenet, things[:40])
        ),
        "imagenet100": imagenet,
        "five of imagenet100": only(imagenet, things[:5]),
        "imagenet100 cut to 4, 8, 16 or 30": only(imagenet, things, [4, 8, 16, 30]),
        "animals12": animals(),
    }


def promise(model: Any, X: Any, y: Any) -> dict[Any, float]:
    """Return the accuracy, held out and tested, and how the safe answers do."""
    nodes = {rate: model.predict_node(X, rate) for rate in [0.8, 0.9, 0.95]}
    return {
        "held out": model.held_out_["accuracy"],
        "test": model.score(X, y),
        **{rate: node_accuracy(y, nodes[rate], model.taxonomy) for rate in nodes},
        "classes at 0.95": np.isin(nodes[0.95], model.classes_).mean(),
    }


def cut_back(task: Problem) -> tuple[Any, Any]:
    """Return labels of which a fifth are exact, and which those are."""
    paths = {name: task.taxonomy.path(name) for name in np.unique(task.y)}
    below = pd.Series([node for path in paths.values() for node in path]).value_counts()
    above = {name: [node for node in path if below[node] > 1][-1] for name, path in paths.items()}
    exact = np.random.default_rng(0).permutation(len(task.y)) < len(task.y) / 5
    return np.where(exact, task.y, [above[name] for name in task.y]), exact


def spoiled(y: Any, tree: Taxonomy, siblings: bool, seed: int) -> Any:
    """Return the labels with 5% changed: to any other class, or to one of the closest."""
    rng, (classes, codes) = np.random.default_rng(seed), np.unique(y, return_inverse=True)
    cost = tree.cost_matrix(classes) if siblings else np.ones((len(classes),) * 2)
    np.fill_diagonal(cost, np.inf)
    for i in rng.choice(len(y), len(y) // 20, replace=False):
        codes[i] = rng.choice(np.flatnonzero(cost[codes[i]] == cost[codes[i]].min()))
    return classes[codes]


def cleanlab_rankings(X: Any, y: Any) -> dict[str, Any]:
    """Rank the rows by two of cleanlab's scores, from a tuned logistic regression on five folds."""
    from cleanlab.rank import get_label_quality_scores  # late: in a notebook, its import warns

    codes = np.unique(y, return_inverse=True)[1]
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    X = (X - X.mean(axis=0)) / np.sqrt(X.var(axis=0).sum())

    @cache
    def held_out(C: float) -> Any:
        model = LogisticRegression(C=C, max_iter=1000)
        return cross_val_predict(model, X, codes, cv=folds, method="predict_proba")

    C = next(iter(search_scale(lambda Cs: [log_loss(codes, held_out(C)) for C in Cs], 16.0)))
    return {
        f"cleanlab, {method}": np.argsort(
            get_label_quality_scores(codes, held_out(C), method=method)
        )
        for method in ["self_confidence", "normalized_margin"]
    }


def planted_and_found(
    X: Any, y: Any, tree: Taxonomy, siblings: bool, seed: int
) -> dict[str, float]:
    """Return the share of planted wrong labels that each method has within as many first rows."""
    given = spoiled(y, tree, siblings, seed)
    planted = np.flatnonzero(given != y)
    listed = audit(X, given, tree, n_jobs=1).query("issue == 'label'")
    rankings = {"audit": listed["image"].to_numpy(), **cleanlab_rankings(X, given)}
    found = {name: np.isin(planted, rows[: len(planted)]).mean() for name, rows in rankings.items()}
    caught = listed[listed["image"].isin(planted)]
    return found | {
        "audit's suggestion is right": np.mean(caught["suggestion"] == y[caught["image"]])
    }
