"""Standardised features, without a copy of the matrix."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import issparse

from .arrays import (
    Features,
    Indices,
    Matrix,
    Vector,
    dense_rows,
    even_slices,
    in_batches,
)
from .parallel import compiled, over_blocks, own_threads


def mean_and_spread(X: Features, rows: Indices) -> tuple[Vector, float]:
    """Return the mean of some rows, and their mean squared distance from it."""

    def total(block: Indices) -> Vector:
        return np.asarray(dense_rows(X, block).sum(axis=0, dtype=np.float64))

    def squares(block: Indices) -> float:
        centred = dense_rows(X, block) - mean.astype(X.dtype)
        return float(np.einsum("ij,ij->i", centred, centred).sum(dtype=np.float64))

    with own_threads():
        mean = np.asarray(sum(over_blocks(total, in_batches(rows)))) / len(rows)
        return mean, sum(over_blocks(squares, in_batches(rows))) / len(rows)


@compiled()
def _fetch(X: Matrix, rows: Indices, mean: Vector, scale: float) -> Matrix:
    """Return `(X[rows] - mean) * scale` with a column of ones, in a single pass over memory."""
    block = np.empty((len(rows), len(mean) + 1), dtype=X.dtype)
    factor = X.dtype.type(scale)
    for i, row in enumerate(rows):
        source, target = X[row], block[i]
        for j in range(len(mean)):
            target[j] = (source[j] - mean[j]) * factor
        target[-1] = 1
    return block


class Standardised:
    """Some rows of `X`, standardised if `rescale`, with a last column of ones."""

    def __init__(self, X: Features, rows: Indices, rescale: bool) -> None:
        self.X = X
        self.rows = rows
        self.rescale = rescale
        self.blocks = even_slices(len(rows), 512)
        self.mean, self.scale = np.zeros(X.shape[1], dtype=X.dtype), 1.0
        if rescale:
            mean, spread = mean_and_spread(X, rows)
            self.mean = mean.astype(X.dtype)
            self.scale = spread**-0.5 if spread > 0 else 1.0

    def block(self, positions: Indices | slice) -> Matrix:
        X, rows = self.X, self.rows[positions]
        if issparse(X):
            X, rows = dense_rows(X, rows), np.arange(len(rows))
        return _fetch(X, rows, self.mean, self.scale)

    def sources(self, positions: Indices) -> Iterator[tuple[Matrix, Indices, Indices]]:
        """For loops that fetch their own rows: yield an array, rows of it, and their positions."""
        if not issparse(self.X):
            yield self.X, self.rows[positions], positions
            return
        for part in in_batches(positions):
            yield dense_rows(self.X, self.rows[part]), np.arange(len(part)), part

    def times(self, W: Matrix) -> Matrix:
        """Return the product with `W`, (d + 1, c), in the precision of the features."""
        product = np.empty((len(self.rows), W.shape[1]), self.X.dtype)
        W = W.astype(self.X.dtype)
        with own_threads():
            list(over_blocks(lambda b: np.matmul(self.block(b), W, out=product[b]), self.blocks))
        return product

    def unscale(self, W: Matrix) -> tuple[Matrix, Vector]:
        """Return the weights (c, d) and biases (c,) that act on the original features."""
        coef = np.ascontiguousarray(W[:-1].T, dtype=np.float64) * self.scale
        return coef, W[-1] - coef @ self.mean

    def scores(self, coef: Matrix, intercept: Vector) -> Matrix:
        """Return the scores of these rows under weights that act on the original features."""
        return self.times(np.vstack([coef.T / self.scale, intercept + coef @ self.mean]))
