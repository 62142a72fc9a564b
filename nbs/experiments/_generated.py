"""Generated stand-ins for data sets that are too large to have here."""

from pathlib import Path
from typing import Any

import numpy as np

from hiersim_nb import Taxonomy


def spectrum(d: int) -> Any:
    """Return each feature's standard deviation: a few large and a long tail, as with SIFT words."""
    variances = (np.arange(d) + 1.0) ** -0.9
    return np.sqrt(variances / variances.sum()).astype(np.float32)


def class_means(tree: Taxonomy, d: int, signal: float) -> Any:
    """Return a mean for each leaf. Two means are correlated as the tree's prior says."""
    similarity = 1 - tree.cost_matrix()
    covariance = (similarity + 0.25 * np.eye(len(similarity))) / 1.25
    steps = np.random.default_rng(0).normal(size=(len(similarity), d))
    strength = spectrum(d) ** 2  # the classes differ most where the features vary most
    means = np.linalg.cholesky(covariance) @ steps * strength / np.linalg.norm(strength)
    return (signal * means).astype(np.float32)


def classes(means: Any, n: int, seed: int, file: Path | None = None) -> tuple[Any, Any]:
    """Return `n` rows scattered around the `means`, perhaps in a file, and their classes."""
    rng, y, shape = np.random.default_rng(seed), np.arange(n) % len(means), (n, means.shape[1])
    X = np.lib.format.open_memmap(file, "w+", np.float32, shape) if file else np.empty(shape, "f4")
    for start in range(0, n, 2000):
        centres = means[y[start : start + 2000]]
        noise = rng.standard_normal(centres.shape, dtype=np.float32) * spectrum(shape[1])
        X[start : start + 2000] = centres + noise
    if file:
        X.flush()
    return X, y


def tagged(n: int, seed: int, n_tags: int = 300, d: int = 384) -> tuple[Any, Any]:
    """Return features and a 0/1 matrix. An image has a theme, and a few of that theme's tags."""
    world, rng = np.random.default_rng(0), np.random.default_rng(seed + 1)
    popularity = 1 / (np.arange(n_tags) + 10)
    themes = np.array(
        [world.choice(n_tags, 12, False, popularity / popularity.sum()) for _ in range(500)]
    )
    looks = (world.normal(size=(n_tags, d)) * spectrum(d)).astype(np.float32)
    Y = np.zeros((n, n_tags), dtype=bool)
    chosen = np.take_along_axis(
        themes[rng.integers(len(themes), size=n)], rng.integers(12, size=(n, 4)), axis=1
    )
    np.put_along_axis(Y, chosen, True, axis=1)
    return Y @ looks + 3 * rng.standard_normal((n, d), dtype=np.float32) * spectrum(d), Y
