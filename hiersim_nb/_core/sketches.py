"""Narrow copies of features that keep their distances."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.utils import check_array

from .arrays import Features, Indices, Matrix, dense_rows, in_batches

_WIDTH = 512


def sketch(X: Features, rows: Indices | None = None) -> Matrix:
    """Return some rows of `X`, by default all, as an array of at most 512 columns."""
    rows, d = np.arange(X.shape[0]) if rows is None else rows, X.shape[1]
    if d <= _WIDTH:
        return dense_rows(X, rows)
    # Model files hold sketches, so the signs come from the generator whose stream is frozen.
    signs = np.random.RandomState(0).choice(np.array([-1, 1], np.float32), d)
    folding = csr_array((signs, (np.arange(d), np.arange(d) % _WIDTH)))
    return np.concatenate([dense_rows(X[some] @ folding) for some in in_batches(rows, 2048)])


def sketches(X: Features, parts: Sequence[Indices]) -> Iterator[Matrix]:
    """Yield the sketch of each part. The rows may be far away, so many are fetched at once."""
    starts = np.cumsum([0, *map(len, parts)])[:-1] * X.shape[1] // 2**23
    for trip in np.unique(starts):
        own = [parts[k] for k in np.flatnonzero(starts == trip).tolist()]
        yield from np.split(sketch(X[np.concatenate(own)]), np.cumsum(list(map(len, own)))[:-1])


def as_matrix(X: Any) -> Features | None:
    """Return `X` as a matrix of finite numbers, or None if it is something else, such as paths."""
    try:
        return check_array(X, accept_sparse="csr", dtype=[np.float64, np.float32])
    except (TypeError, ValueError):
        return None


def tells_apart(X: Matrix) -> NDArray[np.bool]:
    """Return whether each row has so many different values that it would not recur by chance."""
    values = np.sort(X[:, :: 1 + X.shape[1] // 1024], axis=1)
    return np.asarray(np.count_nonzero(np.diff(values, axis=1), axis=1) >= 7)


def spread_out(rows: Indices, most: int) -> Indices:
    """Return at most this many of the rows, evenly spaced."""
    return rows[:: max(1, math.ceil(len(rows) / most))]
