"""Photographs known by their content: counted once in training, and left out of a test.

A file's digest survives a change of machine or precision. That of its row of features survives a
change of metadata, and serves files of features. A digest of 0 says that nothing is known.
"""

import hashlib
import os
import warnings
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from .._core.arrays import dense_rows, in_batches, tells_apart
from .._core.estimators import Model
from .._core.messages import log, quote_some
from .._core.trees import loosely
from .._core.types import Features
from .._core.validation import as_matrix
from .._io.files import file_sha256
from ..datasets.reading import Dataset
from ..decision.hierarchical import HierarchicalClassifier
from ..errors import InputError


def file_digest(image: object) -> int:
    """Return 64 bits of the SHA-256 of a file, if it is one that has any content."""
    if not isinstance(image, str | os.PathLike) or not os.access(image, os.R_OK):
        return 0
    if not Path(image).is_file() or not Path(image).stat().st_size:
        return 0
    return int.from_bytes(file_sha256(image)[:8], signed=True)


def _row_digests(X: Features, n: int) -> list[int]:
    """A row with few different values, such as zeros and ones, may recur by chance."""
    if (matrix := as_matrix(X)) is None:
        return [0] * n
    found = []
    for some in in_batches(np.arange(n)):
        rows = dense_rows(matrix, some).astype("<f4", order="C")
        for row, telling in zip(rows, tells_apart(rows), strict=True):
            digest = hashlib.sha256(row.tobytes()).digest()[:8]
            found.append(int.from_bytes(digest, signed=True) if telling else 0)
    return found


def digests(data: Dataset, X: Features) -> NDArray[np.int64]:
    """Return all that is known of some photographs with the features `X`, as two rows."""
    files = list(map(file_digest, data.paths)) if data.features is None else [0] * len(data)
    return np.array([files, _row_digests(X, len(data))], np.int64)


def are_among(found: NDArray[np.int64], known: NDArray[np.int64]) -> NDArray[np.bool]:
    """Return whether each photograph has one of the `known` digests, which are sorted."""
    nearest = known[np.searchsorted(known, found).clip(max=len(known) - 1)]
    return np.asarray(((nearest == found) & (found != 0)).any(axis=0))


def _spelled(label: object) -> object:
    return frozenset(map(loosely, label)) if isinstance(label, list) else loosely(label)


def without_copies(data: Dataset, sizes: list[int]) -> Dataset:
    """Return the first of each set of copies. The rows come from sources of these `sizes`.

    If copies within one source disagree on their label, nobody knows which is right, and all are
    left out. Between sources that is an error, since one is likely a correction of the other.
    A label from a review is one for certain, and the last of those wins.
    """
    if data.features is None:
        keys = list(map(file_digest, data.paths))
    else:
        keys = _row_digests(data.features, len(data))
    copies, source, names = defaultdict(list), np.repeat(range(len(sizes)), sizes), data._names
    for row, key in enumerate(keys):
        copies[key or (row,)].append(row)
    kept, torn, picked, labels = [], [], data._picked, list(data.labels)
    for first, *others in copies.values():
        differing = [k for k in others if _spelled(labels[k]) != _spelled(labels[first])]
        if reviewed := [k for k in [first, *others] if picked[k]]:
            labels[first] = labels[reviewed[-1]]
        if reviewed or not differing:
            kept.append(first)
        elif source[last := differing[-1]] == source[first]:
            torn += [names[k] for k in [first, *others]]
        else:
            raise InputError(
                f"{names[last]} is given twice: as {data.labels[last]!r}, and before that in "
                f"{names[first]} as {data.labels[first]!r}. Correct or remove one."
            )
    message = f"{len(torn)} copies whose labels disagree: {quote_some(torn)}."
    if torn and not kept:
        raise InputError(f"There is nothing to learn from but {message}")
    if torn:
        warnings.warn(f"Left out {message}", stacklevel=1)
    if repeats := len(data) - len(kept) - len(torn):
        log.info(f"{repeats} photographs are copies of others, and count once.")
    return replace(data, labels=labels)._take(kept)


def trained_on(last: BaseEstimator, data: Dataset, X: Features) -> NDArray[np.bool]:
    """Return whether each photograph was trained on, by its file and any features `X`."""
    seen = np.zeros(len(data), bool)
    if isinstance(last, Model) and (known := last.report_.digests) is not None and len(known):
        seen |= are_among(digests(data, X), known)
    if isinstance(last, HierarchicalClassifier) and X is not None:  # `train` may not have fitted it
        seen |= last._in_reference(X)
    return seen


def new_rows(last: BaseEstimator, data: Dataset, X: Features) -> Dataset:
    """Return the photographs that were not trained on, with their features."""
    return replace(data, features=X)._take(np.flatnonzero(~trained_on(last, data, X)).tolist())


def check_random(data: Dataset) -> None:
    if chosen := {"informative", "audit"}.intersection(data._picked):
        raise InputError(
            f"These labels were picked as {min(chosen)}, and so are no random sample. "
            "Label one with hiersim review --pick random."
        )
