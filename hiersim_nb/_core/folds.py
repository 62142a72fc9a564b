"""Folds and random test splits that keep groups together."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

from ..errors import InputError
from .arrays import Indices
from .options import check_integer


def group_codes(groups: Any, n: int) -> Indices:
    """Number the groups. A row without a group is a group of its own."""
    if np.shape(groups) != (n,):
        raise InputError(
            f"groups needs one entry for each of the {n} rows, not {np.shape(groups)}."
        )
    codes, names = pd.factorize(np.asarray(groups, dtype=object))
    codes[codes < 0] = len(names) + np.arange(np.sum(codes < 0))
    return np.asarray(codes)


def _group_folds(y: Indices, codes: Indices, n_folds: int) -> Indices:
    firsts = y[np.unique(codes, return_index=True)[1]]
    if len(firsts) * max(y.max(), 500) > 10**7:  # too many to balance one by one, so deal them out
        return np.asarray(np.argsort(np.lexsort((-np.bincount(codes), firsts)))[codes] % n_folds)
    fold = np.empty(len(y), dtype=np.intp)
    splitter = (StratifiedGroupKFold if np.bincount(y).max() >= n_folds else GroupKFold)(n_folds)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        for k, (_, held_out) in enumerate(splitter.split(y, y, codes)):
            fold[held_out] = k
    return fold


def make_folds(
    y: Indices, n_folds: int, groups: Any = None, shuffle: np.random.RandomState | None = None
) -> list[tuple[Indices, Indices]]:
    """Return (training rows, held-out rows) for each fold that has rows to hold out."""
    check_integer("cv", n_folds, least=2)
    codes = None if groups is None else group_codes(groups, len(y))
    if codes is not None and codes.max() == len(y) - 1:
        codes = None  # each row is on its own
    if shuffle:
        order = shuffle.permutation(len(y))
        shuffled = make_folds(y[order], n_folds, None if codes is None else codes[order])
        return [(order[a], order[b]) for a, b in shuffled]
    fold, counts = np.empty(len(y), dtype=np.intp), np.bincount(y)
    if codes is None:
        for label, count in enumerate(counts):  # each class starts in another fold, for balance
            fold[y == label] = (np.arange(count) * n_folds // max(count, 1) + label) % n_folds
    else:
        if codes.max() == 0:
            raise InputError("All rows are in one group, so none can be held out. Omit the groups.")
        n_folds = min(n_folds, int(codes.max()) + 1)
        fold[:] = _group_folds(y, codes, n_folds)
    lone = (counts[y] == 1) & (codes is None)  # with no group to betray, it can always train
    splits: list[tuple[Indices, Indices]] = []
    for k in range(n_folds):
        train = (fold != k) | lone
        held_out = ~train & np.isin(y, y[train])
        if held_out.any():
            splits.append((np.flatnonzero(train), np.flatnonzero(held_out)))
    return splits


def random_split(
    y: Indices, groups: Any, test_size: float, rng: np.random.RandomState
) -> tuple[Indices, Indices]:
    """Return the training rows and the test rows."""
    codes = np.arange(len(y)) if groups is None else group_codes(groups, len(y))
    members = np.split(np.argsort(codes), np.cumsum(np.bincount(codes))[:-1])
    left = sizes = np.bincount(y)
    wanted = np.maximum(test_size * left, 1)
    is_test = np.zeros(len(y), dtype=np.bool)
    order = rng.permutation(len(members))
    for last_resort in (False, True):  # if no group suits, any one will do
        for group in order:
            own = np.bincount(y[members[group]], minlength=len(left))
            fits = np.sum((wanted - own) ** 2) <= np.sum(wanted**2)
            first = np.all((own == 0) | ((left == sizes) & (3 * own <= 2 * sizes)))
            if (not is_test.any() if last_resort else fits or first) and np.all(own < left):
                is_test[members[group]] = True
                left = left - own
                wanted = wanted - own
    if not is_test.any():
        raise InputError(
            "No test set can be drawn: a class needs two images, in different groups if there "
            "are groups. Give a test set of its own."
        )
    return np.flatnonzero(~is_test), np.flatnonzero(is_test)
