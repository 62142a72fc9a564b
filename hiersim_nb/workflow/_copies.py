"""Photographs known by their content: counted once in training, and left out of a test."""

import hashlib
import os
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import _safe_indexing

from .._core.arrays import dense_rows, in_batches, scratch_matrix
from .._core.estimators import Model
from .._core.messages import log, quote_some
from .._core.sketches import as_matrix, tells_apart
from .._core.trees import loosely
from ..datasets.reading import Dataset
from ..decision.hierarchical import HierarchicalClassifier
from ..errors import InputError
from ._data import paths_or_positions


def file_digest(image: object) -> int | None:
    """Return 64 bits of a SHA-256 of the file, or None if this is no file."""
    if not (isinstance(image, str | os.PathLike) and os.path.isfile(image)):  # noqa: PTH113
        return None
    with Path(image).open("rb") as file:
        return int.from_bytes(hashlib.file_digest(file, "sha256").digest()[:8], signed=True)


def row_digests(X: Any) -> list[int | None]:
    """Return that for each row of features, or None for a row that may recur by chance."""
    matrix, digests = as_matrix(X), list[int | None]()
    for some in [] if matrix is None else in_batches(np.arange(matrix.shape[0])):
        rows = dense_rows(matrix, some).astype("<f4", order="C")
        for row, telling in zip(rows, tells_apart(rows), strict=True):
            digest = hashlib.sha256(row.tobytes()).digest()[:8]
            digests.append(int.from_bytes(digest, signed=True) if telling else None)
    return digests


def same_label(a: Any, b: Any) -> bool:
    if isinstance(a, list):
        return set(map(loosely, a)) == set(map(loosely, b))
    return loosely(a) == loosely(b)


def some_rows(photos: Dataset, rows: Sequence[int]) -> Dataset:
    """Return the paths, labels and groups of these rows."""
    return replace(
        photos,
        paths=list(_safe_indexing(photos.paths, rows)),
        labels=[photos.labels[k] for k in rows],
        groups=photos.groups and [photos.groups[k] for k in rows],
    )


def _distinct(photos: Dataset, digests: list[int | None]) -> list[int]:
    """Return the first row of each digest, unless its rows disagree."""
    copies, labels = defaultdict(list), photos.labels
    for row, digest in enumerate(digests):
        copies[digest or (row,)].append(row)
    names = paths_or_positions(photos.paths, len(photos))
    kept, torn = [], []
    for first, *others in copies.values():
        if all(same_label(labels[first], labels[k]) for k in others):
            kept.append(first)
        else:
            torn += [str(names[k]) for k in [first, *others]]
    message = f"{len(torn)} copies whose labels disagree: {quote_some(torn)}."
    if not kept:
        raise InputError(f"There is nothing to learn from but {message}")
    if torn:
        warnings.warn(f"Left out {message}", stacklevel=1)
    if repeats := len(photos) - len(kept) - len(torn):
        log.info(f"{repeats} photographs are copies of others, and count once.")
    return kept


def without_copies(photos: Dataset) -> Dataset:
    """Return the photographs with each file's content once."""
    if type(photos) is not Dataset:  # features, whose paths are only names
        return photos
    kept = _distinct(photos, list(map(file_digest, paths_or_positions(photos.paths, len(photos)))))
    return photos if len(kept) == len(photos) else some_rows(photos, kept)


def without_copied_rows(photos: Dataset, X: Any) -> tuple[Dataset, Any]:
    """Return the photographs and their features `X`, with each row of those once."""
    if len(kept := _distinct(photos, row_digests(X) or [None] * len(photos))) == len(photos):
        return photos, X
    if not isinstance(X, np.memmap):
        return some_rows(photos, kept), _safe_indexing(X, kept)
    rest = scratch_matrix(len(kept), X.shape[1], X.dtype)
    for place, row in enumerate(kept):
        rest[place] = X[row]
    return some_rows(photos, kept), rest


def remember_training(estimator: Any, images: Sequence[Any], X: Any) -> None:
    digests = filter(None, [*map(file_digest, images), *row_digests(X)])
    estimator.report_.digests = np.unique(np.array(list(digests), np.int64))


def was_trained_on(estimator: Any, images: Sequence[Any], X: Any) -> NDArray[np.bool]:
    """Return that for each of the images, given the features `X` that the estimator takes."""
    seen = np.zeros(len(images), bool)
    known = estimator.report_.digests if isinstance(estimator, Model) else None
    if known is not None and len(known):
        for found in filter(None, [list(map(file_digest, images)), row_digests(X)]):
            digests = [digest or 0 for digest in found]
            seen |= known[np.searchsorted(known, digests).clip(max=len(known) - 1)] == digests
    if isinstance(estimator, HierarchicalClassifier):
        seen |= estimator._in_reference(X)
    return seen
