"""Training any scikit-learn classifier, and reading its scores."""

from contextlib import suppress
from copy import copy
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.utils import _safe_indexing

from .._core.arrays import centre_rows, spread_out
from .._core.estimators import final_estimator, fit_copy, last_step, score_matrix
from .._core.types import Features, Indices, Labels, Matrix
from ..errors import InputError


class _Numbered(NamedTuple):
    """A classifier that was trained on the positions of its classes."""

    estimator: BaseEstimator
    classes_: Labels


def fit_given(
    estimator: BaseEstimator, X: Features, y: Labels, groups: ArrayLike | None
) -> BaseEstimator:
    """Return a trained copy. An `SVC` is set to score classes, and not pairs of them.

    Some classifiers, such as XGBoost, take only the labels 0 to c - 1, while others need the real
    ones, for class weights or a tree. No tag tells them apart, so numbers come second.
    """
    pairwise = [key for key in estimator.get_params() if key.endswith("decision_function_shape")]
    estimator = clone(estimator).set_params(**dict.fromkeys(pairwise, "ovr"))
    try:
        return fit_copy(estimator, X, y, groups)
    except ValueError:
        classes, codes = np.unique(y, return_inverse=True)
        with suppress(ValueError):
            return _Numbered(fit_copy(estimator, X, codes, groups), classes)
        raise


def scores_of(member: BaseEstimator, X: Features, classes: Labels) -> Matrix:
    """Return a fitted classifier's scores, with a column for each of `classes`.

    A class that it has not seen gets the lowest score of the row.
    """
    estimator = member.estimator if isinstance(member, _Numbered) else member
    if not hasattr(estimator, "decision_function") and not hasattr(estimator, "predict_proba"):
        raise InputError(f"{type(estimator).__name__} has no decision_function or predict_proba.")
    if getattr(final_estimator(estimator), "decision_function_shape", None) == "ovo":
        last, X = last_step(estimator, X)  # it was frozen, or a search chose that
        estimator = copy(last).set_params(decision_function_shape="ovr")
    if hasattr(estimator, "decision_function"):
        own = score_matrix(estimator.decision_function(X))
    else:
        own = np.log(np.asarray(estimator.predict_proba(X), dtype=np.float64) + 1e-4)
    if own.shape[1] != len(member.classes_) or not np.isfinite(own).all():
        raise InputError(f"{type(estimator).__name__} must give one finite score for each class.")
    scores = np.repeat(own.min(axis=1, keepdims=True), len(classes), axis=1)
    scores[:, np.searchsorted(classes, member.classes_)] = own
    return scores


def scale_ratio(
    final: BaseEstimator, member: BaseEstimator, X: Features, train: Indices, classes: Labels
) -> float:
    """Return how much wider the `final` model's scores spread than those of a fold's `member`.

    A search may choose another penalty in each fold, and so give scores on another scale.
    """
    some = _safe_indexing(X, spread_out(train, 500))
    scores = (centre_rows(scores_of(model, some, classes)) for model in [final, member])
    wide, narrow = (float((F - F.mean(axis=0)).std()) for F in scores)
    return wide / narrow if wide and narrow else 1.0
