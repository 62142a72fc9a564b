import numpy as np
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from hiersim_nb._core.arrays import (
    linear_scores,
)
from hiersim_nb._core.standardising import Standardised


def test_core_standardising():
    rng = np.random.default_rng(0)
    X = 5 + 100 * rng.random((2000, 4))
    rows = np.arange(0, 2000, 2)
    W = rng.normal(size=(5, 3))
    centred = X[rows] - X[rows].mean(axis=0)
    direct = np.c_[centred / np.sqrt(np.mean(np.sum(centred**2, axis=1))), np.ones(1000)] @ W
    for matrix in [X, csr_array(X)]:
        features = Standardised(matrix, rows, rescale=True)
        assert_allclose(features.times(W), direct)
        assert_allclose(features.scores(*features.unscale(W)), direct)
        assert_allclose(linear_scores(matrix, *features.unscale(W), rows), direct)
