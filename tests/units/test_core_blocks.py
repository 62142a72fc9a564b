import dask.array as da
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from hiersim_nb._core.blocks import Blocks


def test_core_blocks():
    X, y = np.random.default_rng(0).normal(size=(10_000, 3)), np.arange(10_000) % 7
    for stored in [X, da.from_array(X, chunks=(3000, 2))]:
        blocks = Blocks(stored)
        assert_array_equal(blocks[np.array([9000, 5, 9000])], X[[9000, 5, 9000]])
        [weighted] = blocks.total(lambda B, own: [own @ B], np.arange(1, 10_000), y)
        assert_allclose(weighted, y @ X)
