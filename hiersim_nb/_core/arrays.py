"""Array types, batches of rows, and small operations on scores."""

import os
import shutil
import tempfile
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from ..errors import InputError

Matrix: TypeAlias = NDArray[np.floating[Any]]  # two dimensions
Vector: TypeAlias = NDArray[np.floating[Any]]  # one dimension
Indices: TypeAlias = NDArray[np.integer[Any]]  # positions of classes, rows or nodes
Labels: TypeAlias = NDArray[Any]  # class labels in the user's own type
Pixels: TypeAlias = NDArray[np.uint8]  # an image, (height, width) or (height, width, 3)
Features: TypeAlias = Any  # (n, d): an array, a DataFrame or a sparse matrix
FilePath: TypeAlias = str | os.PathLike[str]
Seed: TypeAlias = int | np.random.RandomState | None


def even_slices(n: int, most: int) -> list[slice]:
    """Cut `range(n)` into one slice, or an even number of equal ones of at most this length."""
    count = 1 if n <= most else 2 * -(-n // (2 * most))
    return [slice(n * k // count, n * (k + 1) // count) for k in range(count)]


def in_batches(items: Any, size: int = 256) -> list[Any]:
    """Cut a list or an array into batches of this size, and a last that may be smaller."""
    return [items[start : start + size] for start in range(0, len(items), size)]


_IN_MEMORY = 2**29  # bytes


def scratch_matrix(n: int, d: int, dtype: Any = np.float32) -> Matrix:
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


WIDEST_BLOCK = 1200


def block_ends(X: Features) -> list[int]:
    """Return where each block of columns ends. Unless there are two to eight, all are one."""
    rows = dense_rows(X, np.arange(0, X.shape[0], 1 + X.shape[0] // 256))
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
