"""Base classes of the classifiers that tune a penalty, and their costs."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from scipy.linalg import qr
from scipy.sparse import issparse

from .._core.arrays import Features, Indices, Labels, Matrix, Seed, Vector, linear_scores
from .._core.estimators import ScoreClassifier
from .._core.folds import make_folds
from .._core.messages import quote_some
from .._core.options import check_choice, check_positive
from .._core.search import CrossValidation, search_scale, searching
from .._core.standardising import Standardised
from .._core.trees import flat_tree, label_text
from .._core.validation import check_cost, check_taxonomy, check_training_data, make_rng
from ..errors import InputError
from ..taxonomy._ancestors import Ancestors
from ..taxonomy.tree import Taxonomy
from ._svm import MAX_SWEEPS, one_versus_all, solve_svms


def class_cost(classes: Labels, taxonomy: Taxonomy | None, cost: pd.DataFrame | None) -> Matrix:
    """Return the costs among `classes`, in [0, 1], from a tree, from a table or from neither."""
    if taxonomy is not None and cost is not None:
        raise InputError("Give a taxonomy or a cost matrix, not both.")
    if taxonomy is not None:
        check_taxonomy(taxonomy)
        return taxonomy.cost_matrix(classes)
    if cost is None:
        return 1 - np.eye(len(classes))
    if not isinstance(cost, pd.DataFrame):
        raise InputError("cost must be a DataFrame with the classes as its index and its columns.")

    places = []
    for axis in [cost.index, cost.columns]:
        if len(set(map(label_text, axis))) < len(axis):
            raise InputError("cost names a class twice.")
        found = list(map(Taxonomy(*flat_tree(axis))._directory.matches, map(label_text, classes)))
        if missing := [c for c, f in zip(classes, found, strict=True) if len(f) != 1 or f == [0]]:
            raise InputError(f"cost needs a row and a column for {quote_some(missing)}.")
        places.append([node - 1 for [node] in found])
    matrix = check_cost(cost.to_numpy()[np.ix_(*places)], len(classes))
    return matrix / max(float(matrix.max()), 1.0)


def mean_cost(cost: Matrix, y: Indices, scores: Matrix) -> float:
    """Return eq. 2 for the classes with the highest scores."""
    return float(cost[y, scores.argmax(axis=1)].mean())


ROUGH_TOL, ROUGH_SWEEPS = 1e-2, 1000  # enough to compare settings


def _first_penalty(y: Indices) -> float:
    rows_per_class = len(y) / len(np.unique(y))
    return 0.25 if rows_per_class >= 16 else 1.0 if rows_per_class >= 6 else 4.0


def standardised_folds(
    X: Features, y: Indices, n_folds: int, groups: Any, rescale: bool
) -> list[tuple[Standardised, Indices]]:
    """Return each fold's training rows, standardised, with its held-out rows."""
    if not issparse(X) and X.shape[1] > max(2 * len(y), 6144):
        X = np.ascontiguousarray(qr(X.T, mode="raw", check_finite=False)[1].T)
    folds = [
        (Standardised(X, train, rescale), rows) for train, rows in make_folds(y, n_folds, groups)
    ]
    if not folds:
        warnings.warn(
            "No class has a row to spare for validation, so nothing is tuned.", stacklevel=4
        )
    return folds


Settings: TypeAlias = tuple[float, ...]
Losses: TypeAlias = Callable[[list[Settings]], list[float]]


