"""Conversions between lists of tags and 0/1 matrices."""

import re
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse
from sklearn.utils.multiclass import check_classification_targets

from ..errors import InputError
from .arrays import dense_rows
from .types import Indices, Labels, TagMatrix, TagsLike


def tag_form(Y: TagsLike) -> str:
    """Return "lists", "matrix", "frame", "sparse" or "labels". Nested numbers are a matrix."""
    if Y is None:
        raise InputError("A tagger requires y to be passed, but the target y is None.")
    if issparse(Y):
        return "sparse"
    if isinstance(Y, pd.DataFrame):
        return "frame"
    rows = Y if isinstance(Y, Sequence) else np.asarray(Y)
    if isinstance(Y, str) or (isinstance(rows, np.ndarray) and rows.ndim == 0) or len(rows) == 0:
        raise InputError("Expected the tags of one or more images.")
    if isinstance(rows, np.ndarray) and rows.ndim == 2 and rows.dtype.kind in "biuf":
        return "matrix"
    nested = [isinstance(row, Collection) and not isinstance(row, str) for row in rows]
    if all(nested):
        return "lists" if all(isinstance(tag, str) for row in rows for tag in row) else "matrix"
    if any(nested) or any(isinstance(row, str) and re.search(r"[\s,;|]|^$", row) for row in rows):
        raise InputError("Give each image's tags as a list, like ['sky', 'sea'], or [] for none.")
    return "labels"


def zero_one_matrix(Y: TagsLike) -> TagMatrix:
    try:
        matrix = dense_rows(Y if np.ndim(Y) == 2 else list(Y))
        matrix = matrix if matrix.dtype == np.bool else matrix.astype(float)
    except (TypeError, ValueError):
        matrix = np.empty(0)
    if matrix.ndim != 2 or matrix.size == 0 or not np.all((matrix == 0) | (matrix == 1)):
        raise InputError("Tags must be a matrix of 0 and 1, or a list of strings for each image.")
    return matrix.astype(np.bool)


def indicator_matrix(lists: Collection[Iterable[str]], tags: Sequence[str]) -> TagMatrix:
    """Return which of `tags` each list holds."""
    column = {tag: t for t, tag in enumerate(tags)}
    Y = np.zeros((len(lists), len(tags)), dtype=np.bool)
    for i, row in enumerate(lists):
        Y[i, [column[tag] for tag in row if tag in column]] = True
    return Y


def to_tag_matrix(Y: TagsLike) -> tuple[TagMatrix, Labels, str]:
    """Return the 0/1 matrix, the names of the tags, and the form of `Y`."""
    form = tag_form(Y)
    if form == "labels":
        check_classification_targets(Y)
        classes, codes = np.unique(np.asarray(Y), return_inverse=True)
        columns = [1] if len(classes) == 2 else np.arange(len(classes))  # two need only one tag
        return codes[:, None] == columns, classes, form
    if form == "lists":
        if not (tags := sorted({tag for row in Y for tag in row})):
            raise InputError("No image has a tag.")
        return indicator_matrix(Y, tags), np.array(tags), form
    matrix = zero_one_matrix(Y)
    return matrix, np.asarray(Y.columns if form == "frame" else range(matrix.shape[1])), form


def from_tag_matrix(Y: TagMatrix, classes: Labels, form: str, order: Indices) -> TagsLike:
    """Undo `to_tag_matrix`. Row i of `order` is the order in which to list the tags of image i."""
    if form == "labels":
        return classes[Y[:, 0].astype(int) if len(classes) == 2 else Y.argmax(axis=1)]
    if form == "lists":
        return [classes[ranked[row[ranked]]].tolist() for row, ranked in zip(Y, order, strict=True)]
    if form == "frame":
        return pd.DataFrame(Y.astype(int), columns=classes)
    return csr_array(Y.astype(int)) if form == "sparse" else Y.astype(int)
