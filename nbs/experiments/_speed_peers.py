"""What a user would write with other libraries, set up to run as fast as we could make it."""

from pathlib import Path
from typing import Any, Self

import cv2
import cvxpy as cp
import numpy as np
from joblib import Parallel, cpu_count, delayed
from sklearn.cluster import MiniBatchKMeans
from sklearn.kernel_approximation import AdditiveChi2Sampler
from sklearn.model_selection import GridSearchCV
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from hiersim_nb.images.bag_of_words import _centres, _default_step
from hiersim_nb.similarity import project_psd


def cvxpy_similarity(Z: Any, y: Any, cost: Any, mu: float, **options: Any) -> Any:
    """Solve eq. 11, written without slack variables, which both solvers find easier."""
    c = Z.shape[1]
    S = cp.Variable((c, c), PSD=True)
    own = cp.sum(cp.multiply(Z @ S, np.eye(c)[y]), axis=1, keepdims=True) @ np.ones((1, c))
    goal = mu * cp.sum(cp.pos(Z @ S + cost[y] - own)) + (1 - mu) * cp.sum_squares(S - (1 - cost))
    cp.Problem(cp.Minimize(goal)).solve(**options)
    return project_psd(S.value)


def liblinear(X: Any, y: Any, C: float, tol: float) -> tuple[Any, Any]:
    """Return the weights and biases of one-versus-rest SVMs, with a share of them on each core."""

    def share(own: Any) -> Any:  # the other classes count as one, so that X is converted only once
        svm = LinearSVC(C=C, loss="hinge", tol=tol, max_iter=10_000, random_state=0)
        svm.fit(X, np.where(np.isin(y, own), y, -1))
        return np.c_[svm.coef_, svm.intercept_][svm.classes_ >= 0]

    parts = Parallel(-1)(delayed(share)(own) for own in np.array_split(np.unique(y), cpu_count()))
    return np.vstack(parts)[:, :-1], np.vstack(parts)[:, -1]


def grid(shape: tuple[int, ...]) -> list[Any]:
    """Return OpenCV's keypoints for the patches that `dense_sift` describes."""
    step = _default_step(max(shape))
    return [
        cv2.KeyPoint(float(x), float(y), size / 6, angle=0)
        for size in (8, 16, 32)
        for y in _centres(shape[0], size, step)
        for x in _centres(shape[1], size, step)
    ]


class OpenCvPipeline:
    """OpenCV's SIFT, k-means, the chi-squared map and a grid search over `LinearSVC`."""

    def descriptors(self, paths: list[Path]) -> list[Any]:
        grids: dict[tuple[int, ...], list[Any]] = {}

        def describe(path: Path) -> Any:
            grey = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
            if grey.shape not in grids:
                grids[grey.shape] = grid(grey.shape)
            return cv2.SIFT.create().compute(grey, grids[grey.shape])[1].astype(np.uint8)

        return list(Parallel(-1, prefer="threads")(delayed(describe)(path) for path in paths))

    def features(self, descriptors: list[Any]) -> Any:
        centres = self.words_.cluster_centers_
        halves = (centres**2).sum(axis=1) / 2

        def count(found: Any) -> Any:
            words = (found.astype(np.float32) @ centres.T - halves).argmax(axis=1)
            return np.bincount(words, minlength=len(centres)) / len(words)

        with threadpool_limits(1):
            shares = Parallel(-1, prefer="threads")(delayed(count)(d) for d in descriptors)
        return AdditiveChi2Sampler(sample_interval=0.7).fit_transform(np.array(shares))

    def fit(self, paths: list[Path], y: Any) -> Self:
        descriptors, rng = self.descriptors(paths), np.random.default_rng(0)
        some = [d[rng.integers(len(d), size=100_000 // len(paths))] for d in descriptors]
        self.words_ = MiniBatchKMeans(
            1000, init="random", batch_size=4096, max_iter=8, random_state=0
        )
        self.words_.fit(np.concatenate(some).astype(np.float32))
        penalties = {"C": [0.1, 1, 10, 100]}
        self.search_ = GridSearchCV(LinearSVC(tol=0.1, random_state=0), penalties, cv=3, n_jobs=-1)
        self.search_.fit(self.features(descriptors), y)
        return self

    def predict(self, paths: list[Path]) -> Any:
        return self.search_.predict(self.features(self.descriptors(paths)))
