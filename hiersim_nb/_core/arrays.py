"""The rows of a large matrix: in batches, in a file, or as narrow sketches."""

import math
import shutil
import tempfile
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.linalg import qr
from scipy.sparse import csr_array, issparse

from ..errors import InputError
from .types import Features, Indices, Matrix, Vector

WIDEST_BLOCK = 1200  # columns
_SKETCH_WIDTH = 512
_IN_MEMORY = 2**29  # bytes


def even_slices(n: int, most: int) -> list[slice]:
    """Cut `range(n)` into one slice, or an even number of equal ones of at most this length."""
    count = 1 if n <= most else 2 * math.ceil(n / (2 * most))  # two cores finish together
    return [slice(n * k // count, n * (k + 1) // count) for k in range(count)]


def in_batches(items: Any, size: int = 256) -> list[Any]:
    """Cut a list or an array into batches of this size, and a last that may be smaller."""
    return [items[start : start + size] for start in range(0, len(items), size)]


def spread_out(rows: Indices, most: int) -> Indices:
    """Return at most this many of the rows, evenly spaced."""
    return rows[:: max(1, math.ceil(len(rows) / most))]


def scratch_matrix(n: int, d: int, dtype: DTypeLike = np.float32) -> Matrix:
    """Return an empty matrix. A large one is mapped from a file, which goes with the process."""
    if (size := n * d * np.dtype(dtype).itemsize) <= _IN_MEMORY:
        return np.empty((n, d), dtype)
    if size > shutil.disk_usage(folder := tempfile.gettempdir()).free:
        raise InputError(
            f"{n:,} rows of {d:,} features need {size / 1e9:,.1f} GB, more than is free in "
            f"{folder}. Set TMPDIR to a folder on a larger disk."
        )
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, dtype, "w+", shape=(n, d))


def dense_rows(X: Features, rows: Indices | slice | None = None) -> Matrix:
    """Return some rows of a dense or sparse matrix, by default all, as an array."""
    part = X if rows is None else X[rows]
    return np.asarray(part.toarray() if issparse(part) else part)


def centre_rows(X: Matrix) -> Matrix:
    """Subtract from each row its mean, which is the product X J."""
    return np.asarray(X - X.mean(axis=1, keepdims=True))


def linear_scores(
    X: Features, coef: Matrix, intercept: Vector, rows: Indices | None = None
) -> Matrix:
    """Return `X[rows] @ coef.T + intercept` in float64, converting only a block at a time."""
    rows = np.arange(X.shape[0]) if rows is None else rows
    scores = np.empty((len(rows), len(coef)))
    for block in even_slices(len(rows), 512):
        scores[block] = X[rows[block]] @ coef.T + intercept
    return scores


def narrowed(X: Features) -> Features:
    """Return very wide rows in as many columns as there are rows, with the same dot products."""
    if issparse(X) or X.shape[1] <= max(2 * X.shape[0], 6144):
        return X
    return np.ascontiguousarray(qr(X.T, mode="raw", check_finite=False)[1].T)


def sketch(X: Features, rows: Indices | None = None) -> Matrix:
    """Return some rows, by default all, folded to 512 columns. Distances change by about 3%."""
    rows, d = np.arange(X.shape[0]) if rows is None else rows, X.shape[1]
    if d <= _SKETCH_WIDTH:
        return dense_rows(X, rows)
    # A count sketch. Model files hold some, so the signs come from the generator that is frozen.
    signs = np.random.RandomState(0).choice(np.array([-1, 1], np.float32), d)
    folding = csr_array((signs, (np.arange(d), np.arange(d) % _SKETCH_WIDTH)))
    return np.concatenate([dense_rows(X[some] @ folding) for some in in_batches(rows, 2048)])


def tells_apart(X: Matrix) -> NDArray[np.bool]:
    """Return whether each row has so many different values that it would not recur by chance."""
    values = np.sort(X[:, :: 1 + X.shape[1] // 1024], axis=1)
    steps = np.count_nonzero(np.diff(values, axis=1), axis=1)
    # Two small pictures can have the same dozen words: few columns, and few values in those.
    dense = np.count_nonzero(values, axis=1) >= min(40, X.shape[1] - 1)
    return np.asarray(steps >= np.where(dense, 7, 13))


def block_ends(X: Features) -> list[int]:
    """Return where each block of columns ends. Unless there are two to eight, all are one."""
    rows = dense_rows(X, np.arange(0, X.shape[0], 1 + X.shape[0] // 256))
    # Where blocks of constant length meet, the running sum of squares is the same in every row.
    sums = np.cumsum(np.square(rows, dtype=np.float64), axis=1)
    level, ends, reached = sums.mean(axis=0), [0], 0.0
    for end in 1 + np.flatnonzero(sums.std(axis=0) <= 1e-5 * level):
        if ends[-1] + 8 <= end <= X.shape[1] - 8 and level[end - 1] > 1.01 * reached:
            ends, reached = [*ends, int(end)], level[end - 1]
    return [*ends[1:], X.shape[1]] if len(ends) <= 8 and len(rows) > 2 else [X.shape[1]]


def can_whiten(X: Features) -> bool:
    """Whether whitening is worth its time: for a network's features, but not for SIFT."""
    widths = np.diff([0, *block_ends(X)])
    return bool(X.shape[1] <= (6144 if widths.max() <= WIDEST_BLOCK else 2048))
