from tempfile import TemporaryDirectory

import numpy as np
from numpy.testing import assert_array_equal

from hiersim_nb._io.cache import FeatureCache


def test_io_cache():
    with TemporaryDirectory() as top:
        image, features = np.eye(4), np.zeros((2, 3), dtype=np.float32)
        kept = FeatureCache(top, {"words": 3})
        kept.keep([image], kept.key([image]), np.array([1.0, 2.0, 3.0]))

        assert list(kept.fill(features, [image.copy(), 1 - image])) == [1]
        assert_array_equal(features[0], [1, 2, 3])
        assert list(FeatureCache(top, {"words": 4}).fill(features, [image])) == [0]

        [name] = kept.store
        kept.store[name] = kept.store[name][:-4]
        assert list(kept.fill(features, [image])) == [0]
        kept.close()
