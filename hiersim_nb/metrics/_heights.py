"""The height and the rank of each answer, from which all measures of a classifier are built."""

import warnings
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from .._core.arrays import Features, Indices, Labels, Matrix, Vector
from .._core.estimators import model_scores, score_matrix
from .._core.messages import quote_some
from .._core.options import check_integer
from .._core.trees import label_text, loosely
from .._core.validation import check_taxonomy
from ..errors import InputError
from ..taxonomy.tree import Taxonomy


def label_array(labels: Any, name: str) -> Labels:
    array = np.asarray(labels, dtype=object)
    if array.ndim != 1 or len(array) == 0:
        raise InputError(
            f"{name} must be a list of one or more labels, not of shape {array.shape}."
        )
    return array


def _as_answered(names: Labels, answers: Indices) -> Indices:
    """Return each name's own position, or that of the one answer that is another spelling of it."""
    positions, spellings = np.arange(len(names)), defaultdict(list)
    for k in answers:
        spellings[loosely(names[k])].append(k)
    for k in np.setdiff1d(positions, answers):
        if len(same := spellings[loosely(names[k])]) == 1:
            positions[k] = same[0]
    if merged := [f"{names[k]} / {names[j]}" for k, j in enumerate(positions) if j != k]:
        message = f"Counted as one class: {quote_some(merged)}. If they differ, give the taxonomy."
        warnings.warn(message, stacklevel=5)
    return positions


def answer_heights(truth: Labels, answers: Labels, taxonomy: Taxonomy | None) -> Indices:
    """Return the height of each answer against its truth; the two shapes broadcast."""
    codes, names = pd.factorize(
        np.array([label_text(x) for x in [*truth.flat, *answers.flat]], object)
    )
    rows = codes[: truth.size].reshape(truth.shape)
    columns = codes[truth.size :].reshape(answers.shape)
    if taxonomy is None:
        return np.asarray(_as_answered(names, np.unique(columns))[rows] != columns, dtype=np.intp)
    check_taxonomy(taxonomy)
    heights = np.rint(taxonomy.cost_matrix(names) * taxonomy.height)
    return np.asarray(heights[rows, columns], dtype=np.intp)


def paired_labels(y_true: Any, y_pred: Any) -> tuple[Labels, Labels]:
    truth, answers = label_array(y_true, "y_true"), label_array(y_pred, "y_pred")
    if len(truth) != len(answers):
        raise InputError(f"There are {len(truth)} true labels but {len(answers)} predictions.")
    return truth, answers


def prediction_heights(y_true: Any, y_pred: Any, taxonomy: Taxonomy | None) -> Indices:
    return answer_heights(*paired_labels(y_true, y_pred), taxonomy)


def scored_heights(
    y_true: Any, scores: Any, classes: Any, taxonomy: Taxonomy | None
) -> tuple[Matrix, Indices]:
    """Return the scores, and the height that each class would have as the answer: both (n, c)."""
    truth, names = label_array(y_true, "y_true"), label_array(classes, "classes")
    matrix = score_matrix(scores)
    if matrix.shape != (len(truth), len(names)) or np.isnan(matrix).any():
        raise InputError(
            f"scores must be {len(truth)} x {len(names)} without NaN; got {matrix.shape}."
        )
    return matrix, answer_heights(truth[:, None], names, taxonomy)


def reciprocal_ranks(scores: Matrix, heights: Indices) -> Vector:
    true_score = np.where(heights == 0, scores, -np.inf).max(axis=1, keepdims=True)
    return np.asarray((heights == 0).any(axis=1) / (scores >= true_score).sum(axis=1))


def rank_columns(scores: Matrix, k: int) -> Indices:
    """Return the columns of each row's `k` highest scores. Ties go to the first, as in argmax."""
    check_integer("k", k)
    return np.argsort(-scores, axis=1, kind="stable")[:, :k]


def top_heights(scores: Matrix, heights: Indices, k: int) -> Indices:
    return np.take_along_axis(heights, rank_columns(scores, k), axis=1)


def measure_images(
    model: Any, X: Features, y: Any, taxonomy: Taxonomy | None, groups: Any = None
) -> pd.DataFrame:
    """Return the three measures for each test image, indexed by its group."""
    heights = prediction_heights(y, model.predict(X), taxonomy)
    ranks = np.full(len(y), np.nan)
    if hasattr(model, "decision_function") or hasattr(model, "predict_proba"):
        ranks = reciprocal_ranks(
            *scored_heights(y, model_scores(model, X), model.classes_, taxonomy)
        )
    columns = {"accuracy": heights == 0, "hierarchical_loss": heights, "ranking_precision": ranks}
    units = np.arange(len(y)) if groups is None else groups
    return pd.DataFrame(columns, pd.Index(units, name="group"), dtype=float)
