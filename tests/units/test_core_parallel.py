import numpy as np

from hiersim_nb._core.arrays import even_slices
from hiersim_nb._core.parallel import _sharing, compiled, in_parallel, over_blocks, own_threads


def test_core_parallel():
    powers = in_parallel(pow, [(2, k) for k in range(5)], n_jobs=2)
    assert powers == [1, 2, 4, 8, 16]

    X = np.random.default_rng(0).normal(size=(1000, 30)).astype(np.float32)
    grams = []
    for cores in [1, 3]:
        with _sharing(cores), own_threads():
            grams.append(sum(over_blocks(lambda b: X[b].T @ X[b], even_slices(len(X), 300))))
    assert np.array_equal(*grams) and np.allclose(grams[0], X.T @ X, atol=1e-3)

    assert compiled()(eval("lambda x: 2 * x"))(21) == 42
