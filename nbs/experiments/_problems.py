"""The classification problems of the experiments, by name."""

from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from _data import DATA, features

from hiersim_nb import DenseSiftBow, PretrainedFeatures, Taxonomy, read_dataset


class Problem(NamedTuple):
    """Features and labels for training and for testing, and the tree that counts."""

    X: Any
    y: Any
    X_test: Any
    y_test: Any
    taxonomy: Taxonomy


def tree_of(folder: str, photographs: str) -> Taxonomy:
    table = DATA / folder / "taxonomy.csv"
    return Taxonomy.read(table if table.exists() else DATA / folder / photographs)


@cache
def given_split(folder: str, network: bool = False) -> Problem:
    """Read `folder`/train and `folder`/test."""
    train, test = read_dataset(DATA / folder / "train"), read_dataset(DATA / folder / "test")
    describer = PretrainedFeatures() if network else DenseSiftBow()
    X, X_test = features(describer, train.paths, test.paths)
    tree = tree_of(folder, "train")
    return Problem(X, np.array(train.labels), X_test, np.array(test.labels), tree)


def random_split(folder: str, seed: int, n_train: int = 25, n_test: int = 10) -> Problem:
    """Draw photographs from each class of `folder`/images; 400 words from the training ones."""
    photos, rng = read_dataset(DATA / folder / "images"), np.random.default_rng(seed)
    y = np.array(photos.labels)
    drawn = np.array(
        [rng.choice(np.flatnonzero(y == name), n_train + n_test, False) for name in np.unique(y)]
    )
    train, test = drawn[:, :n_train].ravel(), drawn[:, n_train:].ravel()
    paths = ([photos.paths[i] for i in rows] for rows in (train, test))
    X, X_test = features(DenseSiftBow(400), *paths)
    return Problem(X, y[train], X_test, y[test], tree_of(folder, "images").subset(np.unique(y)))


def some_classes(folder: str, seed: int, n_classes: int = 60) -> Problem:
    """Keep random classes, and cut the tree down to them."""
    X, y, X_test, y_test, tree = given_split(folder)
    chosen = np.random.default_rng(seed).choice(np.unique(y), n_classes, replace=False)
    train, test = np.isin(y, chosen), np.isin(y_test, chosen)
    return Problem(X[train], y[train], X_test[test], y_test[test], tree.subset(chosen))


def first_photographs(folder: str, n_train: int = 30) -> Problem:
    full = given_split(folder)
    rows = np.concatenate([np.flatnonzero(full.y == name)[:n_train] for name in np.unique(full.y)])
    return full._replace(X=full.X[rows], y=full.y[rows])


# Each name stands for one or more draws of a problem.
PROBLEMS = {
    "animals12": [partial(random_split, "animals12", seed) for seed in range(10)],
    "imagenet60": [partial(some_classes, "imagenet100", seed) for seed in range(5)],
    "imagenet100": [partial(given_split, "imagenet100")],
    "imagenet100, 30 a class": [partial(first_photographs, "imagenet100")],
    "grocery, SIFT": [partial(given_split, "grocery")],
    "grocery, DINOv2": [partial(given_split, "grocery", network=True)],
}


def problem(name: str, draw: int = 0) -> Problem:
    return PROBLEMS[name][draw]()
