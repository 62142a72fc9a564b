"""Features whose unit does not matter: standardised without a copy, or through a scaled kernel."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import issparse
from sklearn.metrics.pairwise import pairwise_kernels

from .arrays import dense_rows, even_slices, in_batches
from .parallel import compiled, over_blocks, own_threads
from .types import Features, Indices, Matrix, Vector

KERNELS = {"linear": "linear", "poly": "poly", "rbf": "rbf"}
KERNELS |= {"polynomial": "poly", "gaussian": "rbf"}  # other names for them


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
    """Some rows of `X` and a column of ones; if `rescale`, centred, of mean squared length 1."""

    def __init__(self, X: Features, rows: Indices, rescale: bool) -> None:
        self.X, self.rows, self.rescale = X, rows, rescale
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


def default_gamma(X: Matrix, kind: str, sharpness: float) -> float:
    """Return the scale at which a typical pair of rows has the exponent `sharpness`, for "rbf"."""
    mean, spread = mean_and_spread(X, np.arange(len(X)))
    if kind == "rbf":  # the mean squared distance between rows is twice their spread
        return sharpness / (2 * spread) if spread > 0 else 1.0
    return 1 / (spread + float(mean @ mean) or 1.0)


def gaussian(distances: Matrix, gamma: float) -> Matrix:
    """Turn squared distances into the Gaussian kernel, in place."""
    distances *= -gamma
    return np.exp(distances, out=distances)


def kernel_matrix(
    X: Matrix, other: Matrix | None, kind: str, gamma: float, degree: int = 2, coef0: float = 1.0
) -> Matrix:
    """Return the kernel between the rows of `X` and of `other`, or of `X` with itself."""
    X = np.asarray(X, dtype=np.float64)
    # Without n_jobs=1, a cluster would cut the product up, and round it differently.
    options = {"gamma": gamma, "degree": degree, "coef0": coef0, "filter_params": True, "n_jobs": 1}
    if other is None:
        return np.asarray(pairwise_kernels(X, None, kind, **options))
    K = np.empty((len(X), len(other)))
    for b in even_slices(len(other), 4096):  # so that only a block of `other` is ever in float64
        K[:, b] = pairwise_kernels(X, np.asarray(other[b], dtype=np.float64), kind, **options)
    return K
