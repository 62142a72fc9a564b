"""Folds that keep groups together, the loop over them, and the search along one setting."""

import warnings
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

from ..errors import InputError
from .arrays import in_batches
from .messages import progress_bar
from .options import check_integer
from .parallel import in_parallel
from .types import Folds, Indices, Labels, Matrix


def group_codes(groups: ArrayLike, n: int) -> Indices:
    """Number the groups. A row without a group is a group of its own."""
    if (given := np.asarray(groups, dtype=object)).shape != (n,):
        raise InputError(f"groups needs one entry for each of the {n} rows, not {given.shape}.")
    codes, names = pd.factorize(given)
    codes[codes < 0] = len(names) + np.arange(np.sum(codes < 0))
    return np.asarray(codes)


def _group_folds(y: Indices, codes: Indices, n_folds: int) -> Indices:
    if (n_folds := min(n_folds, int(codes.max()) + 1)) == 1:
        raise InputError("All rows are in one group, so none can be held out. Omit the groups.")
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


def assign_folds(y: Indices, codes: Indices, n_folds: int) -> Indices:
    """Return each row's fold. Rows with one of the `codes` share it.

    Without groups a fold takes a consecutive run of each class, as neighbours are often related.
    """
    if codes.max() < len(y) - 1:
        return _group_folds(y, codes, n_folds)
    fold = np.empty(len(y), dtype=np.intp)
    for label, count in enumerate(np.bincount(y)):  # each starts in another fold, for balance
        fold[y == label] = (np.arange(count) * n_folds // max(count, 1) + label) % n_folds
    return fold


def make_folds(
    y: Indices,
    n_folds: int,
    groups: ArrayLike | None = None,
    shuffle: np.random.RandomState | None = None,
) -> Folds:
    """Return (training rows, held-out rows) for each fold that has rows to hold out."""
    check_integer("cv", n_folds, least=2)
    codes = np.arange(len(y)) if groups is None else group_codes(groups, len(y))
    if shuffle:
        order = shuffle.permutation(len(y))
        return [(order[a], order[b]) for a, b in make_folds(y[order], n_folds, codes[order])]
    fold, splits = assign_folds(y, codes, n_folds), list[tuple[Indices, Indices]]()
    alone = (np.bincount(y)[y] == 1) & (np.bincount(codes)[codes] == 1)
    fold[alone] = -1  # such a row always trains
    for k in range(n_folds):
        if (held_out := (fold == k) & np.isin(y, y[fold != k])).any():
            splits.append((np.flatnonzero(fold != k), np.flatnonzero(held_out)))
    return splits


class CrossValidation:
    """Runs `model(train, held_out, setting)` on each of the `folds`, for the targets `y`."""

    def __init__(
        self,
        model: Callable[..., object],
        folds: Sequence[tuple[object, Indices]],
        y: Labels,
        n_jobs: int | Literal["serial"] | None = -1,
        progress: Callable[[int], object] = int,
    ) -> None:
        self.model, self.folds, self.n_jobs, self.progress = model, folds, n_jobs, progress
        self.truth = np.concatenate([y[rows] for _, rows in folds])
        self.scores: dict[Any, Matrix] = {}

    def task(self, fold: int, setting: Any) -> tuple[object, ...]:
        return (*self.folds[fold], setting)

    def run(self, settings: Sequence[Any]) -> list[list[Any]]:
        """Return for each setting what the model returns on each fold."""
        tasks = [self.task(k, setting) for setting in settings for k in range(len(self.folds))]
        if self.n_jobs == "serial":  # a user's estimator may not be safe in threads
            results = [self.model(*task) for task in tasks]
        else:
            results = in_parallel(self.model, tasks, self.n_jobs)
        self.progress(len(settings))
        return in_batches(results, len(self.folds))

    def held_out(self, *settings: Hashable) -> list[Matrix]:
        """Return each setting's scores for the rows of `truth`, computing only what is new."""
        if new := [setting for setting in settings if setting not in self.scores]:
            self.scores.update(zip(new, map(np.concatenate, self.run(new)), strict=True))
        return [self.scores[setting] for setting in settings]

    def losses(
        self, loss: Callable[[Labels, Matrix], float], settings: Sequence[Hashable]
    ) -> list[float]:
        return [loss(self.truth, scores) for scores in self.held_out(*settings)]


@contextmanager
def searching(title: str, verbose: bool) -> Iterator[Callable[[int], object]]:
    """Count the settings tried. A poor one may not converge; only the final model has to."""
    with progress_bar(title, "settings", verbose) as bar, warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield bar.update


def search_scale(
    losses: Callable[[list[float]], list[float]], start: float, step: float = 2.0, reach: int = 10
) -> dict[float, float]:
    """Return the values tried with their losses, best first, within `reach` steps of `start`."""
    tried: dict[int, float] = {}

    def ranked() -> list[int]:
        return sorted(tried, key=lambda power: (tried[power], abs(power)))

    def visit(*powers: int) -> bool:
        if new := [power for power in powers if power not in tried and abs(power) <= reach]:
            tried.update(zip(new, losses([start * step**power for power in new]), strict=True))
        return bool(new)

    visit(2, 0, -2)  # walk down the valley in double steps, then look to each side
    while visit(ranked()[0] + 2, ranked()[0] - 2):
        pass
    visit(ranked()[0] + 1, ranked()[0] - 1)
    return {start * step**power: tried[power] for power in ranked()}
