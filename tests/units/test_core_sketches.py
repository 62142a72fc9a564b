import numpy as np
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from hiersim_nb._core.sketches import as_matrix, sketch


def test_core_sketches():
    X = np.random.default_rng(0).normal(size=(40, 3000))
    ratios = cdist(sketch(X)[:20], sketch(csr_array(X))[20:]) / cdist(X[:20], X[20:])
    assert abs(ratios.mean() - 1) < 0.01 and ratios.std() < 0.04 and as_matrix(["a.jpg"]) is None
