"""Checks of features, labels, costs and seeds."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ..errors import InputError
from .messages import quote_some
from .options import check_number, check_option
from .trees import spellings
from .types import Features, Indices, Labels, LabelsLike, Matrix, Seed


def make_rng(seed: Seed) -> np.random.RandomState:
    with as_input_error("random_state: "):
        return cast(np.random.RandomState, check_random_state(seed))


@contextmanager
def as_input_error(prefix: str = "") -> Iterator[None]:
    """Pass on the refusal of one of scikit-learn's checks as ours."""
    try:
        yield
    except ValueError as error:
        raise InputError(f"{prefix}{error}") from error


def check_features(estimator: BaseEstimator, X: Features, **options: object) -> Features:
    """Return an array or a sparse matrix of floats, without copying what already is one."""
    accepted = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}
    with as_input_error():
        return validate_data(estimator, X, **accepted | options)


def as_matrix(X: object) -> Features | None:
    """Return `X` as a matrix of finite numbers, or None if it is something else, such as paths."""
    try:
        return check_array(X, accept_sparse="csr", dtype=[np.float64, np.float32])
    except (TypeError, ValueError):
        return None


def check_magnitude(X: Features) -> None:
    values = X.data if issparse(X) else X
    top = max(values.max(initial=0), -values.min(initial=0))
    if top > np.sqrt(np.finfo(X.dtype).max / X.shape[1]):
        raise InputError(f"Features as large as {top:.0e} overflow when squared. Scale them down.")


def check_new_features(estimator: BaseEstimator, X: Features) -> Features:
    """Return `X` if the estimator is fitted, and was fitted on features like these."""
    check_is_fitted(estimator)
    return check_features(estimator, X, reset=False)


def check_no_gaps(y: ArrayLike | None) -> None:
    if y is not None and len(gaps := np.flatnonzero(pd.isna(np.asarray(y, dtype=object)))):
        raise InputError(f"Input y contains NaN or None: no label at position {gaps[0]}.")


def one_spelling(y: Labels, known: LabelsLike = ()) -> Labels:
    """Spell alike the labels that differ only in case and the like, for a model without a tree."""
    if y.dtype.kind not in "OU":
        return y
    spelling = spellings(labels := y.tolist(), known)
    return np.array([spelling[label] for label in labels], object if y.dtype == object else str)


def class_labels(estimator: BaseEstimator, y: Labels, known: LabelsLike = ()) -> Labels:
    """Check the labels. Spellings of one name, or of one node of the tree, become one class."""
    if y.dtype == object and len({isinstance(label, str) for label in y}) > 1:
        raise InputError("The labels are a mixture of text and numbers. Make them all text.")
    with as_input_error():  # twice, or it warns of a regression where classes have one photograph
        check_classification_targets(np.tile(y, 2))
    if (tree := getattr(estimator, "taxonomy", None)) is not None:
        check_taxonomy(tree)
        return np.asarray(tree._directory.one_spelling(y, known))
    if not len(known) and isinstance(cost := getattr(estimator, "cost", None), pd.DataFrame):
        known = cost.index
    return one_spelling(y, known)


def with_prototypes(estimator: BaseEstimator, classes: Labels) -> Labels:
    """Return the `classes`, or if the estimator has prototypes, all that those are for."""
    if (given := estimator.prototypes) is None:
        return classes
    check_option("prototypes", given, pd.DataFrame, lambda x: x.index.is_unique, "a row a class")
    if missing := [name for name in classes.tolist() if name not in given.index]:
        raise InputError(f"prototypes needs a row for {quote_some(missing)}.")
    return np.unique(np.array(given.index.tolist()))


def check_training_data(
    estimator: BaseEstimator, X: Features, y: ArrayLike
) -> tuple[Features, Labels, Indices]:
    """Return the features, the sorted classes, and each row's class as a number."""
    order = None if isinstance(X, np.memmap) else "C"  # the solvers read row by row
    check_no_gaps(y)
    X, labels = check_features(estimator, X, y=y, order=order)
    check_magnitude(X)
    classes, codes = np.unique(class_labels(estimator, labels), return_inverse=True)
    if len(classes) < 2:
        raise InputError(f"Training needs two classes or more, but got one class: {classes[0]}.")
    return X, classes, codes


def check_taxonomy(taxonomy: object) -> None:
    # By its methods and not by isinstance, which fails for a class that a notebook redefines.
    if not hasattr(taxonomy, "cost_matrix"):
        raise InputError(
            f"taxonomy must be a Taxonomy, not {type(taxonomy).__name__}. "
            "Make one with Taxonomy.read or Taxonomy.from_dict."
        )


def check_cost(cost: ArrayLike, n_classes: int) -> Matrix:
    """Return `cost` as an array, if it is a cost matrix for this many classes."""
    try:
        matrix = np.asarray(cost, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"Every cost must be a number: {error}.") from None
    if matrix.shape != (n_classes, n_classes):
        raise InputError(f"cost must be {n_classes} x {n_classes}, but has shape {matrix.shape}.")
    if not np.isfinite(matrix).all() or (matrix < 0).any():
        raise InputError("Every cost must be a finite number, and none may be negative.")
    if matrix.diagonal().any():
        raise InputError("The diagonal of cost must be zero: a right answer costs nothing.")
    return matrix


def check_problem(Z: Matrix, y: Indices, cost: Matrix, mu: float) -> tuple[Matrix, Indices, Matrix]:
    """Return the data of eq. 11 as arrays."""
    with as_input_error():
        Z, y = check_array(Z, dtype=[np.float64, np.float32], input_name="Z"), np.asarray(y)
    n, c = Z.shape
    if y.shape != (n,) or y.dtype.kind not in "iu" or y.min() < 0 or y.max() >= c:
        raise InputError(f"y must hold an integer from 0 to {c - 1} for each of the {n} rows of Z.")
    check_number("mu", mu, 0, 1)
    return Z, y.astype(np.intp), np.ascontiguousarray(check_cost(cost, c))
