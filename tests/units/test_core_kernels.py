import numpy as np
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import pairwise_kernels

from hiersim_nb._core.kernels import default_gamma, kernel_matrix


def test_core_kernels():
    X = np.random.default_rng(0).normal(size=(50, 4))
    for kind in ["rbf", "poly"]:
        options = {"gamma": default_gamma(X, kind, 2), "degree": 2}
        theirs = pairwise_kernels(X, metric=kind, filter_params=True, **options)
        assert_allclose(
            kernel_matrix(1000 * X, None, kind, default_gamma(1000 * X, kind, 2)), theirs
        )
