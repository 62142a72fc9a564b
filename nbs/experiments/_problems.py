"""The classification problems of the experiments, by name."""

import os
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from _data import DATA, describer, features

from hiersim_nb import DenseSiftBow, Taxonomy, read_dataset
from hiersim_nb.images import DenseSiftLlc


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


def drawn(
    folder: str, seed: int, sizes: list[int], extractor: Any, n_classes: int | None = None
) -> Problem:
    """Draw training and test photographs from each class of `folder`/images that its tree names."""
    photos, rng = read_dataset(DATA / folder / "images"), np.random.default_rng(seed)
    y, tree, wanted = np.array(photos.labels), tree_of(folder, "images"), sum(sizes)
    classes = np.intersect1d(y, tree.leaves)
    if n_classes is not None and n_classes < len(classes):
        classes = np.sort(rng.choice(classes, n_classes, replace=False))
    if small := [str(name) for name in classes if np.sum(y == name) < wanted]:
        raise ValueError(f"These classes of {folder} have fewer than {wanted} photographs: {small}")
    rows = np.array([rng.choice(np.flatnonzero(y == name), wanted, False) for name in classes])
    train, test = rows[:, : sizes[0]].ravel(), rows[:, sizes[0] :].ravel()
    X, X_test = features(extractor, *([photos.paths[i] for i in part] for part in (train, test)))
    return Problem(X, y[train], X_test, y[test], tree.subset(classes))


@cache
def given_split(folder: str, kind: Any = DenseSiftBow) -> Problem:
    """Read `folder`/train and `folder`/test, or else draw the paper's ILSVRC100 protocol."""
    extractor = kind()
    if not (DATA / folder / "train").exists():
        return drawn(folder, 0, [300, 100], extractor, n_classes=100)
    train, test = read_dataset(DATA / folder / "train"), read_dataset(DATA / folder / "test")
    X, X_test = features(extractor, train.paths, test.paths)
    tree = tree_of(folder, "train")
    return Problem(X, np.array(train.labels), X_test, np.array(test.labels), tree)


def random_split(folder: str, seed: int, step: int | None = None) -> Problem:
    sizes = [int(size) for size in os.environ.get("HIERSIM_SPLIT", "25,10").split(",")]
    return drawn(folder, seed, sizes, DenseSiftBow(400, step=step))


def some_classes(folder: str, seed: int, n_classes: int = 60) -> Problem:
    """Keep random classes, and cut the tree down to them."""
    X, y, X_test, y_test, tree = given_split(folder)
    classes = np.unique(y)
    chosen = np.random.default_rng(seed).choice(classes, min(n_classes, len(classes)), False)
    train, test = np.isin(y, chosen), np.isin(y_test, chosen)
    return Problem(X[train], y[train], X_test[test], y_test[test], tree.subset(chosen))


def first_photographs(folder: str, n_train: int = 30) -> Problem:
    full = given_split(folder)
    rows = np.concatenate([np.flatnonzero(full.y == name)[:n_train] for name in np.unique(full.y)])
    return full._replace(X=full.X[rows], y=full.y[rows])


def few_photographs(folder: str, kind: Any) -> list[Any]:
    """Return draws of Caltech-101's usual protocol: 15 training photographs a class."""
    return [partial(drawn, folder, seed, [15, 20], kind()) for seed in range(10)]


@cache
def first_described(folder: str, kind: Any, n_train: int = 30) -> Problem:
    """Do as `first_photographs` does, but describe no other training photographs."""
    train, test = read_dataset(DATA / folder / "train"), read_dataset(DATA / folder / "test")
    y = np.array(train.labels)
    rows = np.concatenate([np.flatnonzero(y == name)[:n_train] for name in np.unique(y)])
    X, X_test = features(kind(), [train.paths[i] for i in rows], test.paths)
    return Problem(X, y[rows], X_test, np.array(test.labels), tree_of(folder, "train"))


# Each name stands for one or more draws of a problem.
PROBLEMS = {
    "animals12": [partial(random_split, "animals12", seed) for seed in range(10)],
    "imagenet60": [partial(some_classes, "imagenet100", seed) for seed in range(5)],
    "imagenet100": [partial(given_split, "imagenet100")],
    "imagenet100, 30 a class": [partial(first_photographs, "imagenet100")],
    "grocery, SIFT": [partial(given_split, "grocery")],
    "grocery, DINOv2": [partial(given_split, "grocery", describer)],
}
# The same, for single experiments.
OTHERS = {
    "animals12, paper's grid": [partial(random_split, "animals12", seed, 10) for seed in range(10)],
    "grocery, paper's grid": [partial(given_split, "grocery", partial(DenseSiftBow, step=10))],
    "animals12, 15 a class, SIFT": few_photographs("animals12", DenseSiftBow),
    "animals12, 15 a class, LLC": few_photographs("animals12", DenseSiftLlc),
    "grocery, LLC": [partial(given_split, "grocery", DenseSiftLlc)],
    "imagenet100, 30 a class, LLC": [partial(first_described, "imagenet100", DenseSiftLlc)],
}
# On these, a method keeps for all draws the settings that it chose on the first.
TUNED_ONCE = {"imagenet60"}
# The correction of the margins for overlapping draws, where it is not test rows / training rows.
OVERLAP = {"imagenet60": 60 / 40}


def draws_of(name: str) -> list[Any]:
    return (PROBLEMS | OTHERS)[name]


def problem(name: str, draw: int = 0) -> Problem:
    return draws_of(name)[draw]()
