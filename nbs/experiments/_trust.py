"""Collections with bursts or rare classes, labels that are cut back or made wrong, and cleanlab."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from _data import DATA, describer, features
from _networks import animals, layered
from _problems import Problem, tree_of
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from hiersim_nb import DenseSiftBow, HierarchicalClassifier, Taxonomy, audit, read_dataset
from hiersim_nb._core.cross_validation import search_scale
from hiersim_nb.datasets import load_sample
from hiersim_nb.metrics import node_accuracy


class OrdinaryFolds(HierarchicalClassifier):
    """The default, with random folds of single photographs."""

    def fit(self, X: Any, y: Any, groups: Any = None) -> Any:
        return super().fit(X, y, np.arange(len(y)))


def only(task: Problem, classes: Any) -> Problem:
    """Keep some classes, in training, test and the tree alike."""
    rows, test, tree = np.isin(task.y, classes), np.isin(task.y_test, classes), task.taxonomy
    return Problem(
        task.X[rows], task.y[rows], task.X_test[test], task.y_test[test], tree.subset(classes)
    )


def rows_of(task: Problem, rows: Any) -> Problem:
    return task._replace(X=task.X[rows], y=task.y[rows])


def skewed(task: Problem, sizes: list[int]) -> Problem:
    """Draw as many classes as `sizes`, and so many training photographs of each."""
    rng = np.random.default_rng(0)
    names = rng.permutation(np.unique(task.y))
    names = names[np.argsort([np.sum(task.y == k) < sizes[0] for k in names], stable=True)]
    names = names[: len(sizes)]
    each = zip(names, sizes, strict=True)
    rows = np.concatenate([rng.permutation(np.flatnonzero(task.y == k))[:n] for k, n in each])
    return only(task, names)._replace(X=task.X[rows], y=task.y[rows])


def one_common_class() -> Problem:
    """Fashion-MNIST with SIFT: 250 pictures of one class and five of each other."""
    sample = load_sample()
    images = np.concatenate([sample.train_images, sample.test_images])
    y = np.concatenate([sample.train_labels, sample.test_labels])
    X = DenseSiftBow(200).fit(images[:600]).transform(images)
    place = pd.Series(y).groupby(y).cumcount().to_numpy()
    train, test = place < np.where(y == y[0], 250, 5), place >= 250
    return Problem(X[train], y[train], X[test], y[test], sample.taxonomy)


def one_of_400(grocery: Problem) -> Problem:
    """Take all vegetables for one class, beside nine fruits. Each has 20 test photographs."""
    rng, tree, arrays = np.random.default_rng(0), grocery.taxonomy, []
    fruits = rng.permutation([name for name in tree.leaves if tree.path(name)[0] == "Fruit"])[:9]
    classes = ["Vegetables", *fruits]
    for X, y, sizes in [(*grocery[:2], [400] + [5] * 9), (*grocery[2:4], [20] * 10)]:
        y = np.where([tree.path(name)[0] == "Vegetables" for name in y], "Vegetables", y)
        each = zip(classes, sizes, strict=True)
        rows = np.concatenate([rng.permutation(np.flatnonzero(y == k))[:n] for k, n in each])
        arrays += [X[rows], y[rows]]
    return Problem(*arrays, Taxonomy.from_paths(map(tree.path, classes)))


def collections() -> dict[str, Problem]:
    grocery, imagenet = layered("grocery"), layered("imagenet100", most=30)
    camtrap = layered("camtrap")
    apples = [name for name in np.unique(grocery.y) if "Apple" in grocery.taxonomy.path(name)]
    tenth = np.random.default_rng(0).permutation(n := len(camtrap.y))[: n // 10]
    return {
        "grocery": grocery,
        "imagenet100": imagenet,
        "camtrap": camtrap,
        "camtrap, a tenth copied": rows_of(camtrap, np.r_[:n, tenth]),
        "animals12": animals(),
        "grocery's five apples": only(grocery, apples),
        "grocery, 8 a class": skewed(grocery, [8] * 81),
        "imagenet100, 3 a class": skewed(imagenet, [3] * 100),
        "grocery, 5 of 32 and 40 of 1": skewed(grocery, [32] * 5 + [1] * 40),
        "imagenet100, 5 of 30 and 40 of 1": skewed(imagenet, [30] * 5 + [1] * 40),
        "grocery, 1 of 400 and 9 of 5": one_of_400(grocery),
        "the sample, 1 of 250 and 9 of 5": one_common_class(),
    }


def _described(paths: list[Any], y: Any, train: Any, test: Any, tree: Taxonomy) -> list[Problem]:
    """Return the problem with the network's features, and with SIFT."""
    parts = [[paths[i] for i in np.flatnonzero(rows)] for rows in (train, test)]
    both = [map(describer().fit_transform, parts), features(DenseSiftBow(), *parts)]
    return [Problem(X, y[train], X_test, y[test], tree) for X, X_test in both]


def unseen_collections() -> dict[str, Problem]:
    """Return collections on which the levels and thresholds were not settled."""
    photos = read_dataset(DATA / "imagenet100" / "train")
    y = np.array(photos.labels)
    place = pd.Series(y).groupby(y).cumcount(ascending=False).to_numpy()
    parts = place // 30 == 1, place < 30
    imagenet, imagenet_sift = _described(photos.paths, y, *parts, tree_of("imagenet100", "train"))

    paths = sorted((DATA / "corel5k" / "images").iterdir())
    disc, frame = np.divmod([int(path.stem) for path in paths], 100)
    y = np.char.add("theme ", disc.astype(str))
    tree = Taxonomy.from_paths(np.unique(y)[:, None].tolist())
    themes, themes_sift = _described(paths, y, frame < 50, frame >= 50, tree)
    return {
        "imagenet100, other photographs": imagenet,
        "the same, SIFT": imagenet_sift,
        "the same, 3 a class": skewed(imagenet, [3] * 100),
        "Corel5K's themes": themes,
        "themes, SIFT": themes_sift,
        "themes, 8 a class": skewed(themes, [8] * 50),
        "themes, 5 of 32 and 40 of 1": skewed(themes, [32] * 5 + [1] * 40),
        "themes, 1 of 50 and 9 of 5": skewed(themes, [50] + [5] * 9),
    }


def promise(model: Any, X: Any, y: Any) -> dict[Any, float]:
    """Return the accuracy, held out, expected and tested, and how the safe answers do."""
    nodes = {rate: model.predict_node(X, rate) for rate in [0.8, 0.9, 0.95]}
    return {
        "held out": model.held_out_["accuracy"],
        "expected": model.predict_proba(X).max(axis=1).mean(),
        "test": model.score(X, y),
        **{rate: node_accuracy(y, nodes[rate], model.taxonomy) for rate in nodes},
        "classes at 0.95": np.isin(nodes[0.95], model.taxonomy.leaves).mean(),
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
