import numpy as np

from hiersim_nb._core.cluster import _pack, _run_packed


def test_core_cluster():
    X, large = np.ones((1000, 1000)), {}
    packed = [_pack(value, large) for value in [lambda k: k * X.sum(), (len(X),), (X, X)]]
    assert len(large) == 1 and sum(map(len, packed)) < 5000
    assert _run_packed(*packed[:2], list(large), list(large.values())) == 1e9