class TunedClassifier(ScoreClassifier):
    """A classifier whose penalty is chosen by the held-out cost of its mistakes."""

    _saved: tuple[str, ...] = "cost_", "C_", "cv_results_"

    def __init__(
        self,
        taxonomy: Taxonomy | None = None,
        *,
        cost: pd.DataFrame | None = None,
        C: float | Literal["auto"] = "auto",
        rescale: bool | Literal["auto"] = "auto",
        cv: int = 3,
        tol: float = 1e-3,
        random_state: Seed = 0,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.taxonomy = taxonomy
        self.cost = cost
        self.C = C
        self.rescale = rescale
        self.cv = cv
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fold_scores(
        self, features: Standardised, y: Indices, seed: int, rows: Indices, settings: Settings
    ) -> Matrix:
        """Train on the rows of `features`, whose classes are `y`, and score the held-out `rows`."""
        raise NotImplementedError

    def _train(self, features: Standardised, y: Indices, seed: int) -> None:
        """Train on all rows, with the chosen settings."""
        raise NotImplementedError

    def _prepare(self) -> None:
        """Check further parameters, and set the attributes that validation needs or may change."""

    def _validates(self) -> bool:
        return self.C == "auto"

    def _start(self, y: Indices) -> float:
        return _first_penalty(y)

    def _loss(self, y: Indices, held_out: Matrix) -> float:
        return mean_cost(self.cost_, y, held_out)

    def _calibrate(self, y: Indices, held_out: Matrix) -> Matrix:
        """Learn from the held-out scores of the chosen settings, and return them as final ones."""
        return held_out

    def _choose(self, losses: Losses, y: Indices) -> Settings:
        if self.C == "auto":
            tried = search_scale(lambda Cs: losses([(C,) for C in Cs]), self._start(y))
            self.C_: float = next(iter(tried))
            self.cv_results_ = {"C": sorted(tried), "mean_cost": [tried[C] for C in sorted(tried)]}
        return (self.C_,)

    def _fit(self, X: Features, y: Any, groups: Any) -> Matrix | None:
        check_positive(tol=self.tol, **({} if self.C == "auto" else {"C": self.C}))
        check_choice("rescale", self.rescale, ["auto", True, False])
        X, self.classes_, codes = check_training_data(self, X, y)
        self.cost_ = class_cost(self.classes_, self.taxonomy, self.cost)
        self.C_ = 1.0 if self.C == "auto" else self.C
        self.cv_results_ = {}
        self._prepare()
        rescale = self.C == "auto" if self.rescale == "auto" else self.rescale
        seed = make_rng(self.random_state).randint(2**31 - 1)

        def model(features: Standardised, rows: Indices, settings: Settings) -> Matrix:
            return self._fold_scores(features, codes[features.rows], seed, rows, settings)

        held_out = None
        if self._validates() and (folds := standardised_folds(X, codes, self.cv, groups, rescale)):
            with searching("Choosing C", self.verbose) as progress:
                validation = CrossValidation(model, folds, codes, self.n_jobs, progress)
                chosen = self._choose(partial(validation.losses, self._loss), codes)
                [held_out] = validation.held_out(chosen)
            held_out = self._calibrate(validation.truth, held_out)
        self._train(Standardised(X, np.arange(len(codes)), rescale), codes, seed)
        return held_out


class LinearClassifier(TunedClassifier):
    """A tuned classifier whose scores start from a linear map, `coef_` and `intercept_`."""

    _saved: tuple[str, ...] = "coef_", "intercept_"

    def _solve(
        self, features: Standardised, y: Indices, seed: int, C: float, final: bool
    ) -> tuple[Matrix, Vector]:
        raise NotImplementedError

    def _fold_scores(
        self, features: Standardised, y: Indices, seed: int, rows: Indices, settings: Settings
    ) -> Matrix:
        return linear_scores(features.X, *self._solve(features, y, seed, settings[0], False), rows)

    def _train(self, features: Standardised, y: Indices, seed: int) -> None:
        self.coef_, self.intercept_ = self._solve(features, y, seed, self.C_, True)

    def _scores(self, X: Features) -> Matrix:
        return linear_scores(X, self.coef_, self.intercept_)


class SvmClassifier(LinearClassifier):
    """A tuned classifier whose linear map is a set of SVMs."""

    def _signs(self) -> Matrix:
        return one_versus_all(len(self.cost_))

    def _solve(
        self, features: Standardised, y: Indices, seed: int, C: float, final: bool
    ) -> tuple[Matrix, Vector]:
        problem = features, y, self._signs(), C
        if not final:
            return solve_svms(*problem, ROUGH_TOL, ROUGH_SWEEPS, seed)[:2]
        coef, bias, _ = solve_svms(
            *problem,
            self.tol,
            MAX_SWEEPS,
            seed,
            verbose=self.verbose,
            n_jobs=self.n_jobs,
            split=True,
        )
        return coef, bias


def path_counts(taxonomy: Taxonomy | None, classes: Labels) -> Matrix:
    """Return how many nodes of each distinct branch lie on each class's path: (c, branches)."""
    own = np.eye(len(classes))
    if taxonomy is None:
        return own
    ancestors = Ancestors(taxonomy, taxonomy._find(classes))
    under = ancestors.probabilities(own)
    inner = under[:, ancestors.classes].sum(axis=0) > 1  # such a class hangs below its own node
    under = np.hstack([under, own[:, inner]])
    branches, counts = np.unique(under[:, ~under.all(axis=0)], axis=1, return_counts=True)
    return np.asarray(branches * counts)
