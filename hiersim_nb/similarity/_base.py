"""The costs among classes, and the base class of the classifiers that tune a penalty."""

import warnings
from collections.abc import Callable
from copy import copy
from functools import partial
from typing import ClassVar, Literal, TypeAlias

import numpy as np
import pandas as pd
from attrs import define, field
from numpy.typing import ArrayLike

from .._core.arrays import narrowed
from .._core.cross_validation import CrossValidation, make_folds, search_scale, searching
from .._core.estimators import ScoreClassifier
from .._core.messages import quote_some
from .._core.options import check_choice, check_positive
from .._core.standardising import Standardised
from .._core.trees import flat_tree, label_text
from .._core.types import Features, Indices, Labels, Matrix, Seed
from .._core.validation import check_cost, check_taxonomy, check_training_data, make_rng
from ..errors import InputError
from ..taxonomy.tree import Taxonomy
from .embedding import MAX_SWEEPS, SolverOptions

ROUGH_TOL = 1e-2  # enough to compare settings
Settings: TypeAlias = tuple[float, ...]  # a value for each attribute that a method has `_tuned`
Losses: TypeAlias = Callable[[list[Settings]], list[float]]


def class_cost(classes: Labels, taxonomy: Taxonomy | None, cost: pd.DataFrame | None) -> Matrix:
    """Return the costs among `classes`, in [0, 1], from a tree, from a table or from neither.

    A table has the truth in its rows, and need not be symmetric. Costs above 1 are scaled down.
    """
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


def standardised_folds(
    X: Features, y: Indices, n_folds: int, groups: ArrayLike | None, rescale: bool
) -> list[tuple[Standardised, Indices]]:
    """Return each fold's training rows, standardised, with its held-out rows."""
    X = narrowed(X)  # linear models see only the rows' dot products
    folds = [(Standardised(X, a, rescale), b) for a, b in make_folds(y, n_folds, groups)]
    if not folds:
        message = "No class has a row to spare for validation, so nothing is tuned."
        warnings.warn(message, stacklevel=4)
    return folds


@define(slots=False, eq=False, repr=False, kw_only=True)
class TunedClassifier(ScoreClassifier):
    """A classifier whose penalty is chosen by the held-out cost of its mistakes.

    The learned similarity and its rivals all inherit from it, so that none is tuned better.
    """

    _saved = tuple[str, ...](["cost_", "C_", "cv_results_"])  # annotated, it would be a parameter
    _tuned: ClassVar[tuple[str, ...]] = ("C_",)
    _first_penalty: ClassVar[float | None] = None  # where the search starts; None: by class size

    taxonomy: Taxonomy | None = field(default=None, kw_only=False)
    cost: pd.DataFrame | None = None
    C: float | Literal["auto"] = "auto"
    rescale: bool | Literal["auto"] = "auto"
    cv: int = 3
    tol: float = 1e-3
    random_state: Seed = 0
    n_jobs: int | None = -1
    verbose: bool = False

    def _train(self, features: Standardised, y: Indices, options: SolverOptions) -> None:
        """Train on the rows of `features`, whose classes are `y`, at the penalty `C_`."""
        raise NotImplementedError

    def _raw_scores(self, X: Features, rows: Indices | None = None) -> Matrix:
        """Return the scores of these `rows`, by default all, before any calibration."""
        raise NotImplementedError

    def _scores(self, X: Features) -> Matrix:
        return self._raw_scores(X)

    def _prepare(self) -> None:
        """Check further parameters, and set the attributes that validation needs or may change."""

    def _validates(self) -> bool:
        return self.C == "auto"

    def _calibrate(self, y: Indices, held_out: Matrix) -> Matrix:
        """Learn from raw held-out scores, and return them as final ones."""
        return held_out

    def _loss(self, y: Indices, held_out: Matrix) -> float:
        return mean_cost(self.cost_, y, self._calibrate(y, held_out))

    def _choose(self, losses: Losses, y: Indices) -> Settings:
        """Set the `_tuned` attributes to the values with the least loss, and return those."""
        if self.C == "auto":
            size = len(y) / len(self.cost_)  # small classes need more to reach the same scores
            start = self._first_penalty or (0.25 if size >= 16 else 1.0 if size >= 6 else 4.0)
            tried = search_scale(lambda penalties: losses([(C,) for C in penalties]), start)
            self.C_: float = next(iter(tried))
            self.cv_results_ = {"C": sorted(tried), "mean_cost": [tried[C] for C in sorted(tried)]}
        return (self.C_,)

    def _fit(self, X: Features, y: ArrayLike, groups: ArrayLike | None) -> Matrix | None:
        check_positive(tol=self.tol, **({} if self.C == "auto" else {"C": self.C}))
        check_choice("rescale", self.rescale, ["auto", True, False])
        X, self.classes_, codes = check_training_data(self, X, y)
        self.cost_ = class_cost(self.classes_, self.taxonomy, self.cost)
        self.C_ = 1.0 if self.C == "auto" else self.C
        self.cv_results_ = {}
        self._prepare()
        rescale = self.C == "auto" if self.rescale == "auto" else self.rescale
        seed = make_rng(self.random_state).randint(2**31 - 1)
        rough = SolverOptions(ROUGH_TOL, 1000, seed, final=False)

        def fold_scores(train: Standardised, rows: Indices, settings: Settings) -> Matrix:
            model = copy(self)
            model.__dict__.update(zip(self._tuned, settings, strict=True))
            model._train(train, codes[train.rows], rough)
            return model._raw_scores(train.X, rows)

        held_out = None
        if self._validates() and (folds := standardised_folds(X, codes, self.cv, groups, rescale)):
            with searching("Choosing C", self.verbose) as progress:
                validation = CrossValidation(fold_scores, folds, codes, self.n_jobs, progress)
                chosen = self._choose(partial(validation.losses, self._loss), codes)
                [held_out] = validation.held_out(chosen)
            held_out = self._calibrate(validation.truth, held_out)
        options = SolverOptions(self.tol, MAX_SWEEPS, seed, self.n_jobs, self.verbose)
        self._train(Standardised(X, np.arange(len(codes)), rescale), codes, options)
        return held_out
