import numpy as np
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from sklearn.preprocessing import normalize

from hiersim_nb._core.arrays import (
    block_ends,
    centre_rows,
    dense_rows,
    in_batches,
    linear_scores,
    scratch_matrix,
)


def test_core_arrays():
    assert isinstance(scratch_matrix(200_000, 768), np.memmap)

    assert in_batches([1, 2, 3, 4, 5], 2) == [[1, 2], [3, 4], [5]]

    X = np.arange(6.0).reshape(3, 2)
    assert_allclose(dense_rows(csr_array(X), np.array([2])), [[4, 5]])
    assert_allclose(centre_rows(X), [[-0.5, 0.5]] * 3)
    assert_allclose(linear_scores(csr_array(X), np.eye(2), np.ones(2)), X + 1)

    parts = normalize(np.random.default_rng(0).normal(size=(60, 10)))
    assert block_ends(parts.reshape(20, 30)) == [10, 20, 30]
