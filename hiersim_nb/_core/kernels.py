"""The linear, polynomial and Gaussian kernels, and their default scales."""

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances, pairwise_kernels

from .arrays import Matrix, even_slices
from .standardising import mean_and_spread

KERNELS = {
    "linear": "linear",
    "poly": "poly",
    "polynomial": "poly",
    "rbf": "rbf",
    "gaussian": "rbf",
}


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

    def against(rows: Matrix) -> Matrix:
        if kind == "rbf":
            return gaussian(euclidean_distances(X, rows, squared=True), gamma)
        options = {"gamma": gamma, "degree": degree, "coef0": coef0}
        return np.asarray(pairwise_kernels(X, rows, kind, filter_params=True, **options))

    if other is None:
        return against(X)
    K = np.empty((len(X), len(other)))
    for b in even_slices(len(other), 4096):  # so that only a block of `other` is ever in float64
        K[:, b] = against(np.asarray(other[b], dtype=np.float64))
    return K
